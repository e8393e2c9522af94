package runs

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/ledger"
)

// DeleteThread cancels a thread's runs and removes it. It is gone for callers
// at once. If a run is slow to stop, the janitor removes what is left.
func (c *Client) DeleteThread(ctx context.Context, id string) error {
	s := c.service
	watcher := s.watch(id)
	defer watcher.close()
	var condemned ledger.Thread
	err := c.change(ctx, deleting, id, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		t.Condemn(ledger.Now())
		err := cancelAll(t, tx, s.cancellation(ledger.Interrupt, ""))
		condemned = *t
		return err
	})
	if err != nil {
		return err
	}
	s.announceCancel(id)
	s.wake(ctx, condemned.Next)

	soon, stop := context.WithTimeout(ctx, releasePatience)
	defer stop()
	if s.awaitIdle(soon, watcher, condemned) == nil {
		_ = whileBusy(soon, func() error { return s.purge(ctx, id) })
	}
	return nil
}

// awaitIdle waits until a watched thread has no active run.
func (s *Service) awaitIdle(ctx context.Context, watcher *watcher, t ledger.Thread) (err error) {
	for t.Active > 0 {
		if _, err = watcher.wait(ctx, nil); err != nil {
			return err
		}
		if t, err = s.ledger.Thread(ctx, t.ID); err != nil {
			return err
		}
	}
	return nil
}

// purge removes a condemned thread that has no active run. It holds the claim
// throughout, so it can't delete the checkpoints of a new thread with the same id.
func (s *Service) purge(ctx context.Context, id string) (err error) {
	held, err := s.claim(ctx, id)
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, held.end(ctx))
		s.hub.Notify(id)
	}()
	t, err := s.ledger.Thread(ctx, id)
	if err != nil || !t.Deleted || t.Active > 0 {
		return err
	}
	for _, name := range s.catalog.Names() { // any of them may have run on it
		s.catalog.Graph(name).Thread(id).Evict()
	}
	return ledger.Purge(ctx, s.ledger, held)
}
