package runs

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/lru"
)

// tidy is one round of the janitor, which every process has. A chore that fails holds up no other.
func (s *Service) tidy(ctx context.Context) error {
	var errs []error
	chores := []func(context.Context) error{
		s.quota.CountRuns, s.trimEvents, s.expireThreads, s.sweepInbox, s.heedErasure,
		s.forgetDeclines, s.quota.Forget, s.webhooks.SendDue,
	}
	for _, chore := range chores {
		errs = append(errs, chore(ctx))
	}
	return errors.Join(errs...)
}

// heedErasure empties this process's caches if a user has been erased, by whichever process.
func (s *Service) heedErasure(ctx context.Context) error {
	last, err := s.ledger.LastErasure(ctx)
	if err == nil && last != s.erasure {
		s.erasure = last
		lru.ClearAll()
	}
	return err
}

func (s *Service) trimEvents(ctx context.Context) error {
	return s.ledger.Trim(ctx, ledger.Now().Add(-s.limits.KeepEvents))
}

// sweepInbox deletes the signals that have waited longer for their thread than one would last.
func (s *Service) sweepInbox(ctx context.Context) error {
	if s.limits.ThreadTTL == 0 {
		return nil
	}
	return s.ledger.Inbox().Sweep(ctx, ledger.Now().Add(-s.limits.ThreadTTL))
}

// expireThreads deletes some of the threads whose time is up.
func (s *Service) expireThreads(ctx context.Context) error {
	ids, err := s.ledger.Expired(ctx, ledger.Now(), 2000)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(16) // so that deletions share commits
	for _, id := range ids {
		group.Go(func() error {
			err := s.expire(ctx, id)
			if errors.Is(err, ledger.ErrNotFound) || errors.Is(err, checkpoint.ErrBusy) {
				return nil // another process is at it
			}
			return err
		})
	}
	return group.Wait()
}

// expire deletes a thread, unless it is in use or has been used since it was listed.
func (s *Service) expire(ctx context.Context, id string) error {
	var expired bool
	err := s.ledger.Change(ctx, id, nil, func(t *ledger.Thread, tx ledger.Tx) (err error) {
		expired, err = condemnIfExpired(t, tx, ledger.Now())
		return err
	})
	if err != nil || !expired {
		return err
	}
	return s.purge(ctx, id)
}

// condemnIfExpired gives a thread that is in use another lifetime instead.
func condemnIfExpired(t *ledger.Thread, tx ledger.Tx, now time.Time) (bool, error) {
	if t.Active > 0 || t.Expires.IsZero() || t.Expires.After(now) {
		return false, nil
	}
	if !t.Deleted {
		inUse, err := t.InUse(tx)
		if err != nil || inUse {
			t.Expires = now.Add(t.TTL)
			return false, err
		}
	}
	t.Condemn(now)
	return true, nil
}
