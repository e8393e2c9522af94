package testenv

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Postgres returns the URL of a new, empty database on the server named by
// GYRE_TEST_POSTGRES. The database is dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "GYRE_TEST_POSTGRES")
}

// PgBouncer is like [Postgres], but the URL leads through the pooler named by
// GYRE_TEST_PGBOUNCER, which serves that server's databases in transaction mode.
func PgBouncer(t testing.TB) string {
	t.Helper()
	return newDatabase(t, "GYRE_TEST_PGBOUNCER")
}

func newDatabase(t testing.TB, variable string) string {
	t.Helper()
	address, server := serverURL(t, variable), serverURL(t, "GYRE_TEST_POSTGRES")
	admin := func(statement string) {
		ctx := context.Background() // the test's own is cancelled before clean-up
		conn, err := pgx.Connect(ctx, server.String())
		if err != nil {
			t.Fatalf("GYRE_TEST_POSTGRES: %v", err)
		}
		defer conn.Close(ctx)
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	name := "gyre_test_" + strings.ToLower(rand.Text())
	admin("CREATE DATABASE " + name)
	t.Cleanup(func() { admin("DROP DATABASE " + name + " WITH (FORCE)") })
	address.Path = "/" + name
	return address.String()
}

func serverURL(t testing.TB, variable string) *url.URL {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Missing(t, "a database server", "set "+variable+" to its URL, or "+runServices)
	}
	address, err := url.Parse(value)
	if err != nil || address.Scheme == "" {
		t.Fatalf("%s is not a URL", variable)
	}
	return address
}
