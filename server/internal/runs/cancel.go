package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
)

var errCancelled = errors.New("the run was cancelled")

// Cancel asks a run to stop, by [Interrupt] or [Rollback]. One that has already
// ended is left as it is, and can no longer be rolled back.
func (c *Client) Cancel(ctx context.Context, target *Run, how Strategy, reason string) error {
	if how != Interrupt && how != Rollback {
		return fault.Invalid("How", "%q is no way to stop a run", how)
	}
	s := c.service
	var next ledger.Work
	err := s.ledger.Change(ctx, target.Thread, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		run, err := tx.Run(target.ID)
		if err != nil {
			return err
		}
		if err := c.authorize(cancelling, run.Owner); err != nil {
			return err
		}
		if !run.Status.Active() {
			if how == Rollback {
				return fault.Conflict("run %s has ended, and can't be rolled back", run.ID)
			}
			return nil
		}
		stop := c.cancellation(ledger.Cancel(how), reason)
		if err := stop.apply(t, tx, run); err != nil {
			return err
		}
		err = replan(t, tx, stop.now)
		next = t.Next
		return err
	})
	if err != nil {
		return orNotFound(err, "run", target.ID)
	}
	s.announceCancel(target.Thread)
	s.wake(ctx, next)
	return nil
}

// CancelAll cancels several runs, and passes over those that have ended meanwhile.
func (c *Client) CancelAll(ctx context.Context, targets []*Run, how Strategy) error {
	// Those that have not begun go first, or they would start in place of the others.
	byAttempt := func(a, b *Run) int { return cmp.Compare(a.Attempt, b.Attempt) }
	for _, run := range slices.SortedStableFunc(slices.Values(targets), byAttempt) {
		err := c.Cancel(ctx, run, how, "")
		if err != nil && !fault.Is(err) || fault.KindOf(err) == fault.KindForbidden {
			return err
		}
	}
	return nil
}

// A cancellation stops runs of a locked thread.
type cancellation struct {
	service *Service
	how     ledger.Cancel
	reason  string
	now     time.Time
	// onlyTurns makes a rollback just interrupt the runs that continue a turn, whose
	// steps could otherwise run twice.
	onlyTurns bool
}

func (s *Service) cancellation(how ledger.Cancel, reason string) cancellation {
	return cancellation{service: s, how: how, reason: reason, now: ledger.Now()}
}

// cancellation returns one that does no more than the caller may.
func (c *Client) cancellation(how ledger.Cancel, reason string) cancellation {
	stop := c.service.cancellation(how, reason)
	stop.onlyTurns = !c.caller.MayEdit()
	return stop
}

// howFor returns the way in which one run is stopped.
func (c cancellation) howFor(tx ledger.Tx, run string) (ledger.Cancel, error) {
	if c.how != ledger.Rollback || !c.onlyTurns {
		return c.how, nil
	}
	stored, err := tx.Request(run)
	if request, _ := decodeRequest(stored); request.Input == nil && request.Checkpoint == "" {
		return ledger.Interrupt, err
	}
	return c.how, err
}

func cancelAll(t *ledger.Thread, tx ledger.Tx, c cancellation) error {
	unfinished, err := tx.Unfinished(t.Active + t.Held)
	if err != nil {
		return err
	}
	for _, run := range unfinished {
		if err := c.apply(t, tx, run); err != nil {
			return err
		}
	}
	return replan(t, tx, c.now)
}

// apply ends a run that has not begun. One that has is only marked, since
// ending it takes the thread's claim.
func (c cancellation) apply(t *ledger.Thread, tx ledger.Tx, run ledger.Run) error {
	how, err := c.howFor(tx, run.ID)
	if err != nil {
		return err
	}
	unhold(t, &run)
	if run.Cancel != ledger.Rollback {
		run.Cancel = how
	}
	run.Updated = c.now
	t.Updated = c.now
	outcome := &events.Outcome{Status: ledger.RunInterrupted, Reason: c.reason}
	if run.Attempt > 0 {
		data, err := codec.Marshal(outcome)
		if err != nil {
			return err
		}
		run.Outcome = data
		run.StartAt = time.Time{} // in case it is backing off
		return tx.Update(run)
	}

	stored, err := tx.Request(run.ID)
	if err != nil {
		return err
	}
	if err := storeOutcome(tx, &run, outcome); err != nil {
		return err
	}
	retire(t, c.now)
	request, _ := decodeRequest(stored) // a damaged run can still be cancelled
	if request.Webhook == "" {
		return nil
	}
	report, err := c.service.newWebhook(newRun(&run, request), nil)
	if err != nil {
		return err
	}
	return tx.AddWebhook(report) // for the janitor to send
}

func (s *Service) announceCancel(thread string) {
	s.hub.Notify(cancelPrefix + thread)
	s.hub.Notify(thread)
}

// A cancelWatch ends an attempt's context once its run is marked as cancelled.
type cancelWatch struct {
	ledger  ledger.Runs
	ctx     context.Context
	cancel  context.CancelCauseFunc
	unwatch func()
	detach  func() bool // from the executor's context

	known chan struct{} // closed once run is set
	run   string
}

// watchCancel notices the cancellations on a thread from now on, before its run is known.
func (s *Service) watchCancel(ctx context.Context, thread string) *cancelWatch {
	w := &cancelWatch{ledger: s.ledger, known: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	// The cause tells a node whether its work is over, or will go on in another process.
	w.detach = context.AfterFunc(ctx, func() { w.cancel(gyre.ErrDrained) })
	w.unwatch = s.hub.Watch(cancelPrefix+thread, func() { go w.check() })
	return w
}

// follow names the run, and returns the context to execute it in.
func (w *cancelWatch) follow(run string) context.Context {
	w.run = run
	close(w.known)
	return w.ctx
}

func (w *cancelWatch) stop() {
	w.unwatch()
	w.detach()
	w.cancel(nil)
}

// check reads the run's mark, and keeps trying while the database is away.
func (w *cancelWatch) check() {
	select {
	case <-w.known:
	case <-w.ctx.Done():
	}
	for w.ctx.Err() == nil {
		run, err := w.ledger.RunProgress(w.ctx, w.run)
		if run.Cancel != "" {
			w.cancel(errCancelled)
		}
		if err == nil || errors.Is(err, ledger.ErrNotFound) {
			return
		}
		select {
		case <-time.After(retryAfter):
		case <-w.ctx.Done():
		}
	}
}
