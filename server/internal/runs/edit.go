package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// An Edit writes values as if a node had.
type Edit struct {
	Checkpoint string // empty for the head
	Node       string // empty for the one that ran last
	Values     json.RawMessage
	// IfHead, unless empty, refuses the edit if another checkpoint has become the newest.
	IfHead string
}

// Edit adds a checkpoint to a thread that has no active run, and returns its id.
func (c *Client) Edit(ctx context.Context, thread string, edit Edit) (id string, err error) {
	err = c.alone(ctx, editing, thread, func(ctx context.Context, t *ledger.Thread) error {
		if err := c.checkEdit(ctx, t); err != nil {
			return err
		}
		if err := c.service.checkHead(ctx, t, edit.IfHead); err != nil {
			return err
		}
		if id, err = c.service.edit(ctx, t, edit); err != nil || edit.Checkpoint == "" {
			return err
		}
		forked, err := c.service.requestAt(ctx, t, edit.Checkpoint)
		if err != nil {
			return err
		}
		return adoptTurn(t, forked)
	})
	return id, err
}

func (s *Service) checkHead(ctx context.Context, t *ledger.Thread, expected string) error {
	if expected == "" {
		return nil
	}
	head, err := s.snapshot(ctx, t, "")
	if err == nil && head.ID != expected {
		return fault.Conflict("the thread has changed since checkpoint %s, so the edit was not made", expected)
	}
	return err
}

// Prune deletes all of a thread's checkpoints but the newest.
func (c *Client) Prune(ctx context.Context, thread string) error {
	return c.alone(ctx, deleting, thread, func(ctx context.Context, t *ledger.Thread) error {
		return threadlog.Prune(ctx, c.service.saver, t.ID, 1)
	})
}

func (s *Service) edit(ctx context.Context, t *ledger.Thread, edit Edit) (id string, err error) {
	thread, err := s.open(t, edit.Checkpoint)
	if err != nil {
		return "", err
	}
	write, err := updateOf(s.catalog.Graph(t.Graph), "Values", edit.Values)
	if err != nil {
		return "", err
	}
	if err := s.quota.Reserve(ctx, t.Owner, len(edit.Values)); err != nil {
		return "", err
	}
	if write == nil {
		write = func(*json.RawMessage) gyre.Update { return nil }
	}
	if edit.Node == "" {
		id, err = thread.Edit(ctx, write)
	} else {
		id, err = thread.EditAs(ctx, edit.Node, write)
	}
	return id, blame(err, edit.Checkpoint)
}

// alone lends fn the claim on a thread that has no active run, and then brings
// the ledger up to date.
func (c *Client) alone(ctx context.Context, act action, id string, fn func(context.Context, *ledger.Thread) error) (err error) {
	s := c.service
	t, err := c.idleThread(ctx, act, id)
	if err != nil {
		return err
	}
	var held *loan
	soon, stop := context.WithTimeout(ctx, releasePatience)
	defer stop()
	err = whileBusy(soon, func() (err error) {
		held, err = s.claim(ctx, id)
		return err
	})
	if err != nil {
		return blame(err, "")
	}
	next := t.Next
	defer func() {
		err = errors.Join(err, held.end(ctx))
		s.wake(ctx, next) // a run that came meanwhile found the thread busy
	}()

	// A run may have come before the claim did.
	if t, err = c.idleThread(ctx, act, id); err != nil {
		return err
	}
	ctx = gyre.WithIdentity(ctx, c.caller.Identity)
	if err := fn(held.into(ctx), t); err != nil {
		return err
	}
	err = s.syncLedger(context.WithoutCancel(ctx), t, func(stored *ledger.Thread) {
		stored.Sequel = t.Sequel
		stored.Assistant = t.Assistant
	})
	next = t.Next
	return err
}

func (c *Client) idleThread(ctx context.Context, act action, id string) (*ledger.Thread, error) {
	t, err := c.thread(ctx, act, id)
	if err != nil {
		return nil, err
	}
	if t.Active > 0 {
		return nil, busy()
	}
	return t, nil
}

// syncLedger tells the ledger of checkpoints that no run wrote, and reads t back.
// It makes another change to the thread in the same commit.
func (s *Service) syncLedger(ctx context.Context, t *ledger.Thread, also func(*ledger.Thread)) error {
	head, err := s.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	waits, err := s.waitsOf(ctx, t.ID, &head)
	if err != nil {
		return err
	}
	summary := summarize(&head, waits)
	return s.ledger.Change(ctx, t.ID, nil, func(stored *ledger.Thread, tx ledger.Tx) error {
		now := ledger.Now()
		also(stored)
		summary.apply(stored, now)
		touch(stored, now)
		err := replan(stored, tx, now)
		*t = *stored
		return err
	})
}

// releasePatience is how long a request waits for a run to let go of its thread.
const releasePatience = 5 * time.Second

// whileBusy repeats try while the thread is claimed, until ctx ends. A run's claim
// outlasts its status by a moment.
func whileBusy(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !errors.Is(err, checkpoint.ErrBusy) {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}
