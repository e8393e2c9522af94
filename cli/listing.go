package cli

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// The server lists threads in a ledger beside their checkpoints. The command
// line keeps that list true, so that the studio and it see the same threads.

// listing returns a thread's entry, which is zero if it has none.
func (db database) listing(ctx context.Context, id string) (ledger.Thread, error) {
	l := ledger.For(db.Saver, id)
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
	l := ledger.For(db.Saver, id)
	if l == nil {
		return nil
	}
	now := time.Now()
	fresh := &ledger.Thread{ID: id, Metadata: []byte("{}"), Status: status, Created: now, Updated: now, StateUpdated: now}
	return l.Change(ctx, id, fresh, func(t *ledger.Thread, _ ledger.Tx) error {
		t.Graph = graph
		t.Status = status
		t.Updated = now
		t.StateUpdated = now
		if !t.Asked.IsZero() { // a server then sees whether its question still waits
			t.Due = now
			t.Next = t.WorkAt(graph, now)
		}
		return nil
	})
}

// remove deletes a thread that must exist, if only in the server's list.
func (db database) remove(ctx context.Context, id string) error {
	entry, err := db.listing(ctx, id)
	if err != nil {
		return err
	}
	if entry.ID == "" {
		if _, err := loadCheckpoint(ctx, db, id, ""); errors.Is(err, checkpoint.ErrNotFound) {
			return err
		}
	}
	return threadlog.Delete(ctx, db.Saver, id)
}
