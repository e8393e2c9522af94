package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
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

// An Edit writes values as if a node had.
type Edit struct {
	Checkpoint string
	Node       string
	Values     json.RawMessage
}

// Write adds an edit to a thread's checkpoints, and returns the new one's id.
func (s *Service) Write(ctx context.Context, t *ledger.Thread, edit Edit) (id string, err error) {
	thread, err := s.open(t, edit.Checkpoint)
	if err != nil {
		return "", err
	}
	update, err := write(s.Catalog.Graph(t.Graph), "values", edit.Values)
	if err != nil {
		return "", err
	}
	if update == nil {
		update = func(*json.RawMessage) gyre.Update { return nil }
	}
	if edit.Node == "" {
		id, err = thread.Edit(ctx, update)
	} else {
		id, err = thread.EditAs(ctx, edit.Node, update)
	}
	return id, Blame(err, edit.Checkpoint)
}

// Edit is Write for a thread that is in use.
func (s *Service) Edit(ctx context.Context, t *ledger.Thread, edit Edit) (id string, err error) {
	err = s.alone(ctx, t, func(ctx context.Context) error {
		id, err = s.Write(ctx, t, edit)
		return err
	})
	return id, err
}

// Prune deletes all of a thread's checkpoints but the newest.
func (s *Service) Prune(ctx context.Context, t *ledger.Thread) error {
	return s.alone(ctx, t, func(ctx context.Context) error { return threadlog.Prune(ctx, s.Saver, t.ID, 1) })
}

// alone lends fn the claim on a thread that has no active run, and then brings
// the ledger up to date.
func (s *Service) alone(ctx context.Context, t *ledger.Thread, fn func(context.Context) error) error {
	if t.Active > 0 {
		return Blame(gyre.ErrBusy, "")
	}
	held := &loan{thread: t.ID}
	soon, stop := context.WithTimeout(ctx, releasePatience)
	defer stop()
	if err := patiently(soon, func() (err error) {
		held.Claim, err = s.Saver.Claim(ctx, t.ID)
		return err
	}); err != nil {
		return Blame(err, "")
	}
	fresh, err := s.Thread(ctx, t.Owner, t.ID)
	if err == nil && fresh.Active > 0 {
		err = Blame(gyre.ErrBusy, "")
	}
	if err == nil {
		err = fn(held.into(ctx))
	}
	if err == nil {
		err = s.settle(context.WithoutCancel(ctx), t, func(*ledger.Thread) {})
	}
	err = cmp.Or(err, held.end(ctx))
	s.wake(ctx, t.Next) // a run that came meanwhile found the thread busy
	return err
}

// settle tells the ledger of checkpoints that no run wrote, and reads t back.
func (s *Service) settle(ctx context.Context, t *ledger.Thread, also func(*ledger.Thread)) error {
	head, err := s.Snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	standing := standingOf(&head)
	return s.Ledger.Change(ctx, t.ID, nil, func(stored *ledger.Thread, tx ledger.Tx) error {
		now := clock()
		also(stored)
		standing.apply(stored, stored.Sequel, now)
		touch(stored, now)
		err := replan(stored, tx, now)
		*t = *stored
		return err
	})
}

// releasePatience is how long a request waits for a run to let go of its thread.
const releasePatience = 5 * time.Second

// patiently repeats try while the thread is busy, until ctx ends. A run's claim
// outlasts its status by a moment.
func patiently(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}
