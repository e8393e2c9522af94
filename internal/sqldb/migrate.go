package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// lockSchema waits for other processes that are changing the schema. The
// number spells "gyre". The lock ends with the transaction, as poolers require.
const lockSchema = `SELECT pg_advisory_xact_lock(1736012389)`

// migrate brings the schema up to date in one transaction that excludes other
// processes, so a set-up that fails, is killed or is refused changes nothing.
func (db *DB) migrate(ctx context.Context, pool *sql.DB) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, db.pick(`BEGIN IMMEDIATE`, `BEGIN ISOLATION LEVEL READ COMMITTED; `+lockSchema)); err != nil {
		return err
	}
	err = conn.Raw(func(raw any) error {
		inside := sql.OpenDB(borrowed{raw.(driverConn)})
		defer inside.Close()
		return db.applyMigrations(ctx, inside)
	})
	if err == nil {
		_, err = conn.ExecContext(ctx, `COMMIT`)
	}
	if err != nil {
		_, _ = conn.ExecContext(ctx, `ROLLBACK`) // failing that, closing the connection does it
	}
	return err
}

func (db *DB) applyMigrations(ctx context.Context, inside *sql.DB) error {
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
		return fmt.Errorf("the database was set up by a newer version of Gyre: its schema is version %d, and this program knows up to %d", found, known)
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
type borrowed struct{ driverConn }

func (b borrowed) Connect(context.Context) (driver.Conn, error) { return b, nil }
func (borrowed) Driver() driver.Driver                          { return nil }
func (borrowed) Close() error                                   { return nil }
