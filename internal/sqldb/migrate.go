package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// lockSchema waits for other processes that are changing the schema. The
// number spells "gyre". The lock ends with the transaction, as poolers require.
const lockSchema = `SELECT pg_advisory_xact_lock(1736012389)`

// setUp brings the schema up to date and checks the key, in one transaction that excludes
// other processes. So a set-up that fails, is killed or is refused changes nothing.
func (db *DB) setUp(ctx context.Context, pool *sql.DB, encryption Encryption) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	err = db.setUpOn(ctx, conn, encryption)
	if err != nil {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), `ROLLBACK`) // failing that, closing the connection does it
	}
	_ = conn.Close() // it only goes back to the pool
	if err != nil || !encryption.Convert {
		return err
	}
	return db.vacuum(ctx, pool)
}

func (db *DB) setUpOn(ctx context.Context, conn *sql.Conn, encryption Encryption) error {
	t := &tx{ctx: ctx, conn: conn, db: db}
	if _, err := t.exec(db.pick(`BEGIN IMMEDIATE`, `BEGIN ISOLATION LEVEL READ COMMITTED; `+lockSchema)); err != nil {
		return err
	}
	err := conn.Raw(func(raw any) error {
		lent := &borrowed{driverConn: raw.(driverConn)}
		inside := sql.OpenDB(lent)
		defer inside.Close()
		defer lent.reportProgress()()
		return db.migrate(ctx, inside)
	})
	if err != nil {
		return err
	}
	if err := db.unlock(t, encryption); err != nil {
		return err
	}
	_, err = t.exec(`COMMIT`)
	return err
}

func (db *DB) migrate(ctx context.Context, inside *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations/"+db.pick("sqlite", "postgres"))
	if err != nil {
		return err
	}
	dialect := goose.DialectSQLite3
	if db.postgres {
		dialect = goose.DialectPostgres
	}
	provider, err := goose.NewProvider(dialect, inside, files,
		goose.WithTableName("gyre_migrations"),
		goose.WithDisableGlobalRegistry(true), // that is for the application's own migrations
		goose.WithIsolateDDL(true),            // begin no transactions inside ours
	)
	if err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if found > known {
		return fmt.Errorf("the database was set up by a newer version of Gyre: its schema is version %d, and this program knows up to %d",
			found, known)
	}
	_, err = provider.Up(ctx)
	return err
}

type driverConn interface {
	driver.Conn
	driver.ExecerContext
	driver.QueryerContext
}

// borrowed dresses a connection that is inside a transaction as the pool that goose asks for.
type borrowed struct {
	driverConn

	mu        sync.Mutex
	step      int    // how many statements have begun
	statement string // the latest
}

func (b *borrowed) Connect(context.Context) (driver.Conn, error) { return b, nil }
func (*borrowed) Driver() driver.Driver                          { return nil }
func (*borrowed) Close() error                                   { return nil }

func (b *borrowed) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	b.mu.Lock()
	b.step++
	b.statement = statement
	b.mu.Unlock()
	return b.driverConn.ExecContext(ctx, statement, args)
}

// reportProgress logs, every two seconds, how far a long upgrade has come.
func (b *borrowed) reportProgress() (stop func()) {
	started := time.Now()
	ticker := time.NewTicker(2 * time.Second)
	done := make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
			}
			b.mu.Lock()
			doing, _, _ := strings.Cut(b.statement, "\n")
			step := b.step
			b.mu.Unlock()
			slog.Info("upgrading Gyre's tables; stopping now would leave them as they were",
				"elapsed", time.Since(started).Round(time.Second), "step", step, "doing", doing)
		}
	}()
	return func() { close(done) }
}
