package runs

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// retryAfter is when to look again at a thread that this process can't advance.
const retryAfter = time.Second

// Graphs implements [executor.Host].
func (s *Service) Graphs() []string { return s.catalog.Names() }

// UserSlots implements [executor.Host].
func (s *Service) UserSlots(slots int) int {
	return cmp.Or(s.limits.UserRunning, min(100, max(1, slots/4)))
}

// Overdue implements [executor.Host].
func (s *Service) Overdue(ctx context.Context, by time.Time) ([]ledger.Work, error) {
	return s.ledger.Waking(ctx, by)
}

// Advance implements [executor.Host].
func (s *Service) Advance(ctx context.Context, id string) (ledger.Work, error) {
	if work, declined := s.hasDeclined(ctx, id); declined {
		return later(work), nil
	}
	held, err := s.claim(ctx, id)
	if errors.Is(err, checkpoint.ErrBusy) {
		work, err := s.nextWork(ctx, id)
		return later(work), err
	}
	if err != nil {
		return ledger.Work{}, err
	}

	// A cancellation may come as soon as the run is marked as running.
	watch := s.watchCancel(ctx, id)
	defer watch.stop()
	a := &attempt{service: s, loan: held}
	taken, err := a.take(ctx)
	if taken {
		err = a.execute(watch.follow(a.run.ID))
	}
	if a.incompatible != nil {
		s.decline(&a.thread, a.incompatible)
	}
	next := a.thread.Next
	if taken && held.inbox.HasNews() { // the release makes the thread due
		next = a.thread.WorkAt(a.thread.Graph, time.Now())
	}
	if !taken || a.incompatible != nil {
		next = later(next)
	}
	err = errors.Join(err, held.end(ctx))
	if taken {
		s.hub.Notify(id)
	}
	return next, err
}

// nextWork returns a thread's next piece of work.
func (s *Service) nextWork(ctx context.Context, id string) (ledger.Work, error) {
	thread, err := s.ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return ledger.Work{Thread: id}, nil
	}
	return thread.Next, err
}

// later puts off work that is due already.
func later(work ledger.Work) ledger.Work {
	now := time.Now()
	if isPast(work.At, now) {
		work.At = now.Add(retryAfter)
	}
	return work
}

// take marks the thread's next run as running, and reports whether one was due.
// If the thread itself is due, it looks at why, and makes a run only if there is work.
func (a *attempt) take(ctx context.Context) (bool, error) {
	var found *finding
	for {
		var run *ledger.Run
		var look *lookup
		err := a.service.ledger.ChangeLazily(ctx, a.loan.thread, func(t *ledger.Thread, tx ledger.Tx) (err error) {
			defer func() { a.thread = *t }()
			now := ledger.Now()
			if run, look, err = a.pick(t, tx, found, now); err != nil {
				return err
			}
			if run, err = a.begin(t, tx, run, now); err != nil || run != nil {
				return err
			}
			return replan(t, tx, now)
		})
		switch {
		case errors.Is(err, ledger.ErrNotFound):
			return false, nil
		case err != nil:
			return false, err
		case run != nil:
			a.run = *run
			return true, nil
		case look == nil:
			return false, nil
		}
		if found, err = a.look(ctx, look); err != nil {
			return false, err
		}
	}
}

// pick returns the run to execute now on a locked thread, or else a lookup if
// the thread is due and found, which may be nil, doesn't tell why. Both may be nil.
func (a *attempt) pick(t *ledger.Thread, tx ledger.Tx, found *finding, now time.Time) (*ledger.Run, *lookup, error) {
	if found != nil {
		found.apply(t, now)
	}
	queued, err := nextRun(t, tx, now)
	if err != nil {
		return nil, nil, err
	}
	wakeable := isPast(t.Due, now) && a.incompatible == nil && a.service.catalog.Graph(t.Graph) != nil
	switch {
	case wakeable && wakeGoesFirst(t, queued, now):
		if found == nil || found.request == nil {
			return nil, startLookup(t, now), nil
		}
		run, err := enqueueWake(t, tx, found.request, now)
		return run, nil, err
	case queued != nil && !queued.StartAt.After(now):
		return queued, nil, nil
	}
	return nil, nil, nil
}

// wakeGoesFirst reports whether a thread that is due is woken before its next run, which may be nil.
func wakeGoesFirst(t *ledger.Thread, queued *ledger.Run, now time.Time) bool {
	switch {
	case queued == nil:
		return true
	case queued.Attempt > 0:
		return false // nothing may come between its attempts
	case queued.StartAt.After(now):
		return true
	case t.Asked.IsZero():
		return false
	}
	// The question may have got its answer, or passed its deadline.
	request, _ := decodeRequest(queued.Request)
	return request.isQueuedTurn()
}

// begin marks a run as running and returns it, unless it is nil or can't begin here and now.
// Since the caller holds the claim, a run that is marked already has lost its process.
func (a *attempt) begin(t *ledger.Thread, tx ledger.Tx, run *ledger.Run, now time.Time) (*ledger.Run, error) {
	// Ending a cancelled run needs no graph.
	if run == nil || a.service.catalog.Graph(run.Graph) == nil && run.Cancel == "" {
		return nil, nil //nolint:nilnil // as documented
	}
	if run.Status == ledger.RunRunning && backOff(run, now) {
		return nil, tx.Update(*run)
	}
	run.Attempt++
	if run.Attempt == 1 {
		run.After = t.Seq
	}
	if run.Cancel == "" {
		run.Outcome = nil // another process may have said why it could not take the run
	}
	run.Status = ledger.RunRunning
	run.Updated = now
	t.Graph = run.Graph
	t.Next.Graph = run.Graph
	if isPast(t.Due, now) {
		t.Due = time.Time{} // so that the run's end can tell what was sent meanwhile
	}
	a.incompatible = nil
	a.previous = t.Sequel
	a.request, a.damage = decodeRequest(run.Request)
	if err := adoptTurn(t, &a.request); err != nil {
		return nil, err
	}
	return run, tx.Update(*run)
}

// backOff counts a crash, and reports whether the run must now wait. After a few
// in a row it does, for a random and ever longer time. That parts a run that
// kills its process from those that died with it, and lets an overload pass.
func backOff(run *ledger.Run, now time.Time) bool {
	const (
		freeCrashes = 3
		calmAfter   = 30 * time.Minute // a crash so long after the last starts the count anew
	)
	if now.Sub(run.Updated) > calmAfter {
		run.Crashes = 0
	}
	run.Crashes++
	if run.Crashes <= freeCrashes || run.Cancel != "" {
		return false
	}
	pause := min(100*time.Millisecond<<min(run.Crashes-freeCrashes, 20), calmAfter)
	run.Status = ledger.RunPending
	run.StartAt = now.Add(pause/2 + rand.N(pause/2))
	return true
}
