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
		return nil, erase(ctx, claim, func(t *ledger.Thread, _ ledger.Tx) (bool, error) { return t.Active > 0, nil })
	})
}

// Expire deletes the threads that were last updated before a moment, except
// those that are still in use, and returns how many it deleted.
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

// expire deletes a listed thread, unless it is in use or a run has come since the listing.
func expire(ctx context.Context, saver checkpoint.Saver, listed checkpoint.Thread, before time.Time) (gone bool, err error) {
	if waiting, err := isWaiting(ctx, saver, listed, before); waiting || err != nil {
		return false, err
	}
	err = withClaim(ctx, saver, listed.ID, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		t := claim.Thread()
		if t.Last != listed.Last || !t.Updated.Before(before) {
			return nil, nil
		}
		err := erase(ctx, claim, (*ledger.Thread).InUse)
		gone = err == nil
		return nil, err
	})
	return gone, err
}

// isWaiting reports whether a thread waits for an answer, a signal or a go-ahead,
// or for a time that is not before a moment.
func isWaiting(ctx context.Context, saver checkpoint.Saver, t checkpoint.Thread, moment time.Time) (bool, error) {
	switch {
	case !t.Due.Before(moment), t.Status == checkpoint.Paused && t.Due.IsZero():
		return true, nil
	case t.Status == checkpoint.Idle:
		return false, nil
	}
	// A question may wait beside a task that failed, or beside a sleep that is over.
	head, err := Load(ctx, saver, t.ID, "")
	if errors.Is(err, checkpoint.ErrDamaged) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	for _, q := range head.Pending() {
		if q.Deadline.IsZero() || !q.Deadline.Before(moment) {
			return true, nil
		}
	}
	return false, nil
}

// A useTest reports whether a server still needs its locked thread.
type useTest func(*ledger.Thread, ledger.Tx) (bool, error)

// erase deletes a claimed thread's rows, and what a server keeps of it in the
// same database: its runs and their events, which hold the same text.
// It returns [checkpoint.ErrBusy] if the thread is in use there.
func erase(ctx context.Context, claim checkpoint.Claim, inUse useTest) error {
	id := claim.Thread().ID
	served := ledger.Behind(claim)
	if served == nil {
		return ledger.Purge(ctx, nil, claim)
	}
	// Hiding it first lets the server finish deleting it after a crash.
	err := served.Change(ctx, id, nil, func(t *ledger.Thread, tx ledger.Tx) error {
		used, err := inUse(t, tx)
		if err != nil {
			return err
		}
		if used {
			return checkpoint.ErrBusy
		}
		t.Condemn(time.Now())
		return nil
	})
	if err != nil && !errors.Is(err, ledger.ErrNotFound) {
		return err
	}
	return ledger.Purge(ctx, served, claim)
}
