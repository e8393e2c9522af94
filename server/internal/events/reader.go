package events

import (
	"bytes"
	"context"
	"fmt"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
)

// A Reader reads a log in order. Since entries build on earlier ones, it should
// start no later than the beginning of a run.
type Reader struct {
	log    ledger.Events
	filter ledger.BatchFilter
	load   Loader
	graph  string
	states map[int]*State // the latest at each depth
	size   int64
}

// A Loader returns a graph's state at a checkpoint of the thread, or [ErrGone].
type Loader func(graph, checkpoint string) ([]byte, error)

// NewReader reads the batches that match filter.
func NewReader(log ledger.Events, filter ledger.BatchFilter, load Loader) *Reader {
	return &Reader{log: log, filter: filter, load: load, states: map[int]*State{}}
}

// Read passes each entry that was stored since the last call to visit, and
// reports whether there were any.
func (r *Reader) Read(ctx context.Context, visit func(*Entry) error) (found bool, err error) {
	for more := true; more; {
		var batches []ledger.Batch
		if batches, more, err = r.log.Batches(ctx, r.filter); err != nil {
			return found, err
		}
		for _, batch := range batches {
			found = true
			if err := r.decode(batch, visit); err != nil {
				return found, err
			}
		}
	}
	return found, nil
}

// Size returns how many bytes have been read.
func (r *Reader) Size() int64 { return r.size }

func (r *Reader) decode(batch ledger.Batch, visit func(*Entry) error) error {
	if batch.First != r.filter.After+1 {
		clear(r.states) // what came between was deleted
	}
	r.filter.After = batch.Last
	r.size += int64(len(batch.Data))
	seq := batch.First - 1
	for line := range bytes.Lines(batch.Data) {
		seq++
		var stored struct {
			Entry
			Snapshot *format1Snapshot `json:"snapshot"`
		}
		if err := codec.Unmarshal(line, &stored); err != nil {
			return fmt.Errorf("event %d of thread %s: %w", seq, batch.Thread, err)
		}
		e := stored.Entry
		e.Seq = seq
		e.Run = batch.Run
		if stored.Snapshot != nil {
			e.Position = stored.Snapshot.position()
		}
		if e.Begin != nil {
			r.graph = e.Begin.Graph
		}
		if e.Patch != nil {
			depth, graph := len(e.Namespace), r.graph
			e.State = r.states[depth].follow(e.Patch, func(checkpoint string) ([]byte, error) { return r.load(graph, checkpoint) })
			r.states[depth] = e.State
		}
		if err := visit(&e); err != nil {
			return err
		}
	}
	return nil
}
