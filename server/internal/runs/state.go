package runs

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// open returns the engine's side of a thread at a checkpoint, or at its head.
func (s *Service) open(t *ledger.Thread, at string) (*gyre.Thread[json.RawMessage], error) {
	graph := s.Catalog.Graph(t.Graph)
	if graph == nil && t.Graph == "" {
		return nil, wire.Refuse(http.StatusBadRequest, "the thread has no graph yet: run one on it, or set graph_id in its metadata")
	} else if graph == nil {
		return nil, wire.NotFound("graph", t.Graph)
	}
	if at == "" {
		return graph.Thread(t.ID), nil
	}
	return graph.Thread(t.ID).At(at), nil
}

// blank reports whether a thread can have no state to show: no graph has run on
// it, and none is named that could have been given an edit.
func (s *Service) blank(t *ledger.Thread) bool { return t.Runs == 0 && s.Catalog.Graph(t.Graph) == nil }

// Snapshot reads a thread's state at a checkpoint, or at its head.
func (s *Service) Snapshot(ctx context.Context, t *ledger.Thread, at string) (wire.Snapshot, error) {
	if s.blank(t) && at == "" {
		return wire.Snapshot{}, nil
	}
	thread, err := s.open(t, at)
	if err != nil {
		return wire.Snapshot{}, err
	}
	snapshot, err := thread.State(ctx)
	return snapshot, Blame(err, at)
}

// History lists a thread's checkpoints, newest first, from one of them or its head.
func (s *Service) History(ctx context.Context, t *ledger.Thread, from string) iter.Seq2[wire.Snapshot, error] {
	return func(yield func(wire.Snapshot, error) bool) {
		if s.blank(t) {
			return
		}
		thread, err := s.open(t, from)
		if err != nil {
			yield(wire.Snapshot{}, err)
			return
		}
		for snapshot, err := range thread.History(ctx) {
			if !yield(snapshot, Blame(err, from)) {
				return
			}
		}
	}
}

// Events returns a reader of a thread's log, for as long as ctx lasts.
func (s *Service) Events(ctx context.Context, filter ledger.BatchFilter) *events.Reader {
	return events.NewReader(s.Ledger, filter, func(graph, checkpoint string) ([]byte, error) {
		snapshot, err := s.Snapshot(ctx, &ledger.Thread{ID: filter.Thread, Graph: graph}, checkpoint)
		if wire.IsFault(err) {
			err = events.ErrGone
		}
		return wire.Values(&snapshot), err
	})
}

// Blame turns those of the engine's errors that a request caused into faults.
func Blame(err error, checkpointID string) error {
	switch {
	case errors.Is(err, gyre.ErrNotFound):
		return wire.NotFound("checkpoint", checkpointID)
	case errors.Is(err, gyre.ErrBusy):
		return wire.Conflict("the thread is busy with a run")
	case errors.Is(err, gyre.ErrAmbiguous), errors.Is(err, gyre.ErrUnknownNode):
		return wire.Invalid("as_node", "%v", err)
	case errors.Is(err, gyre.ErrInput), errors.Is(err, gyre.ErrReducer), errors.Is(err, gyre.ErrConflict), errors.Is(err, gyre.ErrRoute):
		return wire.Invalid("values", "%v", err)
	}
	if failed, ok := errors.AsType[*gyre.NodeError](err); ok { // a router failed on the new state
		return wire.Invalid("values", "%v", failed)
	}
	return err
}
