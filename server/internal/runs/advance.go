package runs

import (
	"cmp"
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
func (s *Service) Graphs() []string { return s.Catalog.Names() }

// Overdue implements [executor.Host].
func (s *Service) Overdue(ctx context.Context, by time.Time) ([]ledger.Work, error) {
	return s.Ledger.Waking(ctx, by)
}

// peek returns a thread's next piece of work.
func (s *Service) peek(ctx context.Context, id string) (ledger.Work, error) {
	thread, err := s.Ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return ledger.Work{Thread: id}, nil
	}
	return thread.Next, err
}

// Advance implements [executor.Host].
func (s *Service) Advance(ctx context.Context, id string) (ledger.Work, error) {
	claim, err := s.Saver.Claim(ctx, id)
	if errors.Is(err, checkpoint.ErrBusy) {
		work, err := s.peek(ctx, id)
		return later(work), err
	} else if err != nil {
		return ledger.Work{}, err
	}

	a := &attempt{Service: s, loan: loan{Claim: claim, thread: id}}
	running, stop := a.watchCancel(ctx)
	defer stop()
	taken, err := a.take(ctx)
	a.taken.Unlock()
	if taken && err == nil {
		err = a.execute(running)
	}
	err = cmp.Or(err, a.loan.end(ctx))
	if !taken {
		return later(a.thread.Next), err
	}
	s.hub.Notify(id)
	return a.thread.Next, err
}

func later(work ledger.Work) ledger.Work {
	if now := time.Now(); !work.At.IsZero() && work.At.Before(now) {
		work.At = now.Add(retryAfter)
	}
	return work
}

// take marks the thread's next run as running, if one is due. Since the caller
// holds the claim, a run that is marked so already has lost its process.
func (a *attempt) take(ctx context.Context) (taken bool, err error) {
	err = a.Ledger.ChangeLazily(ctx, a.loan.thread, func(t *ledger.Thread, tx ledger.Tx) error {
		defer func() { a.thread = *t }()
		now := clock()
		run, err := due(t, tx, now)
		if taken = err == nil && run != nil && (a.Catalog.Graph(run.Graph) != nil || run.Cancel != ""); !taken {
			return cmp.Or(err, replan(t, tx, now))
		}
		if run.Status == ledger.RunRunning && backOff(run, now) {
			taken = false
			return cmp.Or(tx.Update(*run), replan(t, tx, now))
		}
		if run.Attempt++; run.Attempt == 1 {
			run.After = t.Seq
		}
		run.Status, run.Updated = ledger.RunRunning, now
		t.Graph, t.Next.Graph, a.run = run.Graph, run.Graph, *run
		return tx.Update(*run)
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return false, nil
	}
	return taken, err
}

// backOff counts a crash, and reports whether the run must now wait. After a few
// in a row it does, for a random and ever longer time. That parts a run that
// kills its process from those that died with it, and lets an overload pass.
func backOff(run *ledger.Run, now time.Time) bool {
	const free, calm = 3, 30 * time.Minute
	if run.Crashes++; now.Sub(run.Updated) > calm {
		run.Crashes = 1
	}
	if run.Crashes <= free || run.Cancel != "" {
		return false
	}
	pause := min(100*time.Millisecond<<min(run.Crashes-free, 20), calm)
	run.Status, run.StartAt = ledger.RunPending, now.Add(pause/2+rand.N(pause/2))
	return true
}

// due returns the run to execute now, if any. With none, it makes one of a
// deadline or a sleep that is over.
func due(t *ledger.Thread, tx ledger.Tx, now time.Time) (run *ledger.Run, err error) {
	if t.Active > 0 {
		next, err := tx.Next(now, t.Active)
		if err != nil || !next.StartAt.After(now) {
			return &next, err
		}
		if next.Attempt > 0 {
			return nil, nil //nolint:nilnil // nothing may come between its attempts
		}
	}
	if !t.Due.IsZero() && !t.Due.After(now) {
		run = &ledger.Run{
			ID: uid.Ordered(), Thread: t.ID, Owner: t.Owner, Graph: t.Graph, Request: t.Sequel,
			Status: ledger.RunPending, Created: now, Updated: now,
		}
		t.Due, t.Sequel = time.Time{}, nil
		err = enqueue(t, tx, run)
	}
	return run, err
}
