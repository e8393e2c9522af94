package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"
)

// A sqliteShortcut takes one statement for a claim, a row or a release. The writer groups the commits.
type sqliteShortcut struct {
	db                     *DB
	claim, append, release string
}

func newSQLiteShortcut(db *DB) *sqliteShortcut {
	s := db.claims.sql
	return &sqliteShortcut{
		db: db,
		claim: `INSERT INTO gyre_threads (base, holder, id, epoch, created, updated, expires)
			VALUES ($1, $2, $3, $4, $5, $5, ` + s.expiry + `)
			ON CONFLICT (id) DO UPDATE SET holder = $2, expires = excluded.expires WHERE expires = 0
			ON CONFLICT DO NOTHING
			RETURNING ` + s.found,
		append:  `INSERT INTO gyre_rows (key, data) SELECT base + $3, $4 FROM gyre_threads` + s.held + ` AND waiting <= $5`,
		release: releaseThread + s.held + ` AND waiting <= $6`,
	}
}

func (s *sqliteShortcut) take(ctx context.Context, c *claim) (bool, error) {
	// A power cut that undoes a claim on a file also ends its holder.
	err := s.db.writeAs(ctx, bare|lazy, func(t *tx) error {
		return t.one(c.scan, s.claim, c.claims.nextBase(), c.token, blob(c.id), rand.Int64(), time.Now().UnixMicro())
	})
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// errUnusual rolls back a write that the shortcut can't do.
var errUnusual = errors.New("the shortcut does not apply")

func (s *sqliteShortcut) write(ctx context.Context, w *write) error {
	c := w.claim
	err := s.db.writeAs(ctx, sqliteMode(w), func(t *tx) error {
		for _, row := range w.rows {
			if err := t.execOr(errUnusual, s.append, c.base, c.token, row.Seq, c.stored(row), c.news.Known()); err != nil {
				return err
			}
		}
		if !w.release {
			return nil
		}
		status, due := summaryArgs(w.summary)
		return t.execOr(errUnusual, s.release, c.base, c.token, status, due, time.Now().UnixMicro(), c.news.Read())
	})
	if errors.Is(err, errUnusual) {
		return nil
	}
	w.appended = err == nil
	w.released = err == nil && w.release
	return err
}

func sqliteMode(w *write) writeMode {
	switch {
	case len(w.rows) == 1 && !w.release:
		return growing | bare
	case len(w.rows) > 0:
		return growing
	}
	// A release that a power cut undoes is a claim that ends by itself. Only a
	// new summary must last, since deadlines are found by it.
	stored := w.claim.thread.Summary
	if w.summary == nil || w.summary.Status == stored.Status && w.summary.Due.Equal(stored.Due) {
		return bare | lazy
	}
	return bare
}
