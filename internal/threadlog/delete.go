package threadlog

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// Delete removes a thread and frees its space. An unknown thread is no error.
func Delete(ctx context.Context, saver checkpoint.Saver, thread string) error {
	return withClaim(ctx, saver, thread, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		return nil, erase(ctx, saver, claim)
	})
}

// Expire deletes the threads that were last updated before a moment, except
// those that are busy or are due later, and returns how many it deleted.
func Expire(ctx context.Context, saver checkpoint.Saver, before time.Time) (deleted int, err error) {
	if inbox, ok := saver.(checkpoint.Inbox); ok {
		if err := inbox.Sweep(ctx, before); err != nil {
			return 0, err
		}
	}
	query := checkpoint.Query{UpdatedBefore: before, Limit: 256}
	for {
		threads, err := saver.List(ctx, query)
		if err != nil || len(threads) == 0 {
			return deleted, err
		}
		for _, listed := range threads {
			gone, err := expire(ctx, saver, listed, before)
			if gone {
				deleted++
			}
			if err != nil && !errors.Is(err, checkpoint.ErrBusy) {
				return deleted, err
			}
			query.After = listed.ID
		}
	}
}

// expire deletes a listed thread, unless it is due later or a run has come since the listing.
func expire(ctx context.Context, saver checkpoint.Saver, listed checkpoint.Thread, before time.Time) (gone bool, err error) {
	err = withClaim(ctx, saver, listed.ID, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		t := claim.Thread()
		unused := t.Last == listed.Last && t.Updated.Before(before)
		if !unused || !t.Due.Before(before) {
			return nil, nil
		}
		err := erase(ctx, saver, claim)
		gone = err == nil
		return nil, err
	})
	return gone, err
}

// erase deletes a claimed thread's rows, and what a server keeps of it in the
// same database: its runs and their events, which hold the same text.
func erase(ctx context.Context, saver checkpoint.Saver, claim checkpoint.Claim) error {
	served, err := condemn(ctx, saver, claim.Thread().ID)
	if err != nil {
		return err
	}
	return ledger.Purge(ctx, served, claim)
}

// condemn hides a thread from the server's clients, so that the server finishes
// deleting it after a crash. It returns the ledger that has the thread, or nil.
func condemn(ctx context.Context, saver checkpoint.Saver, id string) (ledger.Ledger, error) {
	served := ledger.For(saver, id)
	if served == nil {
		return nil, nil
	}
	err := served.Change(ctx, id, nil, func(t *ledger.Thread, _ ledger.Tx) error {
		if t.Active > 0 {
			return checkpoint.ErrBusy
		}
		t.Condemn(time.Now())
		return nil
	})
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, nil
	}
	return served, err
}
