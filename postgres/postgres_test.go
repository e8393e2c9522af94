package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/checkpoint/checkpointtest"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/store/storetest"
)

func mustOpen(t testing.TB, url string, options ...Option) *DB {
	t.Helper()
	db, err := Open(t.Context(), url, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func TestSaver(t *testing.T) { checkpointtest.Run(t, mustOpen(t, testenv.Postgres(t))) }

func TestSaverThroughPgBouncer(t *testing.T) {
	checkpointtest.Run(t, mustOpen(t, testenv.PgBouncer(t)))
}

func TestCallersPoolInAnyQueryMode(t *testing.T) {
	t.Parallel()
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
		t.Run(mode.String(), func(t *testing.T) {
			config, err := pgxpool.ParseConfig(testenv.Postgres(t))
			must(t, err)
			config.ConnConfig.DefaultQueryExecMode = mode
			pool, err := pgxpool.NewWithConfig(t.Context(), config)
			must(t, err)
			t.Cleanup(pool.Close)
			db := mustOpenPool(t, pool, Key(make([]byte, 32))) // which tests encryption too
			checkpointtest.Run(t, db)
			storetest.Run(t, db.Store)
		})
	}
}

func TestStore(t *testing.T) { storetest.Run(t, mustOpen(t, testenv.Postgres(t)).Store) }

func TestStoreThroughPgBouncer(t *testing.T) {
	storetest.Run(t, mustOpen(t, testenv.PgBouncer(t)).Store)
}

func TestFreeThreadIsNotBusyWhileALateRenewalLocksIt(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), testenv.Postgres(t)
	db := mustOpen(t, url)
	claim, err := db.Claim(ctx, "t")
	must(t, err)
	must(t, claim.Append(ctx, []checkpoint.Row{{Seq: 1, Data: []byte("row")}}))
	must(t, claim.Release(ctx, nil))

	renewer, err := pgx.Connect(ctx, url)
	must(t, err)
	_, err = renewer.Exec(ctx, `BEGIN; SELECT FROM gyre_threads FOR NO KEY UPDATE`)
	must(t, err)
	time.AfterFunc(50*time.Millisecond, func() { _ = renewer.Close(context.Background()) })
	claim, err = db.Claim(ctx, "t")
	must(t, err)
	must(t, claim.Release(ctx, nil))
}
