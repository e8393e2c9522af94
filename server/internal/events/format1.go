package events

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// This file reads what format 1 stored: an entry to a line, some of it in the shapes
// of LangGraph's protocol, and each state as a patch to the one before.

var format1Failures = map[string]FailureKind{
	"Error":                 OtherFailure,
	"GraphRecursionError":   StepLimit,
	"UnknownInterruptError": NoQuestion,
	"InvalidUpdateError":    BadUpdate,
}

// UnmarshalText also reads the names of format 1.
func (k *FailureKind) UnmarshalText(text []byte) error {
	*k = cmp.Or(format1Failures[string(text)], FailureKind(text))
	return nil
}

// A format1Snapshot is what a checkpoint's entry had in place of a [Position].
type format1Snapshot struct {
	Checkpoint format1Address `json:"checkpoint"`
	Parent     format1Address `json:"parent_checkpoint"`
	Created    time.Time      `json:"created_at"`
	Next       []string       `json:"next"`
	Questions  []Question     `json:"interrupts"`
	Due        time.Time      `json:"due"`
	Metadata   struct {
		Source checkpoint.Source `json:"source"`
		Step   int               `json:"step"`
		Run    string            `json:"run_id"`
	} `json:"metadata"`
	Tasks []struct {
		ID        string          `json:"id"`
		Node      string          `json:"name"`
		Error     string          `json:"error"`
		Questions []Question      `json:"interrupts"`
		Writes    json.RawMessage `json:"result"`
		Attempts  int             `json:"attempts"`
		Subgraph  *format1Address `json:"checkpoint"`
	} `json:"tasks"`
}

type format1Address struct {
	ID string `json:"checkpoint_id"`
}

func (s *format1Snapshot) position() *Position {
	position := &Position{
		ID:        s.Checkpoint.ID,
		Parent:    s.Parent.ID,
		Step:      s.Metadata.Step,
		Source:    s.Metadata.Source,
		Time:      s.Created,
		Run:       s.Metadata.Run,
		Next:      s.Next,
		Questions: s.Questions,
		Due:       s.Due,
	}
	for _, t := range s.Tasks {
		task := TaskState{ID: t.ID, Node: t.Node, Attempts: t.Attempts, Error: t.Error, Questions: t.Questions, Subgraph: t.Subgraph != nil}
		if !rawjson.Absent(t.Writes) {
			task.Writes = t.Writes
		}
		position.Tasks = append(position.Tasks, task)
	}
	return position
}

func isFormat1(batch []byte) bool { return bytes.HasPrefix(batch, []byte("{")) }

// A format1Decoder reads a thread's batches in order.
type format1Decoder struct {
	last   int64            // the number of the entry that it read last
	states map[int]*patched // the latest at each depth of subgraph
}

// decode passes each entry to visit, with the state that it has or nil. Load reads a checkpoint's state.
func (d *format1Decoder) decode(batch ledger.Batch, load loader, visit func(*Entry, *patched) error) error {
	if d.states == nil || batch.First != d.last+1 { // what came between was deleted
		d.states = map[int]*patched{}
	}
	d.last = batch.First - 1
	for line := range bytes.Lines(batch.Data) {
		d.last++
		var stored struct {
			Entry
			Snapshot *format1Snapshot `json:"snapshot"`
			Patch    *patch           `json:"patch"`
		}
		if err := codec.Unmarshal(line, &stored); err != nil {
			return fmt.Errorf("event %d of thread %s: %w", d.last, batch.Thread, err)
		}
		e := &stored.Entry
		e.Seq = d.last
		e.Run = batch.Run
		if stored.Snapshot != nil {
			e.Position = stored.Snapshot.position()
		}
		var state *patched
		if stored.Patch != nil {
			depth := len(e.Namespace)
			state = d.states[depth].follow(stored.Patch, load)
			d.states[depth] = state
		}
		if err := visit(e, state); err != nil {
			return err
		}
	}
	return nil
}

// A loader returns the root graph's state at a checkpoint, or [ErrGone].
type loader func(checkpoint string) ([]byte, error)

// A patch makes a state from the one before it at the same depth of subgraph.
type patch struct {
	Head   int    `json:"head,omitzero"` // bytes kept at the start
	Middle string `json:"middle,omitzero"`
	Tail   int    `json:"tail,omitzero"` // bytes kept at the end

	// A large state can also be read from its checkpoint, and with Omitted only so.
	Checkpoint string `json:"checkpoint,omitzero"`
	Omitted    bool   `json:"omitted,omitzero"`
	// Sum tells whether that gives the very bytes that the next patch was made
	// from. It doesn't once the state's type has changed.
	Sum uint32 `json:"sum,omitzero"`
}

// A patched is a state that is put together only if a client is to see it.
type patched struct {
	data  []byte
	exact bool // data is what was recorded, byte for byte
	err   error

	// Until it is put together:
	patch    *patch
	previous *patched
	load     loader
	held     int // roughly the bytes that it and those before it keep in memory
}

// maxHeld keeps a reader that wants no states from gathering patches.
const maxHeld = 64 << 10

// follow returns the state that a patch makes of s, which may be nil.
func (s *patched) follow(p *patch, load loader) *patched {
	next := &patched{patch: p, load: load, held: len(p.Middle) + 256}
	if s != nil && p.Head+p.Tail > 0 {
		next.previous = s
		next.held += s.held
	}
	if next.held > maxHeld {
		next.resolve()
	}
	return next
}

// resolve sets data or err.
func (s *patched) resolve() {
	if s.patch == nil {
		return
	}
	p, previous, load := s.patch, s.previous, s.load
	*s = patched{}
	var old []byte
	if previous != nil {
		previous.resolve()
		if previous.exact {
			old = previous.data
		}
	}
	switch {
	case !p.Omitted && p.Head >= 0 && p.Tail >= 0 && p.Head+p.Tail <= len(old):
		s.data = slices.Concat(old[:p.Head], []byte(p.Middle), old[len(old)-p.Tail:])
		s.exact = true
	case p.Checkpoint != "":
		s.data, s.err = load(p.Checkpoint)
		s.exact = s.err == nil && crc32.ChecksumIEEE(s.data) == p.Sum
	case previous != nil && previous.err != nil:
		s.err = previous.err
	default:
		s.err = ErrGone
	}
}
