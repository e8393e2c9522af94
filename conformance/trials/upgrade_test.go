package trials

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre/internal/testenv"
)

var released = flag.String("released", "", "a checkout of the first release, for TestUpgrade")

// TestUpgrade has the first release leave work unfinished in every way, and kills
// it. That release and today's code then go on with a copy each, and must agree.
func TestUpgrade(t *testing.T) {
	if *released == "" {
		t.Skip("it needs -released")
	}
	old := buildDesk(t, *released)
	today := buildDesk(t, "../..")
	t.Run("goes on", func(t *testing.T) {
		onDatabases(t, func(t *testing.T, location string) { goesOn(t, old, today, location) }, "sqlite", "postgres")
	})
	t.Run("survives kills", func(t *testing.T) {
		onDatabases(t, func(t *testing.T, location string) { survivesKills(t, old, location) }, "sqlite", "postgres")
	})
	t.Run("stops an old process", func(t *testing.T) {
		onDatabases(t, func(t *testing.T, location string) { stopsAnOldProcess(t, old, location) }, "sqlite", "postgres")
	})
}

func goesOn(t *testing.T, old, today desk, location string) {
	var listening atomic.Bool
	var reports atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !listening.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		reports.Add(1)
	}))
	defer hook.Close()
	dir := t.TempDir()
	filler, _, _ := old.fill(t, location, dir, hook.URL)
	_ = filler.Process.Kill() // it waits for this
	_ = filler.Wait()
	listening.Store(true)
	old.run(t, "export", location, dir)

	var all sync.WaitGroup
	var want, got, wantImported, gotImported map[string]any
	copied := copyDatabase(t, location)
	all.Go(func() { want = old.run(t, "resume", copied, dir, hook.URL) })
	all.Go(func() { got = today.run(t, "resume", location, dir, hook.URL) })
	if !onPostgres(location) {
		all.Go(func() { wantImported = old.run(t, "import", filepath.Join(t.TempDir(), "db"), dir) })
		all.Go(func() { gotImported = today.run(t, "import", filepath.Join(t.TempDir(), "db"), dir) })
	}
	all.Wait()
	t.Logf("%d of %d observations of the database agree", agree(t, want, got), len(want))
	if wantImported != nil {
		t.Logf("%d of %d observations of the exports agree", agree(t, wantImported, gotImported), len(wantImported))
	}
	if reports.Load() != 2 {
		t.Errorf("the two copies sent the webhook that was owed %d times", reports.Load())
	}
}

func stopsAnOldProcess(t *testing.T, old desk, location string) {
	hook := httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	filler, input, output := old.fill(t, location, t.TempDir(), hook.URL)
	check(open(location, time.Second).Close())
	before := contents(t, location)
	must(io.WriteString(input, "write\n"))
	if output.Scan(); output.Text() != "accepted: []" {
		t.Errorf("the old process says %q", output.Text())
	}
	check(filler.Wait())
	if !slices.Equal(before, contents(t, location)) {
		t.Error("the old process changed the database")
	}
	t.Logf("the old process changed none of %d rows", len(before))
}

// survivesKills kills the upgrade of a large database at later and later moments, until one gets through.
func survivesKills(t *testing.T, old desk, location string) {
	old.run(t, "create", location, t.TempDir())
	db := openSQL(t, location)
	must(db.Exec(strings.ReplaceAll(manyThreads, "BYTES", map[bool]string{false: "blob", true: "bytea"}[onPostgres(location)])))
	for kills, delay := 0, time.Millisecond; ; kills, delay = kills+1, delay*5/4 {
		process := spawn(t, "upgrader", location)
		process.output.Scan()
		time.Sleep(delay)
		_ = process.Process.Kill() // it may have finished
		_ = process.Wait()

		version := fmt.Sprint(query(db, `SELECT max(version_id) FROM gyre_migrations`))
		counts := `SELECT (SELECT count(token) FROM gyre_threads), (SELECT count(*) FROM gyre_server_threads)`
		if version != "[[4]]" {
			counts = `SELECT (SELECT count(holder) FROM gyre_threads), (SELECT count(spent) FROM gyre_ledger_threads)`
		}
		if got := fmt.Sprint(query(db, counts)); got != "[[300000 300000]]" {
			t.Fatalf("after %d kills, schema %s has %s threads", kills, version, got)
		}
		if version != "[[4]]" {
			t.Logf("%d kills left 300,000 threads as they were, and one after %v found them upgraded", kills, delay.Round(time.Millisecond))
			break
		}
	}
	if !onPostgres(location) && fmt.Sprint(query(db, `PRAGMA quick_check`)) != "[[ok]]" {
		t.Error("the file is damaged")
	}
	check(open(location, time.Second).Close())
}

const manyThreads = `
	WITH RECURSIVE n (i) AS (SELECT CAST(1 AS bigint) UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
	INSERT INTO gyre_threads (base, id, epoch, token, expires, created, updated)
	SELECT i << 32, CAST(CAST(i AS text) AS BYTES), 0, 0, 0, 0, 0 FROM n;
	INSERT INTO gyre_server_threads (id, owner, graph, assistant, status, runs, active, seq, next_graph,
		is_temporary, is_deleted, ttl, created, updated, state_updated, metadata, sequel)
	SELECT CAST(base AS text), id, id, id, 'idle', 0, 0, 0, id, false, false, 0, 0, 0, 0, id, id FROM gyre_threads`

// upgrade says when it begins.
func upgrade(location string, _ []string) {
	fmt.Println("opening")
	check(open(location, time.Second).Close())
}

// A desk is the path of a build of testdata/desk.
type desk string

// buildDesk builds the program as if it were in a checkout, which it leaves alone.
func buildDesk(t *testing.T, checkout string) desk {
	checkout = must(filepath.Abs(checkout))
	files := map[string]string{}
	for _, file := range must(filepath.Glob("testdata/desk/*.go")) {
		files[filepath.Join(checkout, "desk", filepath.Base(file))] = must(filepath.Abs(file))
	}
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": files})), 0o600))
	program := filepath.Join(t.TempDir(), "desk")
	build := exec.CommandContext(t.Context(), "go", "build", "-C", checkout, "-buildvcs=false", "-overlay", overlay, "-o", program, "./desk")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return desk(program)
}

func (d desk) command(t *testing.T, mode, location string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), string(d), append([]string{mode}, args...)...)
	cmd.Env = append(os.Environ(), "DATABASE="+location)
	log := new(bytes.Buffer)
	cmd.Stderr = log
	t.Cleanup(func() {
		if t.Failed() && cmd.ProcessState != nil {
			t.Logf("%s logged:\n%.2000s", mode, log)
		}
	})
	return cmd
}

// fill returns once the process has filled the database.
func (d desk) fill(t *testing.T, location, dir, hook string) (process *exec.Cmd, input io.Writer, output *bufio.Scanner) {
	process = d.command(t, "fill", location, dir, hook)
	input = must(process.StdinPipe())
	output = bufio.NewScanner(must(process.StdoutPipe()))
	check(process.Start())
	if !output.Scan() {
		t.Fatal("filling failed: ", process.Wait())
	}
	return process, input, output
}

var madeUp = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}|[0-9a-f]{32}`)

// run returns what the program saw, by label. What it saw after going on has new ids, which are masked.
func (d desk) run(t *testing.T, mode, location string, args ...string) map[string]any {
	output, err := d.command(t, mode, location, args...).Output()
	if err != nil {
		t.Errorf("%s: %v", mode, err)
	}
	seen := map[string]any{}
	for line := range strings.Lines(string(output)) {
		if label, _, _ := strings.Cut(line, ":"); strings.Contains(label, " after") {
			line = madeUp.ReplaceAllString(line, "ID")
		}
		check(json.Unmarshal([]byte(line), &seen))
	}
	return seen
}

func agree(t *testing.T, want, got map[string]any) (count int) {
	for _, label := range slices.Sorted(maps.Keys(want)) {
		if difference := differ(want[label], got[label]); difference != "" {
			t.Errorf("%s%s", label, difference)
			continue
		}
		count++
	}
	return count
}

// mayDiffer holds the member that tells the time, and those that the changelog says a run has lost.
var mayDiffer = []string{"now", "answers", "live"}

// differ describes the first difference between JSON values, apart from members that are new.
func differ(want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			for _, name := range slices.Sorted(maps.Keys(want)) {
				if difference := differ(want[name], got[name]); difference != "" && !slices.Contains(mayDiffer, name) {
					return "." + name + difference
				}
			}
			return ""
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				if difference := differ(want[i], got[i]); difference != "" {
					return fmt.Sprint("[", i, "]", difference)
				}
			}
			return ""
		}
	default:
		if want == got {
			return ""
		}
	}
	return fmt.Sprintf(":\n got %.600s\nwant %.600s", must(json.Marshal(got)), must(json.Marshal(want)))
}

func openSQL(t *testing.T, location string) *sql.DB {
	driver := "sqlite"
	if onPostgres(location) {
		driver = "pgx"
	}
	db := must(sql.Open(driver, location))
	t.Cleanup(func() { check(db.Close()) })
	return db
}

func copyDatabase(t *testing.T, location string) string {
	if !onPostgres(location) {
		copied := filepath.Join(t.TempDir(), "copy.db")
		must(openSQL(t, location).Exec(`VACUUM INTO $1`, copied))
		return copied
	}
	copied := testenv.Postgres(t)
	restore := exec.CommandContext(t.Context(), testenv.Program(t, "psql"), copied)
	restore.Stdin = bytes.NewReader(must(exec.CommandContext(t.Context(), testenv.Program(t, "pg_dump"), location).Output()))
	must(restore.Output())
	return copied
}

// contents returns every row of every table, as text.
func contents(t *testing.T, location string) (rows []string) {
	db := openSQL(t, location)
	tables := `SELECT name FROM sqlite_schema WHERE type = 'table'`
	if onPostgres(location) {
		tables = `SELECT relname FROM pg_stat_user_tables`
	}
	for _, table := range query(db, tables) {
		for _, row := range query(db, fmt.Sprint(`SELECT * FROM `, table[0])) {
			rows = append(rows, fmt.Sprintf("%s %q", table[0], row))
		}
	}
	slices.Sort(rows)
	return rows
}

func query(db *sql.DB, statement string) (table [][]any) {
	rows := must(db.Query(statement))
	defer rows.Close()
	for rows.Next() {
		values := make([]any, len(must(rows.Columns())))
		pointers := make([]any, len(values))
		for i := range values {
			pointers[i] = &values[i]
		}
		check(rows.Scan(pointers...))
		table = append(table, values)
	}
	return must(table, rows.Err())
}
