package runs

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
)

// retryAfter is when to look again at a thread that this process can't advance.
const retryAfter = time.Second

// Graphs implements [executor.Host].
func (s *Service) Graphs() []string { return s.catalog.Names() }

// Overdue implements [executor.Host].
func (s *Service) Overdue(ctx context.Context, by time.Time) ([]ledger.Work, error) {
	return s.ledger.Waking(ctx, by)
}

// Advance implements [executor.Host].
func (s *Service) Advance(ctx context.Context, id string) (ledger.Work, error) {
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
	err = errors.Join(err, held.end(ctx))
	if !taken {
		return later(a.thread.Next), err
	}
	s.hub.Notify(id)
	return a.thread.Next, err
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
	if !work.At.IsZero() && work.At.Before(now) {
		work.At = now.Add(retryAfter)
	}
	return work
}

// take marks the thread's next run as running, and reports whether one was due.
func (a *attempt) take(ctx context.Context) (bool, error) {
	var run *ledger.Run
	err := a.service.ledger.ChangeLazily(ctx, a.loan.thread, func(t *ledger.Thread, tx ledger.Tx) (err error) {
		run, err = a.service.takeNext(t, tx, ledger.Now())
		a.thread = *t
		return err
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	}
	if err != nil || run == nil {
		return false, err
	}
	a.run = *run
	return true, nil
}

// takeNext is take for a locked thread, and returns nil for no run. Since the
// caller holds the claim, a run that is marked as running has lost its process.
func (s *Service) takeNext(t *ledger.Thread, tx ledger.Tx, now time.Time) (*ledger.Run, error) {
	run, err := dueRun(t, tx, now)
	if err != nil {
		return nil, err
	}
	// Ending a cancelled run needs no graph.
	if run == nil || s.catalog.Graph(run.Graph) == nil && run.Cancel == "" {
		return nil, replan(t, tx, now)
	}
	if run.Status == ledger.RunRunning && backOff(run, now) {
		if err := tx.Update(*run); err != nil {
			return nil, err
		}
		return nil, replan(t, tx, now)
	}
	run.Attempt++
	if run.Attempt == 1 {
		run.After = t.Seq
	}
	run.Status = ledger.RunRunning
	run.Updated = now
	t.Graph = run.Graph
	t.Next.Graph = run.Graph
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

// dueRun returns the run to execute now, or nil. With none queued, it makes one
// of a deadline or a sleep that is over.
func dueRun(t *ledger.Thread, tx ledger.Tx, now time.Time) (*ledger.Run, error) {
	if t.Active > 0 {
		next, err := tx.Next(now, t.Active)
		if err != nil {
			return nil, err
		}
		if !next.StartAt.After(now) {
			return &next, nil
		}
		if next.Attempt > 0 {
			return nil, nil //nolint:nilnil // nothing may come between its attempts
		}
	}
	if t.Due.IsZero() || t.Due.After(now) {
		return nil, nil //nolint:nilnil // nothing is due
	}
	run := &ledger.Run{
		ID:      uid.Ordered(),
		Thread:  t.ID,
		Owner:   t.Owner,
		Graph:   t.Graph,
		Request: t.Sequel,
		Status:  ledger.RunPending,
		Created: now,
		Updated: now,
	}
	t.ClearTimer()
	return run, enqueue(t, tx, run)
}
