package runs

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/wire"
)

var errCancelled = errors.New("the run was cancelled")

// Cancel asks a run to stop. One that has already ended is left as it is, and
// can no longer be rolled back.
func (s *Service) Cancel(ctx context.Context, target *ledger.Run, how ledger.Cancel, reason string) error {
	var next ledger.Work
	err := s.Ledger.Change(ctx, target.Thread, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		now := clock()
		run, err := tx.Run(target.ID)
		switch {
		case err != nil:
			return err
		case !run.Status.Active() && how == ledger.Rollback:
			return wire.Conflict("run %s has ended, and can't be rolled back", run.ID)
		case !run.Status.Active():
			return nil
		}
		if err := cancel(t, tx, run, how, reason, now); err != nil {
			return err
		}
		err = replan(t, tx, now)
		next = t.Next
		return err
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return wire.NotFound("run", target.ID)
	} else if err != nil {
		return err
	}
	s.announceCancel(target.Thread)
	s.wake(ctx, next)
	return nil
}

func cancelAll(t *ledger.Thread, tx ledger.Tx, how ledger.Cancel, now time.Time) error {
	active, err := tx.Active(t.Active)
	for i := 0; i < len(active) && err == nil; i++ {
		err = cancel(t, tx, active[i], how, "", now)
	}
	if err != nil {
		return err
	}
	return replan(t, tx, now)
}

// cancel ends a run that has not begun. One that has is only marked, since
// ending it takes the thread's claim.
func cancel(t *ledger.Thread, tx ledger.Tx, run ledger.Run, how ledger.Cancel, reason string, now time.Time) (err error) {
	if run.Cancel != ledger.Rollback {
		run.Cancel = how
	}
	run.Updated, t.Updated = now, now
	if run.Outcome, err = codec.Marshal(wire.Outcome{Status: ledger.RunInterrupted, Reason: reason}); err != nil {
		return err
	}
	if run.Attempt > 0 {
		run.StartAt = time.Time{} // in case it is backing off
		return tx.Update(run)
	}
	run.Status = ledger.RunInterrupted
	retire(t, now)
	if err := reportUnbegun(tx, run); err != nil {
		return err
	}
	if how == ledger.Rollback {
		return tx.Delete(run.ID)
	}
	return tx.Update(run)
}

func (s *Service) announceCancel(thread string) {
	s.hub.Notify(cancelPrefix + thread)
	s.hub.Notify(thread)
}

// watchCancel returns a context that ends once the attempt's run is marked as
// cancelled. Call it before taking the run, and a.taken.Unlock after.
func (a *attempt) watchCancel(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		a.taken.RLock()
		defer a.taken.RUnlock()
		for ctx.Err() == nil {
			run, err := a.Ledger.RunProgress(ctx, a.run.ID)
			if run.Cancel != "" {
				cancel(errCancelled)
			}
			if err == nil || errors.Is(err, ledger.ErrNotFound) {
				return
			}
			time.Sleep(retryAfter)
		}
	}
	a.taken.Lock()
	unwatch := a.hub.Watch(cancelPrefix+a.loan.thread, func() { go check() })
	return ctx, func() {
		unwatch()
		cancel(nil)
	}
}
