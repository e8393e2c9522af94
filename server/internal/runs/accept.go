package runs

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// An Order asks for a run.
type Order struct {
	// ID is the run's, and is made up if empty. One that is in use gets
	// [ErrTaken], so an order with an id is safe to repeat.
	ID string
	// Thread is a UUID in lower case, or empty for a new thread.
	Thread string
	// Create makes the thread if it is missing.
	Create bool
	// Temporary hides a thread that the order makes, and deletes it soon after the run.
	Temporary bool
	Delay     time.Duration
	Request   Request

	graph string // set once the order is checked
}

// Start stores a run, and returns without waiting for it to begin.
func (c *Client) Start(ctx context.Context, order Order) (*Run, error) {
	if c.service.stopping.Load() {
		return nil, ErrStopped
	}
	if err := c.check(ctx, &order); err != nil {
		return nil, err
	}
	return c.accept(ctx, &order)
}

// StartAll starts several runs, once it has checked them all. The fault of one is a [BatchError].
func (c *Client) StartAll(ctx context.Context, orders []Order) ([]*Run, error) {
	if c.service.stopping.Load() {
		return nil, ErrStopped
	}
	if err := c.service.checkRoom(len(orders)); err != nil {
		return nil, err
	}
	checked := make([]*Order, len(orders))
	for i, order := range orders {
		if err := c.check(ctx, &order); err != nil {
			return nil, &BatchError{Index: i, Err: err}
		}
		checked[i] = &order
	}
	started := make([]*Run, 0, len(orders))
	for _, order := range checked {
		run, err := c.accept(ctx, order)
		if err != nil {
			return started, err
		}
		started = append(started, run)
	}
	return started, nil
}

// check completes an order, and refuses it for what shows without locking its thread.
func (c *Client) check(ctx context.Context, o *Order) error {
	graph, err := c.prepare(ctx, &o.Request)
	if err != nil {
		return err
	}
	o.graph = graph
	if o.ID == "" {
		o.ID = uid.Ordered()
	}
	if o.Thread == "" {
		if o.Request.Input == nil || o.Request.Checkpoint != "" {
			return fault.Invalid("Input", "a run without a thread needs one, and can have no command or checkpoint")
		}
		o.Thread = uid.Ordered()
		o.Create = true
	} else if o.Create {
		if err := c.checkVacant(ctx, o.Thread); err != nil {
			return err
		}
	}
	return c.aim(ctx, o.Thread, &o.Request)
}

// checkRoom refuses n more runs if too many are waiting.
func (s *Service) checkRoom(n int) error {
	if s.queued.Load()+int64(n) > int64(s.limits.Queue) {
		return fault.New(fault.KindOverloaded, "the server has reached its limit of %d unfinished runs", s.limits.Queue)
	}
	return nil
}

// accept stores the run of a checked order, and wakes the executor.
func (c *Client) accept(ctx context.Context, o *Order) (*Run, error) {
	s := c.service
	if err := s.checkRoom(1); err != nil {
		return nil, err
	}
	a, err := c.newAdmission(o)
	if err != nil {
		return nil, err
	}
	s.queued.Add(1) // afterwards, the janitor might have counted it already
	if err := a.store(ctx); err != nil {
		s.queued.Add(-1)
		return nil, err
	}
	if a.displaced {
		s.announceCancel(o.Thread)
	}
	s.wake(ctx, a.next)

	run := newRun(&a.run, o.Request)
	run.After = a.seq
	return run, nil
}

// An admission is one run on its way into the ledger.
type admission struct {
	client *Client
	order  *Order
	run    ledger.Run
	fresh  *ledger.Thread // to create if the thread is missing, or nil
	vetted bool           // the graph may follow another on this thread

	// What the transaction found.
	seq       int64 // the thread's newest event before the run's own
	next      ledger.Work
	displaced bool // other runs were cancelled to make way
}

func (c *Client) newAdmission(o *Order) (*admission, error) {
	request, err := codec.Marshal(&o.Request)
	if err != nil {
		return nil, err
	}
	now := ledger.Now()
	a := &admission{client: c, order: o}
	a.run = ledger.Run{ID: o.ID, Thread: o.Thread, Graph: o.graph, Request: request, Status: ledger.RunPending, Created: now, Updated: now}
	if o.Delay > 0 {
		a.run.StartAt = now.Add(o.Delay)
	}
	if o.Create {
		a.fresh = c.newThread(o.Thread)
		a.fresh.Temporary = o.Temporary
	}
	return a, nil
}

// errOtherGraph leaves the ledger's transaction, in which checkpoints must not be read.
var errOtherGraph = errors.New("another graph ran on the thread last")

func (a *admission) store(ctx context.Context) error {
	err := a.client.change(ctx, starting, a.run.Thread, a.fresh, a.enqueue)
	if errors.Is(err, errOtherGraph) {
		if err := a.vet(ctx); err != nil {
			return err
		}
		err = a.client.change(ctx, starting, a.run.Thread, a.fresh, a.enqueue)
	}
	if errors.Is(err, ledger.ErrConflict) {
		return taken("ID", a.run.ID)
	}
	return err
}

// vet refuses a graph that would show what a thread holds in private. The graph
// that hid it may no longer be served, so only the thread can tell.
func (a *admission) vet(ctx context.Context) error {
	s := a.client.service
	private, err := threadlog.PrivateFields(ctx, s.saver, a.run.Thread)
	if err != nil {
		return err
	}
	for field := range s.catalog.Graph(a.run.Graph).Schema().Properties {
		if private[field] {
			return fault.Conflict("graph %q can't run on this thread, as that would expose a private field", a.run.Graph)
		}
	}
	a.vetted = true
	return nil
}

// enqueue adds the run to its locked thread.
func (a *admission) enqueue(t *ledger.Thread, tx ledger.Tx) error {
	if t.Graph != "" && t.Graph != a.run.Graph {
		if !a.client.service.catalog.MayShare(t.Graph, a.run.Graph) {
			return fault.Conflict("graph %q can't run on a thread of graph %q, as that could expose a private field", a.run.Graph, t.Graph)
		}
		if !a.vetted {
			return errOtherGraph
		}
	}
	if t.Graph == "" && a.order.Request.Input == nil {
		return fault.Invalid("Input", "is required, since the thread has no state to continue from")
	}
	if err := a.makeWay(t, tx); err != nil {
		return err
	}
	t.Assistant = a.order.Request.Assistant
	a.run.Owner = t.Owner
	if err := enqueue(t, tx, &a.run); err != nil {
		return err
	}
	a.seq = t.Seq
	a.next = t.Next
	return nil
}

// makeWay applies the request's [Strategy].
func (a *admission) makeWay(t *ledger.Thread, tx ledger.Tx) error {
	strategy := a.order.Request.WhenBusy
	limit := a.client.service.limits.ThreadQueue
	a.displaced = false
	switch {
	case t.Active == 0:
	case strategy == Reject:
		return &fault.Error{Kind: fault.KindConflict, Message: ErrRejected.Error(), Cause: ErrRejected}
	case strategy != Enqueue:
		a.displaced = true
		return cancelAll(t, tx, a.client.service.cancellation(ledger.Cancel(strategy), ""))
	case t.Active >= limit:
		return fault.New(fault.KindOverloaded, "the thread has reached its limit of %d unfinished runs", limit)
	}
	return nil
}
