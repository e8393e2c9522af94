package sqldb

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"
)

const (
	// readyTimeout is how long a write may take on a database that counts as ready.
	readyTimeout = 2 * time.Second
	// fullFor is how long a database counts as full after it refused a write for
	// that reason, unless something is deleted. A small write may well still fit.
	fullFor = 5 * time.Second
)

// A refusal is a write that failed for lack of space.
type refusal struct {
	err error
	at  time.Time
}

// noteSpace remembers what the outcome of a write says about the free space.
func (db *DB) noteSpace(mode writeMode, err error) {
	switch {
	case err != nil && db.full(err):
		db.refused.Store(&refusal{err: err, at: time.Now()})
	case err == nil && mode&shrinking != 0:
		db.refused.Store(nil)
	}
}

// Ready implements [ledger.Ledger]. Calls that overlap share one check.
func (l serverLedger) Ready(ctx context.Context) error {
	check := l.db.checks.DoChan("", func() (any, error) { return nil, l.db.checkWriting() })
	select {
	case result := <-check:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) checkWriting() error {
	if last := db.refused.Load(); last != nil && time.Since(last.at) < fullFor {
		return last.err
	}
	if db.reserve != nil {
		if err := db.reserve.recheck(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	err := db.writeAs(ctx, bare|lazy, func(t *tx) error { return t.putSetting("probe", blob(rand.Text())) })
	if err != nil {
		return fmt.Errorf("a test write failed: %w", err)
	}
	return nil
}

// Scrub implements [ledger.Ledger].
func (l serverLedger) Scrub(ctx context.Context) error {
	return l.db.retry(ctx, func() error { return l.db.backend.scrub(ctx) })
}

// room returns an error while space is too short to add data. Writes that delete don't ask.
func (db *DB) room() error {
	if db.reserve == nil {
		return nil
	}
	return db.reserve.room()
}

func (t *tx) putSetting(name string, value []byte) error {
	_, err := t.exec(`INSERT INTO gyre_settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, name, value)
	return err
}
