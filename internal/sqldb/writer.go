package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/groupcommit"
)

// A writer owns the one connection that writes to a SQLite file. Jobs that
// arrive while it is busy are committed together, and so share one fsync.
type writer struct {
	queue    groupcommit.Queue[*job]
	fullSync bool // whether jobs that aren't lazy wait for the disk

	mu         sync.Mutex // guards the connection, and the fields below
	conn       *sql.Conn
	statements *prepared
	tx         tx
	syncing    bool // whether the connection is set to wait for the disk
}

// A job is one call of [DB.write].
type job struct {
	mode writeMode
	fn   func(*tx) error
	err  error
}

func newWriter(db *DB, conn *sql.Conn, fullSync bool) *writer {
	w := &writer{conn: conn, statements: &prepared{on: conn}, fullSync: fullSync}
	// Interrupting one job's statement would roll back its whole group.
	w.tx = tx{ctx: context.Background(), conn: w.statements, db: db}
	w.queue.Store = w.store
	w.queue.MaxItems = maxGroup
	return w
}

func (w *writer) do(mode writeMode, fn func(*tx) error) error {
	j := &job{mode: mode, fn: fn, err: errNotStored}
	w.queue.Do(j)
	return j.err
}

// alone runs fn between two groups, outside any transaction.
func (w *writer) alone(fn func(*tx) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fn(&tx{ctx: w.tx.ctx, conn: w.conn, db: w.tx.db})
}

// store runs a group of jobs, and gives each its outcome.
func (w *writer) store(group []*job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(group) == 1 {
		group[0].err = w.commitAlone(group[0])
		return
	}
	if err := w.begin(group...); err != nil {
		for _, j := range group {
			j.err = err
		}
		return
	}
	if err := w.end(w.runAll(group)); err != nil {
		// One large job may have filled the disk, which is no reason to fail the others.
		for _, j := range group {
			j.err = w.commitAlone(j)
		}
	}
}

func (w *writer) commitAlone(j *job) error {
	if j.mode&bare != 0 {
		if err := w.setSyncing(j); err != nil {
			return err
		}
		return w.run(j)
	}
	if err := w.begin(j); err != nil {
		return err
	}
	return w.end(w.run(j))
}

// begin starts the transaction for some jobs, and takes the file's lock.
func (w *writer) begin(jobs ...*job) error {
	if err := w.setSyncing(jobs...); err != nil {
		return err
	}
	_, err := w.tx.exec(`BEGIN IMMEDIATE`)
	return err
}

// end commits the transaction, unless its work ended with an error.
func (w *writer) end(err error) error {
	if err == nil {
		_, err = w.tx.exec(`COMMIT`)
	}
	if err != nil {
		_, _ = w.tx.exec(`ROLLBACK`) // it fails if SQLite has rolled back by itself
	}
	return err
}

// runAll runs each job under a savepoint, so that it fails alone. It returns an
// error that ended the whole transaction.
func (w *writer) runAll(group []*job) error {
	for _, j := range group {
		if _, err := w.tx.exec(`SAVEPOINT job`); err != nil {
			return err
		}
		j.err = w.run(j)
		if j.err != nil {
			if _, err := w.tx.exec(`ROLLBACK TO job`); err != nil {
				return j.err // such as a full disk
			}
		}
		if _, err := w.tx.exec(`RELEASE job`); err != nil {
			return err
		}
	}
	return nil
}

// run turns a panic into the job's own error, since it may be on another caller's goroutine.
func (w *writer) run(j *job) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", value, debug.Stack())
		}
	}()
	return j.fn(&w.tx)
}

// setSyncing makes the next commit wait for the disk if any of its jobs needs that.
func (w *writer) setSyncing(jobs ...*job) error {
	durable := func(j *job) bool { return j.mode&lazy == 0 }
	wanted := w.fullSync && slices.ContainsFunc(jobs, durable)
	if wanted == w.syncing {
		return nil
	}
	pragma := `PRAGMA synchronous = NORMAL`
	if wanted {
		pragma = `PRAGMA synchronous = FULL`
	}
	// A pragma acts when it is compiled, so it is not kept prepared.
	if _, err := w.conn.ExecContext(w.tx.ctx, pragma); err != nil {
		return err
	}
	w.syncing = wanted
	return nil
}

// close waits for the jobs that came before it. Later ones fail.
func (w *writer) close() error {
	_ = w.do(bare|lazy, func(*tx) error { return nil }) // it only waits its turn
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.statements.close(), w.conn.Close())
}
