package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/traceparent"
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

	// These are set once the order is checked.
	graph     string
	sameGraph bool // it continues a turn of that graph
}

// Start stores a run, and returns without waiting for it to begin.
func (c *Client) Start(ctx context.Context, order Order) (*Run, error) {
	if c.service.stopping.Load() {
		return nil, ErrStopped
	}
	if err := c.check(ctx, &order); err != nil {
		return nil, err
	}
	if order.canDeliver() {
		return c.acceptAnswers(ctx, &order)
	}
	return c.accept(ctx, &order)
}

// StartAll starts several runs, once it has checked them all. The fault of one is a [BatchError].
func (c *Client) StartAll(ctx context.Context, orders []Order) ([]*Run, error) {
	if c.service.stopping.Load() {
		return nil, ErrStopped
	}
	if err := c.service.quota.CheckRuns(c.owner(), len(orders)); err != nil {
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
	turn, err := c.turnOf(ctx, o)
	if err != nil {
		return err
	}
	o.graph, err = c.prepare(ctx, &o.Request, turn)
	if err != nil {
		return err
	}
	o.Request.Trace = traceparent.FromContext(ctx)
	o.sameGraph = turn != nil && turn.graph == o.graph
	if o.ID != "" && o.Request.resumes() {
		// A repeated order must learn that it was taken, and not that its question is gone.
		if _, err := c.service.ledger.RunProgress(ctx, o.ID); !errors.Is(err, ledger.ErrNotFound) {
			return cmp.Or(err, taken("ID", o.ID))
		}
	}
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
	if err := c.aim(ctx, o.Thread, &o.Request); err != nil {
		return err
	}
	return c.screen(ctx, o, turn)
}

// accept stores the run of a checked order, and wakes the executor.
func (c *Client) accept(ctx context.Context, o *Order) (*Run, error) {
	if err := c.service.quota.CheckRuns(c.owner(), 1); err != nil {
		return nil, err
	}
	a, err := c.admit(ctx, o)
	if err != nil {
		return nil, err
	}
	return a.announce(ctx), nil
}

// admit stores the run of a checked order.
func (c *Client) admit(ctx context.Context, o *Order) (*admission, error) {
	a, err := c.newAdmission(o)
	if err != nil {
		return nil, err
	}
	if !o.Request.Delivered { // or its answers are accepted already
		if err := c.Reserve(ctx, len(a.run.Request)); err != nil {
			return nil, err
		}
	}
	c.service.quota.AddRuns(c.owner(), 1) // afterwards, the janitor might have counted it already
	if err := a.store(ctx); err != nil {
		c.service.quota.AddRuns(c.owner(), -1)
		return nil, err
	}
	return a, nil
}

// announce tells all who must know of a run that is stored, and returns it.
func (a *admission) announce(ctx context.Context) *Run {
	s := a.client.service
	if a.displaced {
		s.announceCancel(a.run.Thread)
	}
	s.wake(ctx, a.next)
	run := newRun(&a.run, a.order.Request)
	run.After = a.seq
	return run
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
	err := a.client.change(ctx, a.order.Request.action(), a.run.Thread, a.fresh, a.enqueue)
	if errors.Is(err, errOtherGraph) {
		if err := a.vet(ctx); err != nil {
			return err
		}
		err = a.client.change(ctx, a.order.Request.action(), a.run.Thread, a.fresh, a.enqueue)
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
		if !a.client.caller.MayEdit() { // one graph's input fields need not be the other's
			return takesRole("Assistant", "running another graph on a thread")
		}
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
	if t.Active+t.Held == 0 {
		t.Assistant = a.order.Request.Assistant
	}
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
	case strategy == Interrupt || strategy == Rollback:
		a.displaced = t.Active+t.Held > 0
		if a.displaced {
			return cancelAll(t, tx, a.client.cancellation(ledger.Cancel(strategy), ""))
		}
	case a.order.Request.Delivered: // its answers are accepted already
	case strategy == Reject && isOccupied(t, &a.order.Request):
		return rejected()
	case a.order.Request.Scheduled && t.Held > 0:
		return fault.Conflict("an earlier turn still waits until the thread's question is answered")
	case t.Active+t.Held >= limit:
		return fault.New(fault.KindOverloaded, "the thread has reached its limit of %d unfinished runs", limit)
	}
	return nil
}

// isOccupied reports whether a request would have to wait for other runs of a thread.
func isOccupied(t *ledger.Thread, r *Request) bool {
	return t.Active > 0 || t.Held > 0 && r.isQueuedTurn()
}
