package events

import (
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// ErrGone means that an entry's state can't be had any more, as when its
// checkpoint was pruned. An event that shows it is left out.
var ErrGone = errors.New("the state is no longer stored")

// A State is a graph's state, which costs nothing until it is encoded.
type State struct {
	pointer pointer
	// frozen is the run's own state, which spares a reader in its process the
	// reading of rows. The recorder lets go of it after a few more steps.
	frozen atomic.Pointer[engine.Frozen]
	// encode is set on what a reader delivers.
	encode func() ([][]byte, error)
}

// A pointer says where the thread has a state.
type pointer struct {
	// Checkpoint is the root graph's or a subgraph's. Its id holds the number of
	// its row, and is never that of another which a rollback puts there.
	Checkpoint threadlog.ID `json:"checkpoint"`
	// Through, unless zero, is the last row whose finished tasks the state includes.
	Through int64 `json:"through,omitzero"`
}

// NewState returns a state to record: a checkpoint's, or else the head's as it shows now.
func NewState(frozen *engine.Frozen) *State {
	s := &State{pointer: pointer{Checkpoint: frozen.Checkpoint}}
	s.frozen.Store(frozen)
	return s
}

// Parts returns the state's JSON in pieces that must not be changed. The error is [ErrGone] or the database's.
func (s *State) Parts() ([][]byte, error) { return s.encode() }

// MarshalJSON joins the parts.
func (s *State) MarshalJSON() ([]byte, error) {
	parts, err := s.Parts()
	return bytes.Join(parts, nil), err
}
