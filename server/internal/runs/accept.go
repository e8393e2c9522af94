package runs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// An Order asks for a run.
type Order struct {
	ID            string // made up if empty
	Owner, Thread string
	Graph         string // from [Service.Prepare]
	Request       Request
	Delay         time.Duration

	Create    bool // the thread, if it is missing
	Temporary bool // and delete it afterwards
}

// Accept stores a prepared run and wakes the executor. It also returns the
// number of the thread's newest event before the run's own. If a run has the
// order's id already, the error is [ledger.ErrConflict].
func (s *Service) Accept(ctx context.Context, o Order) (run ledger.Run, seq int64, err error) {
	if err := cmp.Or(s.Room(1), s.aim(ctx, &o)); err != nil {
		return run, 0, err
	}
	now := clock()
	run = ledger.Run{ID: o.ID, Thread: o.Thread, Owner: o.Owner, Graph: o.Graph, Status: ledger.RunPending, Created: now, Updated: now}
	if run.ID == "" {
		run.ID = uid.Ordered()
	}
	if o.Delay > 0 {
		run.StartAt = now.Add(o.Delay)
	}
	if run.Request, err = codec.Marshal(&o.Request); err != nil {
		return run, 0, err
	}
	var fresh *ledger.Thread
	if o.Create {
		fresh = new(s.NewThread(o.Owner, o.Thread))
		fresh.Temporary = o.Temporary
	}

	var next ledger.Work
	var displaced bool
	s.queued.Add(1) // afterwards, the janitor might have counted it already
	vetted := false
	store := func(t *ledger.Thread, tx ledger.Tx) error {
		displaced = t.Active > 0 && o.Request.MultitaskStrategy != wire.Enqueue
		if t.Graph != "" && !s.Catalog.MayShare(t.Graph, o.Graph) {
			return wire.Conflict("graph %q can't run on a thread of graph %q, as that could expose a private field", o.Graph, t.Graph)
		}
		if t.Graph != "" && t.Graph != o.Graph && !vetted {
			return errOtherGraph
		}
		if err := s.makeWay(t, tx, &o.Request, now); err != nil {
			return err
		}
		t.Assistant, seq = o.Request.AssistantID, t.Seq
		err := enqueue(t, tx, &run)
		next = t.Next
		return err
	}
	if err = s.change(ctx, o.Owner, o.Thread, fresh, store); errors.Is(err, errOtherGraph) {
		if err, vetted = s.vet(ctx, &o), true; err == nil {
			err = s.change(ctx, o.Owner, o.Thread, fresh, store)
		}
	}
	if err != nil {
		s.queued.Add(-1)
		return run, 0, err
	}
	if displaced {
		s.announceCancel(o.Thread)
	}
	s.wake(ctx, next)
	return run, seq, nil
}

// errOtherGraph leaves the ledger's transaction, in which the thread must not be read.
var errOtherGraph = errors.New("another graph ran on the thread last")

// vet refuses a graph that would show what a thread holds in private. The graph
// that hid it may no longer be served, so only the thread can tell.
func (s *Service) vet(ctx context.Context, o *Order) error {
	private, err := threadlog.PrivateFields(ctx, s.Saver, o.Thread)
	if err != nil {
		return err
	}
	for field := range s.Catalog.Graph(o.Graph).Schema().Properties {
		if private[field] {
			return wire.Conflict("graph %q can't run on this thread, as that would expose a private field", o.Graph)
		}
	}
	return nil
}

// Room refuses n more runs if too many are waiting.
func (s *Service) Room(n int) error {
	if s.queued.Load()+int64(n) <= int64(s.Queue) {
		return nil
	}
	return wire.Refuse(http.StatusTooManyRequests, "the server has reached its limit of %d unfinished runs", s.Queue)
}

// makeWay applies a request's multitask strategy.
func (s *Service) makeWay(t *ledger.Thread, tx ledger.Tx, r *Request, now time.Time) error {
	switch strategy := r.MultitaskStrategy; {
	case t.Graph == "" && r.Input == nil:
		return wire.Invalid("input", "is required, since the thread has no state to continue from")
	case t.Active == 0:
		return nil
	case strategy == wire.Reject:
		return wire.Conflict("the thread is busy with another run: wait for it, or choose another multitask_strategy")
	case strategy != wire.Enqueue:
		return cancelAll(t, tx, ledger.Cancel(strategy), now)
	case t.Active >= s.ThreadQueue:
		return wire.Refuse(http.StatusTooManyRequests, "the thread has reached its limit of %d unfinished runs", s.ThreadQueue)
	}
	return nil
}

func enqueue(t *ledger.Thread, tx ledger.Tx, run *ledger.Run) error {
	if t.Active == 0 {
		t.Graph = run.Graph
	}
	t.Runs++
	t.Active++
	t.Updated, run.Number = run.Created, t.Runs
	consider(t, run)
	return tx.Insert(*run)
}

// consider makes a run the thread's next work, unless something comes before it.
func consider(t *ledger.Thread, run *ledger.Run) {
	if at := cmp.Or(run.StartAt, run.Created); t.Next.At.IsZero() || at.Before(t.Next.At) {
		t.Next = ledger.Work{Thread: t.ID, Graph: run.Graph, At: at}
	}
}

// replan works out a thread's next work afresh.
func replan(t *ledger.Thread, tx ledger.Tx, now time.Time) error {
	t.Next = ledger.Work{Thread: t.ID, Graph: t.Graph, At: t.Due}
	if t.Active == 0 {
		return nil
	}
	run, err := tx.Next(now, t.Active)
	consider(t, &run)
	return err
}

// change is the ledger's Change on behalf of a user.
func (s *Service) change(ctx context.Context, owner, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	err := s.Ledger.Change(ctx, id, fresh, func(t *ledger.Thread, tx ledger.Tx) error {
		if t.Owner != owner || t.Deleted {
			return ledger.ErrNotFound
		}
		return fn(t, tx)
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return wire.NotFound("thread", id)
	}
	return err
}
