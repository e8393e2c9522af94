// Package userdata exports and erases all that a database keeps of one user. It
// needs no running server, and those that run notice what it does within a second.
package userdata

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/lru"
	"github.com/gyregraph/gyre/store"
)

// A User is an identity, and the places that have its data.
type User struct {
	Identity string
	Ledger   ledger.Ledger
	Store    *store.Store // the user's own part
}

// Namespace is where the store has a user's items.
func Namespace(identity string) []string { return []string{"users", identity} }

// Erase deletes all the user's data. Each step is safe to repeat, and whatever
// could make more data goes before what it would make.
func (u User) Erase(ctx context.Context) error {
	steps := []func(context.Context) error{
		u.eraseCrons,
		u.eraseThreads,
		u.eraseAssistants,
		u.eraseWebhooks,
		func(ctx context.Context) error { return u.Store.Clear(ctx, nil) },
		u.Ledger.NoteErasure,
		u.Ledger.Scrub,
	}
	defer lru.ClearAll()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (u User) eraseCrons(ctx context.Context) error {
	crons, err := u.Ledger.Crons(ctx, u.Identity)
	if err != nil {
		return err
	}
	return each(ctx, crons, func(ctx context.Context, c ledger.Cron) error { return u.Ledger.DeleteCron(ctx, c.ID) })
}

func (u User) eraseAssistants(ctx context.Context) error {
	assistants, err := u.Ledger.Assistants(ctx, u.Identity)
	if err != nil {
		return err
	}
	return each(ctx, assistants, func(ctx context.Context, a ledger.Assistant) error { return u.Ledger.DeleteAssistant(ctx, a.ID) })
}

func (u User) eraseWebhooks(ctx context.Context) error {
	webhooks, err := u.Ledger.WebhooksOf(ctx, u.Identity)
	if err != nil {
		return err
	}
	return each(ctx, webhooks, func(ctx context.Context, w ledger.Webhook) error { return u.Ledger.DeleteWebhook(ctx, w.Run) })
}

// eraseThreads goes on until none is left, since a cron may have been firing.
func (u User) eraseThreads(ctx context.Context) error {
	for {
		ids, err := u.Ledger.ThreadsOf(ctx, u.Identity)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := each(ctx, ids, u.stop); err != nil {
			return err
		}
		if err := each(ctx, ids, u.purge); err != nil {
			return err
		}
	}
}

// stop hides a thread, drops its runs that have not begun, and cancels the one that has.
func (u User) stop(ctx context.Context, id string) error {
	err := u.Ledger.Change(ctx, id, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		if t.Owner != u.Identity { // it was deleted, and its id taken again
			return nil
		}
		unfinished, err := tx.Unfinished(t.Active + t.Held)
		if err != nil {
			return err
		}
		now := ledger.Now()
		t.Condemn(now)
		t.Updated = now
		t.Active = 0
		t.Held = 0
		for _, run := range unfinished {
			if err := stopRun(t, tx, run); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return nil
	}
	return err
}

func stopRun(t *ledger.Thread, tx ledger.Tx, run ledger.Run) error {
	if run.Status != ledger.RunRunning {
		return tx.Delete(run.ID)
	}
	run.Cancel = ledger.Interrupt
	t.Active++
	t.Next.At = t.Updated // so that a server ends it if its process has died
	return tx.Update(run)
}

// purge deletes a stopped thread, as soon as its claim shows that nothing runs on it.
func (u User) purge(ctx context.Context, id string) (err error) {
	claim, err := u.awaitClaim(ctx, id)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, claim.Release(context.WithoutCancel(ctx), nil)) }()
	t, err := u.Ledger.Thread(ctx, id)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil
	case err != nil || t.Owner != u.Identity || !t.Deleted:
		return err
	}
	return ledger.Purge(ctx, u.Ledger, claim)
}

func (u User) awaitClaim(ctx context.Context, id string) (checkpoint.Claim, error) {
	for {
		claim, err := u.Ledger.Inbox().Claim(ctx, id)
		if !errors.Is(err, checkpoint.ErrBusy) {
			return claim, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, fmt.Errorf("the run on thread %s has yet to stop: %w", id, ctx.Err())
		}
	}
}

// each calls fn for several items at once, so that their deletions share commits.
func each[T any](ctx context.Context, items []T, fn func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return fn(ctx, item) })
	}
	return group.Wait()
}
