package wide

import (
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
)

// emptyPostgres opens a database of the benchmark's own. The function that it
// returns does at once what autovacuum would do soon after a large fill.
func emptyPostgres(b *testing.B) (db *postgres.DB, settle func()) {
	admin := os.Getenv("GYRE_TEST_POSTGRES")
	if admin == "" {
		b.Skip(`set GYRE_TEST_POSTGRES, as eval "$(.ci/services start)" does`)
	}
	exec := func(address, statement string) {
		conn := must(pgx.Connect(ctx, address))
		must(conn.Exec(ctx, statement))
		check(conn.Close(ctx))
	}
	name, address := "gyre_bench_"+strings.ToLower(rand.Text()), must(url.Parse(admin))
	address.Path = "/" + name
	exec(admin, "CREATE DATABASE "+name)
	b.Cleanup(func() { exec(admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	db = must(postgres.Open(ctx, address.String()))
	b.Cleanup(func() { check(db.Close()) })
	return db, func() { exec(address.String(), "VACUUM ANALYZE") }
}

// An opener returns an empty database, and a function to call once it is filled.
type opener func(*testing.B) (db server.Database, settle func())

// onDatabases runs a benchmark on SQLite and on Postgres, with their defaults.
func onDatabases(b *testing.B, run func(*testing.B, opener)) {
	b.Run("sqlite", func(b *testing.B) {
		run(b, func(b *testing.B) (server.Database, func()) { return openSQLite(b), func() {} })
	})
	b.Run("postgres", func(b *testing.B) {
		run(b, func(b *testing.B) (server.Database, func()) { return emptyPostgres(b) })
	})
}

// spread calls do for each number below n, on so many goroutines.
func spread(n, goroutines int, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	group.Wait()
}

// measure times op as a sub-benchmark.
func measure(b *testing.B, name string, op func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			op(b)
		}
	})
}
