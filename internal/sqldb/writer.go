package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
)

// A writer owns the one connection that writes to a SQLite file. Jobs that
// arrive while it is busy are committed together, and so share one fsync.
// It has no goroutine: the first job of each group runs the group.
type writer struct {
	mu    sync.Mutex
	busy  bool
	queue []*job

	// The rest belongs to whoever runs a group.
	conn       *sql.Conn
	statements *prepared
	tx         tx
	fullSync   bool // whether jobs that aren't lazy wait for the disk
	syncing    bool // whether the connection is set to do so
}

type job struct {
	mode writeMode
	fn   func(*tx) error
	err  error
	turn chan []*job // gets the group that this job must run, or is closed once it was run
}

// maxGroup bounds how long other processes and later jobs wait for one commit.
const maxGroup = 256

func newWriter(conn *sql.Conn, fullSync bool) *writer {
	statements := &prepared{on: conn}
	// Interrupting one job's statement would roll back its whole group.
	return &writer{conn: conn, statements: statements, tx: tx{context.Background(), statements}, fullSync: fullSync}
}

func (w *writer) do(mode writeMode, fn func(*tx) error) error {
	own := &job{mode: mode, fn: fn}
	group := []*job{own}
	w.mu.Lock()
	if w.busy {
		own.turn = make(chan []*job, 1)
		w.queue = append(w.queue, own)
		w.mu.Unlock()
		if group = <-own.turn; group == nil {
			return own.err
		}
	} else {
		w.busy = true
		w.mu.Unlock()
	}

	w.settle(group)
	for _, j := range group[1:] {
		close(j.turn)
	}
	w.handOver()
	return own.err
}

// settle gives each job its outcome.
func (w *writer) settle(group []*job) {
	started, err := w.commit(group)
	for _, j := range group {
		if err != nil && started && len(group) > 1 {
			// One large job may have filled the disk, which is no reason to fail the others.
			_, j.err = w.commit([]*job{j})
		} else if err != nil {
			j.err = err
		}
	}
}

func (w *writer) handOver() {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := min(len(w.queue), maxGroup)
	if w.busy = n > 0; w.busy {
		group := slices.Clone(w.queue[:n])
		w.queue = slices.Delete(w.queue, 0, n)
		group[0].turn <- group
	}
}

// commit runs the jobs, each of which keeps its own error. It returns an error
// that befell them all, and whether that was after it got the file's lock.
func (w *writer) commit(group []*job) (started bool, err error) {
	mustSync := w.fullSync && slices.ContainsFunc(group, func(j *job) bool { return j.mode&lazy == 0 })
	if err := w.setSyncing(mustSync); err != nil {
		return false, err
	}
	if len(group) == 1 && group[0].mode&bare != 0 {
		return true, w.run(group[0])
	}
	if _, err := w.tx.exec(`BEGIN IMMEDIATE`); err != nil {
		return false, err
	}
	if err = w.runAll(group); err == nil {
		_, err = w.tx.exec(`COMMIT`)
	}
	if err != nil {
		_, _ = w.tx.exec(`ROLLBACK`) // it fails if SQLite has rolled back by itself
	}
	return true, err
}

func (w *writer) runAll(group []*job) error {
	if len(group) == 1 {
		return w.run(group[0])
	}
	for _, j := range group {
		if _, err := w.tx.exec(`SAVEPOINT job`); err != nil {
			return err
		}
		if j.err = w.run(j); j.err != nil {
			if _, err := w.tx.exec(`ROLLBACK TO job`); err != nil {
				return j.err // such as a full disk, which ends the transaction
			}
		}
		if _, err := w.tx.exec(`RELEASE job`); err != nil {
			return err
		}
	}
	return nil
}

// run keeps a panic, which may be on another caller's goroutine, from stopping every later write.
func (w *writer) run(j *job) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", value, debug.Stack())
		}
	}()
	return j.fn(&w.tx)
}

func (w *writer) setSyncing(on bool) error {
	if on == w.syncing {
		return nil
	}
	pragma := `PRAGMA synchronous = NORMAL`
	if on {
		pragma = `PRAGMA synchronous = FULL`
	}
	// A pragma acts when it is compiled, so it is not kept prepared.
	if _, err := w.conn.ExecContext(w.tx.ctx, pragma); err != nil {
		return err
	}
	w.syncing = on
	return nil
}

// close waits for the group in progress. Later jobs fail.
func (w *writer) close() error {
	for {
		w.mu.Lock()
		if !w.busy {
			defer w.mu.Unlock()
			return errors.Join(w.statements.close(), w.conn.Close())
		}
		w.mu.Unlock()
		_ = w.do(bare|lazy, func(*tx) error { return nil }) // only waits its turn
	}
}
