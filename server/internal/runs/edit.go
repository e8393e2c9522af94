package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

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
