package runs

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/userdata"
	"github.com/gyregraph/gyre/store"
)

// A Client is the service as one caller may use it. It is cheap to make, and
// safe for concurrent use.
type Client struct {
	service *Service
	caller  Caller
}

// As returns a client that acts as the caller.
func (s *Service) As(caller Caller) *Client { return &Client{service: s, caller: caller} }

// Caller returns whom the client acts as.
func (c *Client) Caller() Caller { return c.caller }

// An action is what a caller wants to do with a thread, or with a run or cron.
type action struct {
	name  string
	needs Right
}

var (
	reading    = action{"reading", MayRead}
	starting   = action{"starting a run", MayWrite}
	answering  = action{"answering", MayAnswer}
	posting    = action{"posting", MayWrite}
	signalling = action{"sending a signal", MaySignal}
	editing    = action{"editing the state", MayEdit}
	labelling  = action{"changing the metadata or the lifetime", MayWrite}
	cancelling = action{"cancelling a run", MayWrite}
	deleting   = action{"deleting", MayDelete}
)

// authorize decides whether the caller may do something with what an owner has.
// What the caller may not even read is [ledger.ErrNotFound].
func (c *Client) authorize(act action, owner string) error {
	switch rights := c.caller.rightsOver(owner); {
	case rights == 0:
		return ledger.ErrNotFound
	case rights&act.needs == 0:
		return fault.New(fault.KindForbidden, "%s takes a role that allows it", act.name)
	}
	return nil
}

// visibleThreads selects the threads that the caller may read.
func (c *Client) visibleThreads() ledger.ThreadFilter {
	filter := ledger.ThreadFilter{Owner: c.owner()}
	if prefix, reaches := c.caller.Role.reach(); reaches {
		filter.AlsoOwners = &prefix
	}
	return filter
}

// checkOwner comes after a read of a thread's checkpoints. Meanwhile the thread
// may have been deleted, and its id taken by another user.
func (c *Client) checkOwner(ctx context.Context, t *ledger.Thread) error {
	if c.caller.isOperator() {
		return nil
	}
	now, err := c.service.ledger.Thread(ctx, t.ID)
	if err == nil && now.Owner != t.Owner {
		err = ledger.ErrNotFound
	}
	return orNotFound(err, "thread", t.ID)
}

// checkKeeps refuses to make something of the caller's own out of another's
// thread, such as a copy or a cron, since that would outlast the role.
func (c *Client) checkKeeps(t *ledger.Thread, what string) error {
	if t.Owner == c.owner() || c.caller.isOperator() {
		return nil
	}
	return fault.New(fault.KindForbidden, "only a thread's own user can make %s", what)
}

// authorizeThread is authorize for a thread, which is nobody's once it is deleted.
func (c *Client) authorizeThread(act action, t *ledger.Thread) error {
	if t.Deleted {
		return ledger.ErrNotFound
	}
	return c.authorize(act, t.Owner)
}

// thread reads a thread on which the caller may act.
func (c *Client) thread(ctx context.Context, act action, id string) (*ledger.Thread, error) {
	t, err := c.service.ledger.Thread(ctx, id)
	if err == nil {
		err = c.authorizeThread(act, &t)
	}
	if err != nil {
		return nil, orNotFound(err, "thread", id)
	}
	return &t, nil
}

// change is the ledger's Change for a thread on which the caller may act.
func (c *Client) change(ctx context.Context, act action, id string, fresh *ledger.Thread, fn func(*ledger.Thread, ledger.Tx) error) error {
	err := c.service.ledger.Change(ctx, id, fresh, func(t *ledger.Thread, tx ledger.Tx) error {
		if err := c.authorizeThread(act, t); err != nil {
			return err
		}
		return fn(t, tx)
	})
	return orNotFound(err, "thread", id)
}

// run reads a run on which the caller may act. Without a thread, it may be on any.
func (c *Client) run(ctx context.Context, act action, thread, id string) (*ledger.Run, error) {
	run, err := c.service.ledger.Run(ctx, id)
	if err == nil && thread != "" && run.Thread != thread {
		err = ledger.ErrNotFound
	}
	if err == nil {
		err = c.authorize(act, run.Owner)
	}
	if err != nil {
		return nil, orNotFound(err, "run", id)
	}
	return &run, nil
}

// cron reads a cron on which the caller may act.
func (c *Client) cron(ctx context.Context, act action, id string) (*ledger.Cron, error) {
	cron, err := c.service.ledger.Cron(ctx, id)
	if err == nil && cron.Owner != c.owner() { // roles reach only threads
		err = ledger.ErrNotFound
	}
	if err == nil {
		err = c.authorize(act, cron.Owner)
	}
	if err != nil {
		return nil, orNotFound(err, "cron", id)
	}
	return &cron, nil
}

// owner is whose threads, runs, assistants and crons the caller lists and creates.
func (c *Client) owner() string { return c.caller.Identity }

// Store returns the part of the store that the caller and their runs see.
func (c *Client) Store() *store.Store { return c.service.storeOf(c.owner()) }

// Reserve refuses to store more for the caller once that would pass their
// limit. A front end calls it before it writes to [Client.Store].
func (c *Client) Reserve(ctx context.Context, bytes int) error {
	return c.service.quota.Reserve(ctx, c.owner(), bytes)
}

func (s *Service) storeOf(owner string) *store.Store {
	if owner == "" {
		return s.store
	}
	return s.store.Within(userdata.Namespace(owner)...)
}

// orNotFound turns [ledger.ErrNotFound] into a fault, and leaves other errors as they are.
func orNotFound(err error, what, id string) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return fault.NotFound(what, id)
	}
	return err
}

// CheckDeveloper admits the operator, and a role that may edit everyone's threads.
// Editing one's own is not enough, since a program may let all its users do that.
func (c *Client) CheckDeveloper(what string) error {
	if c.caller.isOperator() || c.caller.MayEdit() && c.caller.Role.Over == Everyone {
		return nil
	}
	return fault.New(fault.KindForbidden, "%s takes the server's key, or a role that may edit all threads", what)
}
