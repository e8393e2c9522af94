package trials

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

// long selects the full form of each trial.
var long = os.Getenv("GYRE_TRIALS") == "long"

func sized[T any](short, full T) T {
	if long {
		return full
	}
	return short
}

// roles are what the test binary does when a trial starts it as a child.
var roles = map[string]func(location string, args []string){
	"server":   serveSoak,
	"victim":   victim,
	"upgrader": upgrade,
	"errands":  serveErrands,
}

func TestMain(m *testing.M) {
	if manner := os.Getenv("GYRE_TRIAL_MCP"); manner != "" {
		serveMCP(manner)
		return
	}
	role := roles[os.Getenv("GYRE_TRIAL_ROLE")]
	if role == nil {
		os.Exit(m.Run())
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the parent, however that does
		os.Exit(1)
	}()
	role(os.Getenv("GYRE_TRIAL_DATABASE"), os.Args[1:])
}

type child struct {
	*exec.Cmd
	output *bufio.Scanner
}

// spawn keeps the location, which may hold a password, off the command line.
func spawn(t *testing.T, role, location string, args ...string) child {
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), "GYRE_TRIAL_ROLE="+role, "GYRE_TRIAL_DATABASE="+location, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe())
	output := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return child{cmd, output}
}

type database interface {
	server.Database
	io.Closer
}

// encrypted comes before the location of a database that has a key.
const encrypted = "encrypted:"

var trialKey = []byte("not a secret: it is for a trial.")

// addressOf returns the file or the URL of a database.
func addressOf(location string) string { return strings.TrimPrefix(location, encrypted) }

func onPostgres(location string) bool { return strings.HasPrefix(addressOf(location), "postgres") }

func open(location string, claimLifetime time.Duration) database {
	forSQLite := []sqlite.Option{sqlite.ClaimLifetime(claimLifetime)}
	forPostgres := []postgres.Option{postgres.ClaimLifetime(claimLifetime)}
	if strings.HasPrefix(location, encrypted) {
		forSQLite = append(forSQLite, sqlite.Key(trialKey))
		forPostgres = append(forPostgres, postgres.Key(trialKey))
	}
	if onPostgres(location) {
		return must(postgres.Open(context.Background(), addressOf(location), forPostgres...))
	}
	return must(sqlite.Open(addressOf(location), forSQLite...))
}

// eachDatabase runs a trial on SQLite and on Postgres, and in its long form also on both with a key.
// In the short form only SQLite has a key, so that all the code is reached.
func eachDatabase(t *testing.T, trial func(t *testing.T, location string)) {
	onDatabases(t, trial, sized([]string{"sqlite+key", "postgres"}, []string{"sqlite", "sqlite+key", "postgres", "postgres+key"})...)
}

func onDatabases(t *testing.T, trial func(t *testing.T, location string), names ...string) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location := filepath.Join(t.TempDir(), "gyre.db")
			if strings.HasPrefix(name, "postgres") {
				location = testenv.Postgres(t)
			}
			if strings.HasSuffix(name, "+key") {
				location = encrypted + location
			}
			trial(t, location)
		})
	}
}

func check(err error) {
	if err != nil {
		panic(fmt.Sprint("unexpected error: ", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
