// Package postgres keeps threads and long-term memory in PostgreSQL.
//
// Any number of processes can share a database, directly or through PgBouncer
// in transaction mode. The tables go in the first schema of the search path.
package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/sqldb"
	"github.com/gyregraph/gyre/store"
)

// DB is an open database. It is a [checkpoint.Saver], a [checkpoint.Inbox] and a
// server.Database, and safe for concurrent use.
type DB struct {
	saver
	keeper
	db    *sqldb.DB
	pools []*pgxpool.Pool // those that the DB made, and must close
}

// These names keep the embedded fields out of the API.
type (
	saver  = checkpoint.Inbox
	keeper = ledger.Keeper
)

// An Option changes how a database is opened.
type Option func(*settings)

type settings sqldb.Config

// ClaimLifetime sets how long a thread stays busy after the process that ran
// it has died, stalled or lost the database. The default is 10 seconds. It does
// not limit how long a node may take.
func ClaimLifetime(d time.Duration) Option {
	return func(c *settings) { c.ClaimLifetime = d }
}

// Key encrypts all that people, models and tools write, with a key of 32 random
// bytes. A database that already has data must first be put under it with [Reencrypt].
// Opening fails with [checkpoint.ErrKey], and changes nothing, if the key does not fit.
func Key(key []byte) Option {
	// An empty key must be refused, and not be taken for none.
	return func(s *settings) { s.Encryption.Key = append([]byte{}, key...) }
}

// Reencrypt has opening put the database under the [Key], if it is under oldKey or is
// not encrypted. No other program may be using it. Progress, unless nil, is told how many
// values are done. If that is cut short, the database is as it was or is wholly under the
// new key, and opening it like this again finishes the job.
func Reencrypt(oldKey []byte, progress func(done, total int64)) Option {
	return func(s *settings) {
		s.Encryption.Convert = true
		s.Encryption.OldKey = oldKey
		s.Encryption.Progress = progress
	}
}

// Open connects to the database at a URL, such as
// postgres://user:password@host/name?pool_max_conns=20, and sets up its tables.
// It takes whatever [pgxpool.ParseConfig] does. The context is for opening only.
func Open(ctx context.Context, url string, options ...Option) (*DB, error) {
	config, err := parse(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	db, err := OpenPool(ctx, pool, options...)
	if err != nil {
		pool.Close()
		return nil, err
	}
	db.pools = append(db.pools, pool)
	return db, nil
}

// OpenPool is like [Open] on a pool that stays the caller's to close. One more
// connection with the pool's settings is made, to renew claims. Behind a pooler,
// set the pool's query mode to pgx.QueryExecModeCacheDescribe.
func OpenPool(ctx context.Context, pool *pgxpool.Pool, options ...Option) (*DB, error) {
	config := sqldb.Config{ClaimLifetime: sqldb.DefaultClaimLifetime}
	for _, option := range options {
		option((*settings)(&config))
	}
	db, err := open(ctx, pool, config)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return db, nil
}

func open(ctx context.Context, pool *pgxpool.Pool, config sqldb.Config) (*DB, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	// A wrong address is reported at once, where a later outage is waited out.
	if err := pool.Ping(ctx); err != nil {
		return nil, err
	}
	single := pool.Config()
	single.MaxConns = 1
	single.MinConns = 0
	single.MinIdleConns = 0
	reserve, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), single)
	if err != nil {
		return nil, err
	}
	config.Transient = retryOn(pool, reserve)
	config.Full = isFull
	config.Call = func(ctx context.Context, query string, args []any, results ...any) error {
		return pool.QueryRow(ctx, query, args...).Scan(results...)
	}
	config.Connections = int(pool.Stat().MaxConns())
	db, err := sqldb.OpenPostgres(ctx, stdlib.OpenDBFromPool(pool), stdlib.OpenDBFromPool(reserve), config)
	if err != nil {
		reserve.Close()
		return nil, err
	}
	return &DB{saver: db, keeper: ledger.Keep(db.Ledger()), db: db, pools: []*pgxpool.Pool{reserve}}, nil
}

// Store returns the database's long-term memory.
func (db *DB) Store(options ...store.Option) *store.Store {
	return store.New(db.db.Memory(), options...)
}

// Config returns a copy of the settings that the DB connects with.
func (db *DB) Config() *pgxpool.Config { return db.pools[0].Config() }

// Close closes the connections that the DB made. Runs that are still using it fail.
func (db *DB) Close() error {
	err := db.db.Close()
	for _, pool := range db.pools {
		pool.Close()
	}
	return err
}
