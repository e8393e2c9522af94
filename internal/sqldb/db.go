// Package sqldb is the one SQL implementation of Gyre's storage. Packages
// sqlite and postgres hand it connections, and it imports no driver.
//
// Statements are written once, in what the two dialects share, with $1, $2…
// for arguments; [DB.pick] chooses where they differ. Text from users is stored
// as bytes, since Postgres rejects NUL in text, and times as microseconds since
// 1970. Pass such arguments through [blob] and [micros]. What people, models
// and tools wrote goes in a [sealedColumn], which SQL never looks into.
//
// Read with [selectAll] and [selectOne], and write inside [DB.write]. All of
// them wait for a locked SQLite file and outlast a dropped connection, so the
// functions given to them may be called more than once.
//
// A thread is a row of gyre_threads. Its base, a multiple of 2^32, plus a row's
// number is the key in gyre_rows. A [claim] is a random token in the thread's row
// with a time at which it expires, and every write checks both. What each run
// does (claim, append, release) has a [shortcut] for each dialect. All else, and
// whatever the shortcut finds unusual, takes statements that both dialects share.
//
// The schema is in migrations/DIALECT/NUMBER_NAME.sql, in goose's format. Each
// change takes the next number in both folders. Names start with gyre_.
package sqldb

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

// DefaultClaimLifetime is how long a claim outlives its holder unless configured.
const DefaultClaimLifetime = 10 * time.Second

const minClaimLifetime = 100 * time.Millisecond

// maxGroup bounds how many writes share a commit, and so how long later ones wait for it.
const maxGroup = 256

var (
	errClosed = errors.New("the database is closed")
	// errNotStored is the outcome of a queued write until the real one is known.
	errNotStored = errors.New("a write that shared the commit panicked")
)

// Config holds what both dialects need to know.
type Config struct {
	ClaimLifetime time.Duration
	Encryption    Encryption
	// Connections is the size of a Postgres pool.
	Connections int
	// Call runs a query of one row on that pool, and scans it. Going round database/sql
	// saves about a tenth of the round trip, and lets arrays be scanned.
	Call func(ctx context.Context, query string, args []any, results ...any) error
	// Transient reports whether a driver's error may pass by itself.
	Transient func(error) bool
	// Full reports whether a driver's error is for lack of space.
	Full func(error) bool
}

// Check reports a setting that can't work, before anything is opened.
func (c Config) Check() error {
	if c.ClaimLifetime < minClaimLifetime {
		return fmt.Errorf("a claim lifetime of %v is too short: the least is %v", c.ClaimLifetime, minClaimLifetime)
	}
	return c.Encryption.check()
}

// DB is an open database whose schema is up to date.
type DB struct {
	postgres  bool
	backend   backend
	sealer    *sealer // nil unless the database is encrypted
	transient func(error) bool
	patience  time.Duration // how long transient errors are retried

	full    func(error) bool
	reserve *reserve                // on SQLite
	refused atomic.Pointer[refusal] // the latest
	checks  singleflight.Group      // of readiness

	claims       *claims
	shared       *sharedReads           // on Postgres
	vectorSchema atomic.Pointer[string] // where pgvector is, once that is known
	closed       atomic.Bool
	closeOnce    sync.Once
}

// A backend runs statements on one kind of database, trying once.
type backend interface {
	read(ctx context.Context, fn func(*tx) error) error
	write(ctx context.Context, mode writeMode, fn func(*tx) error) error
	// scrub removes from the files what was deleted.
	scrub(ctx context.Context) error
	close() error
}

// A writeMode says how a write differs from those of [DB.write].
type writeMode uint8

const (
	// bare statements need no transaction around them, and are safe to repeat.
	bare writeMode = 1 << iota
	// A repeatable transaction is run again if the reply to its commit is lost.
	repeatable
	// lazy statements may be undone by a power cut.
	lazy
	// shrinking statements delete data, whose space should go back to the system, and leave no copy of it.
	shrinking
	// growing statements add data, and are refused while the last space is kept for deleting.
	growing
	// urgent statements must not queue behind the application's own.
	urgent
)

// A finalError ended something that can't be tried again, such as a commit
// that may have taken effect.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Close ends background work and closes the connections. Claims that are still
// held are lost, and others can take them once their lifetime is over.
func (db *DB) Close() (err error) {
	db.closeOnce.Do(func() {
		db.closed.Store(true)
		db.claims.close()
		err = db.backend.close()
	})
	return err
}

// pick returns the text for the database's dialect.
func (db *DB) pick(sqlite, postgres string) string {
	if db.postgres {
		return postgres
	}
	return sqlite
}

// write runs fn in a transaction, which is on disk when write returns, or is
// rolled back if fn fails. On SQLite writers take turns, and those that wait
// share a commit, so fn must be quick and use nothing of db but its argument.
// On Postgres the isolation level is READ COMMITTED.
func (db *DB) write(ctx context.Context, fn func(*tx) error) error {
	return db.writeAs(ctx, 0, fn)
}

func (db *DB) writeAs(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	return db.retry(ctx, func() error { return db.writeOnce(ctx, mode, fn) })
}

func (db *DB) writeOnce(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	if mode&growing != 0 {
		if err := db.room(); err != nil {
			return err
		}
	}
	err := db.backend.write(ctx, mode, fn)
	db.noteSpace(mode, err)
	return err
}

// writeSteadily is writeAs for a write that would do harm if it took effect after its
// caller had been told otherwise. Ending ctx stops further tries, but not one that has begun.
func (db *DB) writeSteadily(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	steady := context.WithoutCancel(ctx)
	return db.retry(ctx, func() error { return db.writeOnce(steady, mode, fn) })
}

// read runs fn outside any transaction: each statement sees its own moment.
func (db *DB) read(ctx context.Context, fn func(*tx) error) error {
	return db.retry(ctx, func() error { return db.backend.read(ctx, fn) })
}

// retry calls try until its error is not transient, ctx ends or patience runs out.
func (db *DB) retry(ctx context.Context, try func() error) error {
	var deadline time.Time
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if db.closed.Load() {
			return errClosed
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		err := try()
		if err == nil || !db.transient(err) && !errors.Is(err, errLogInUse) {
			return err
		}
		if _, final := errors.AsType[finalError](err); final {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(db.patience)
		} else if time.Now().After(deadline) {
			return fmt.Errorf("gave up after %v: %w", db.patience, err)
		}
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}
