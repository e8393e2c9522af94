package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
)

// The server lists threads in a ledger beside their checkpoints. The command
// line keeps that list true, so that the studio and it see the same threads.

// isServable reports whether the server's protocol can name a thread.
func isServable(id string) bool {
	canonical, isUUID := uid.Canonical(id)
	return isUUID && canonical == id
}

// ledgerFor returns nil if the server could not hold this thread.
func (db database) ledgerFor(id string) ledger.Ledger {
	served, ok := db.Saver.(server.Database)
	if !ok || !isServable(id) {
		return nil
	}
	return ledger.Of(served)
}

// listing returns a thread's entry, which is zero if it has none.
func (db database) listing(ctx context.Context, id string) (ledger.Thread, error) {
	l := db.ledgerFor(id)
	if l == nil {
		return ledger.Thread{}, nil
	}
	entry, err := l.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return ledger.Thread{}, nil
	}
	return entry, err
}

// statusAfter returns the status of a thread whose run ended with an error or none.
func statusAfter(outcome error) ledger.ThreadStatus {
	switch _, paused := errors.AsType[*gyre.Paused](outcome); {
	case paused, errors.Is(outcome, errInterrupted):
		return ledger.ThreadInterrupted
	case outcome != nil:
		return ledger.ThreadError
	}
	return ledger.ThreadIdle
}

// list notes which graph a thread belongs to, and how it stands.
func (db database) list(ctx context.Context, id, graph string, status ledger.ThreadStatus) error {
	l := db.ledgerFor(id)
	if l == nil {
		return nil
	}
	now := time.Now()
	return l.Change(ctx, id, &ledger.Thread{ID: id, Metadata: []byte("{}"), Status: status, Created: now, Updated: now, StateUpdated: now}, func(t *ledger.Thread, _ ledger.Tx) error {
		t.Graph, t.Status, t.Updated, t.StateUpdated = graph, status, now, now
		return nil
	})
}

// remove deletes a thread with all that the server keeps of it: its runs, and
// their events, which hold the same text.
func (db database) remove(ctx context.Context, id string) error {
	entry, err := db.listing(ctx, id)
	if err != nil {
		return err
	}
	if entry.ID == "" {
		if _, err := loadCheckpoint(ctx, db, id, ""); errors.Is(err, checkpoint.ErrNotFound) {
			return err
		}
		return threadlog.Delete(ctx, db.Saver, id)
	}
	if entry.Active > 0 {
		return fmt.Errorf("thread %q: %w", id, checkpoint.ErrBusy)
	}
	if err := threadlog.Delete(ctx, db.Saver, id); err != nil {
		return err
	}
	l := db.ledgerFor(id)
	err = l.Change(ctx, id, nil, func(t *ledger.Thread, _ ledger.Tx) error {
		if t.Active > 0 {
			return fmt.Errorf("thread %q: %w", id, checkpoint.ErrBusy)
		}
		t.Deleted, t.Expires = true, time.Now() // so that a server finishes the job after a crash
		return nil
	})
	if err != nil {
		return err
	}
	return l.PurgeThread(ctx, id)
}
