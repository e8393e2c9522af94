package runs

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/store"
)

// A Caller is whoever a request comes from.
type Caller struct {
	// Identity names the user. It is empty on a server without users, where all callers are one.
	Identity string
}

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
type action int

const (
	reading   action = iota
	starting         // a run, now or by a cron
	answering        // a question
	posting
	signalling
	editing    // the state, or its history
	labelling  // the metadata or the lifetime
	cancelling // a run
	deleting
)

// authorize decides whether the caller may do something with what an owner has.
// A caller may do anything with their own, and another's is [ledger.ErrNotFound].
func (c *Client) authorize(_ action, owner string) error {
	if owner != c.caller.Identity {
		return ledger.ErrNotFound
	}
	return nil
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

func (s *Service) storeOf(owner string) *store.Store {
	if owner == "" {
		return s.store
	}
	return s.store.Within("users", owner)
}

// orNotFound turns [ledger.ErrNotFound] into a fault, and leaves other errors as they are.
func orNotFound(err error, what, id string) error {
	if errors.Is(err, ledger.ErrNotFound) {
		return fault.NotFound(what, id)
	}
	return err
}
