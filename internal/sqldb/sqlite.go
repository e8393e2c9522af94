package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"time"
)

// sqlitePatience is how long to wait for another process to unlock the file.
const sqlitePatience = 30 * time.Second

// newFilePragmas only take effect before the first table exists. A commit
// writes whole pages and a step is small, so small pages are much faster.
// Auto-vacuum gives the space of deleted rows back to the file system.
const newFilePragmas = `PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL`

const writerPragmas = `PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 8388608; PRAGMA synchronous = NORMAL`

// OpenSQLite sets up the SQLite database at path, whose pool the DB then owns. With
// fullSync, commits wait for the disk.
func OpenSQLite(pool *sql.DB, path string, fullSync bool, config Config) (*DB, error) {
	ctx := context.Background()
	connections := 1 + max(4, runtime.GOMAXPROCS(0)) // the writer and the readers
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	db := &DB{transient: config.Transient, patience: sqlitePatience, full: config.Full, reserve: &reserve{path: path + "-reserve"}}
	var conn *sql.Conn
	setUp := func() (err error) {
		conn, err = db.setUpSQLite(ctx, pool, config.Encryption)
		return err
	}
	err := db.retry(ctx, setUp)
	if err != nil && db.full(err) {
		db.reserve.giveUp() // even opening takes space
		err = db.retry(ctx, setUp)
	}
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	readers := &prepared{on: pool}
	writer := newWriter(db, conn, fullSync)
	tidier := &tidier{readers: readers, writer: writer}
	db.backend = &sqliteBackend{
		db:      db,
		pool:    pool,
		readers: readers,
		writer:  writer,
		tidier:  tidier,
	}
	_ = db.room() // this makes the reserve if it is time to
	tidier.resume(ctx)
	db.startClaims(config.ClaimLifetime)
	db.claims.shortcut = newSQLiteShortcut(db)
	return db, nil
}

// setUpSQLite returns the connection to write on.
func (db *DB) setUpSQLite(ctx context.Context, pool *sql.DB, encryption Encryption) (*sql.Conn, error) {
	var pages int
	if err := pool.QueryRowContext(ctx, `PRAGMA page_count`).Scan(&pages); err != nil {
		return nil, err
	}
	if pages == 0 {
		if _, err := pool.ExecContext(ctx, newFilePragmas); err != nil {
			return nil, err
		}
	}
	if err := db.setUp(ctx, pool, encryption); err != nil {
		return nil, err
	}
	// A file that another program made changes its mode only once it is accepted.
	var mode string
	if err := pool.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&mode); err != nil {
		return nil, err
	}
	if mode != "wal" {
		return nil, fmt.Errorf("the file can't have a write-ahead log: its journal mode stays %q", mode)
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, writerPragmas); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

type sqliteBackend struct {
	db      *DB
	pool    *sql.DB
	readers *prepared
	writer  *writer
	tidier  *tidier
}

func (s *sqliteBackend) read(ctx context.Context, fn func(*tx) error) error {
	return fn(&tx{ctx: ctx, conn: s.readers, db: s.db})
}

func (s *sqliteBackend) write(_ context.Context, mode writeMode, fn func(*tx) error) error {
	if mode&shrinking != 0 {
		mode &^= bare // the delete and its mark must commit together
		fn = marking(fn)
	}
	err := s.writer.do(mode, fn)
	if err != nil && s.db.full(err) {
		s.db.reserve.giveUp()
		_ = s.tidier.emptyLog() // it may make room
		if mode&growing == 0 || s.db.reserve.room() == nil {
			err = s.writer.do(mode, fn)
		}
	}
	if err == nil && mode&shrinking != 0 {
		s.tidier.deleted(s.db.reserve.room() != nil)
	}
	return err
}

func (s *sqliteBackend) scrub(ctx context.Context) error {
	s.tidier.deleted(false)
	return s.tidier.scrub(ctx)
}

func (s *sqliteBackend) close() error {
	s.tidier.close()
	return errors.Join(s.writer.close(), s.pool.Close())
}
