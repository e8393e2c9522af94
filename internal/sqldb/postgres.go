package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"time"
)

// postgresTimeout bounds one attempt at a read or write, so that a server
// that has gone silent can't hang a run.
const postgresTimeout = 30 * time.Second

// OpenPostgres sets up a Postgres database. Claims are renewed through the
// reserve, so that an exhausted pool can't make them lapse. The DB owns both.
func OpenPostgres(ctx context.Context, pool, reserve *sql.DB, config Config) (*DB, error) {
	limit := fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d`, min(config.ClaimLifetime.Milliseconds(), math.MaxInt32))
	db := &DB{
		postgres:  true,
		transient: config.Transient,
		full:      config.Full,
		patience:  config.ClaimLifetime, // a longer outage has ended every run anyway
	}
	db.backend = &postgresBackend{db: db, pool: pool, reserve: reserve, limit: limit}
	if err := db.retry(ctx, func() error { return db.setUp(ctx, pool, config.Encryption) }); err != nil {
		return nil, errors.Join(err, db.backend.close())
	}
	db.shared = newSharedReads(db)
	db.startClaims(config.ClaimLifetime)
	db.claims.shortcut = newPostgresShortcut(db, config)
	return db, nil
}

type postgresBackend struct {
	db            *DB
	pool, reserve *sql.DB
	// limit begins each transaction, so that a process which stalls inside one
	// keeps its locks for no longer than its claims.
	limit string
}

func (p *postgresBackend) read(ctx context.Context, fn func(*tx) error) error {
	return p.write(ctx, bare, fn)
}

func (p *postgresBackend) write(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	pool := p.pool
	if mode&urgent != 0 {
		pool = p.reserve
	}
	if mode&bare != 0 {
		return fn(&tx{ctx: ctx, conn: pool, db: p.db})
	}
	transaction, err := pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer transaction.Rollback() //nolint:errcheck // there is nothing to undo after a commit, and nothing to add to an error
	if _, err := transaction.ExecContext(ctx, p.limit); err != nil {
		return err
	}
	if err := fn(&tx{ctx: ctx, conn: transaction, db: p.db}); err != nil {
		return err
	}
	if err := transaction.Commit(); err != nil {
		if mode&repeatable != 0 {
			return err
		}
		return finalError{err}
	}
	return nil
}

// scrub leaves the files to the server's own vacuum.
func (p *postgresBackend) scrub(context.Context) error { return nil }

func (p *postgresBackend) close() error { return errors.Join(p.pool.Close(), p.reserve.Close()) }
