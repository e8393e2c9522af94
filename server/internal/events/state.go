package events

import (
	"bytes"
	"errors"
	"hash/crc32"
	"slices"
	"unicode/utf8"
)

// ErrGone means that an entry's state can't be had any more, as when its
// checkpoint was pruned. An event that shows it is left out.
var ErrGone = errors.New("the state is no longer stored")

// maxChange is the most that the log stores of a state that a checkpoint has too.
const maxChange = 8 << 10

// A patch makes a state from the one before it at the same depth of subgraph.
// So a run's log holds what its steps changed, however large the state is.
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

func diff(old []byte, s *State) *patch {
	state := s.data
	shared := min(len(old), len(state))
	head, tail := 0, 0
	const block = 1024 // comparing many bytes at once is far quicker
	for head+block <= shared && bytes.Equal(old[head:head+block], state[head:head+block]) {
		head += block
	}
	for head < shared && old[head] == state[head] {
		head++
	}
	for head > 0 && head < len(state) && !utf8.RuneStart(state[head]) {
		head--
	}
	for head+tail+block <= shared && bytes.Equal(old[len(old)-tail-block:len(old)-tail], state[len(state)-tail-block:len(state)-tail]) {
		tail += block
	}
	for head+tail < shared && old[len(old)-1-tail] == state[len(state)-1-tail] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(state[len(state)-tail]) {
		tail--
	}
	p, middle := &patch{}, state[head:len(state)-tail]
	if s.checkpoint != "" && len(state) > maxChange {
		p.Checkpoint, p.Sum, p.Omitted = s.checkpoint, crc32.ChecksumIEEE(state), len(middle) > maxChange
	}
	if !p.Omitted {
		p.Head, p.Middle, p.Tail = head, string(middle), tail
	}
	return p
}

// A State is the JSON of a graph's state. One that was read from the log is put
// together only if a client is to see it.
type State struct {
	data       []byte
	checkpoint string
	exact      bool // data is what was recorded, byte for byte
	err        error

	// Until it is put together:
	patch    *patch
	previous *State
	load     func(checkpoint string) ([]byte, error)
	held     int // roughly the bytes that it and those before it keep in memory
}

// NewState returns a state to record. If it is a checkpoint's, give the id.
func NewState(data []byte, checkpoint string) *State {
	return &State{data: data, checkpoint: checkpoint}
}

// follow returns the state that a patch makes of s, which may be nil.
func (s *State) follow(p *patch, load func(string) ([]byte, error)) *State {
	next := &State{patch: p, load: load, held: len(p.Middle) + 256}
	if s != nil && p.Head+p.Tail > 0 {
		next.previous, next.held = s, next.held+s.held
	}
	if next.held > 8*maxChange {
		next.resolve() // so that a client that wants no states does not gather patches
	}
	return next
}

func (s *State) resolve() {
	p, previous := s.patch, s.previous
	if p == nil {
		return
	}
	s.patch, s.previous, s.held = nil, nil, 0
	var old []byte
	if previous != nil {
		if previous.resolve(); previous.exact {
			old = previous.data
		}
	}
	switch {
	case !p.Omitted && p.Head >= 0 && p.Tail >= 0 && p.Head+p.Tail <= len(old):
		s.data, s.exact = slices.Concat(old[:p.Head], []byte(p.Middle), old[len(old)-p.Tail:]), true
	case p.Checkpoint != "":
		s.data, s.err = s.load(p.Checkpoint)
		s.exact = s.err == nil && crc32.ChecksumIEEE(s.data) == p.Sum
	case previous != nil && previous.err != nil:
		s.err = previous.err
	default:
		s.err = ErrGone
	}
}

// MarshalJSON returns the state, [ErrGone] or the database's error.
func (s *State) MarshalJSON() ([]byte, error) {
	s.resolve()
	return s.data, s.err
}
