package runs

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// janitor tidies up until the service stops. Every process has one.
func (s *Service) janitor() {
	s.every(time.Second, "tidying up", func(ctx context.Context) error {
		return errors.Join(s.count(ctx), s.Ledger.Trim(ctx, clock().Add(-s.KeepEvents)), s.expire(ctx), s.sendWebhooks(ctx))
	})
}

func (s *Service) count(ctx context.Context) error {
	active, err := s.Ledger.CountActive(ctx)
	if err == nil {
		s.queued.Store(int64(active))
	}
	return err
}

// expire deletes some of the threads whose time is up.
func (s *Service) expire(ctx context.Context) error {
	ids, err := s.Ledger.Expired(ctx, clock(), 2000)
	var group errgroup.Group
	group.SetLimit(16) // so that deletions share commits
	for _, id := range ids {
		group.Go(func() error {
			var expired bool
			err := s.Ledger.Change(ctx, id, nil, func(t *ledger.Thread, _ ledger.Tx) error {
				if expired = t.Active == 0 && t.Due.IsZero() && !t.Expires.IsZero() && !t.Expires.After(clock()); expired {
					t.Condemn(clock())
				}
				return nil
			})
			if err == nil && expired {
				err = s.purge(ctx, id)
			}
			if errors.Is(err, ledger.ErrNotFound) || errors.Is(err, checkpoint.ErrBusy) {
				return nil // another process is at it
			}
			return err
		})
	}
	return errors.Join(err, group.Wait())
}

// purge removes a condemned thread that has no active run. It holds the claim
// throughout, so it can't delete the checkpoints of a new thread with the same
// id. Those go first: the id must stay taken for as long as there are any.
func (s *Service) purge(ctx context.Context, id string) error {
	claim, err := s.Saver.Claim(ctx, id)
	if err != nil {
		return err
	}
	held := &loan{Claim: claim, thread: id}
	thread, err := s.Ledger.Thread(ctx, id)
	if err == nil && thread.Deleted && thread.Active == 0 {
		if err = threadlog.Delete(held.into(ctx), s.Saver, id); err == nil {
			err = errors.Join(s.forget(ctx, claim, id), s.Ledger.PurgeThread(ctx, id))
		}
	}
	defer s.hub.Notify(id)
	return errors.Join(err, held.end(ctx))
}

// forget has each graph delete a thread that has just been emptied. That drops
// what they keep of it in memory, and any of them may have run on it.
func (s *Service) forget(ctx context.Context, claim checkpoint.Claim, id string) (err error) {
	for _, name := range s.Catalog.Names() {
		held := &loan{Claim: emptied{claim}, thread: id}
		err = errors.Join(err, s.Catalog.Graph(name).Thread(id).Delete(held.into(ctx)))
	}
	return err
}

// emptied is the claim on a thread that has no rows left to delete.
type emptied struct{ checkpoint.Claim }

func (emptied) Rewrite(context.Context, int64, int64, []checkpoint.Row) error { return nil }
