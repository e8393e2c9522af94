package sqldb

import (
	"context"
	"database/sql"
	"errors"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
)

// Ledger returns the server's tables.
func (db *DB) Ledger() ledger.Ledger { return serverLedger{db: db, shared: db.shared} }

// Ledger serves [ledger.Behind].
func (c *claim) Ledger() ledger.Ledger { return c.claims.db.Ledger() }

type serverLedger struct {
	db     *DB
	shared *sharedReads // nil but on Postgres
}

func (l serverLedger) Inbox() checkpoint.Inbox { return l.db }

func (l serverLedger) HeldClaim(thread string) checkpoint.InboxClaim {
	cs := l.db.claims
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.held {
		if c.id == thread && c.active { // another that is listed may yet be refused
			return c
		}
	}
	return nil
}

// find is [selectOne] with the ledger's error for no row.
func find[T any](ctx context.Context, from reader, scan func(*sql.Rows) (T, error), query string, args ...any) (T, error) {
	one, err := selectOne(ctx, from, scan, query, args...)
	if errors.Is(err, sql.ErrNoRows) {
		err = ledger.ErrNotFound
	}
	return one, err
}
