package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/sqlite"
)

func TestThreads(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) { testThreads(t, "threads.db") })
	t.Run("Postgres", func(t *testing.T) { testThreads(t, testenv.Postgres(t)) })
}

func testThreads(t *testing.T, db string) {
	sh := newShell(t)
	t.Setenv("GYRE_DB", db)
	waiting := uid.New()
	sh.run(ExitPaused, "run", "-g", "job", "-t", waiting, "ask")
	sh.run(ExitFailed, "run", "-g", "job", "-t", "z\n\x1b", "fail")
	withGraphs := sh
	sh.program = Program{}

	if rows := strings.Split(sh.run(0, "threads", "list", "--latest").out, "\n"); len(rows) != 4 || !strings.HasPrefix(rows[1], `z\n\u001b `) {
		t.Errorf("got %q", rows)
	}
	sh.run(0, "threads", "list", "--status", "paused", "--json").says(waiting).hides("stopped")
	sh.run(0, "threads", "list", "--latest", "-n", "1").hides(waiting)
	sh.run(0, "threads", "list", "-n", "1").says(waiting).hides("stopped")
	sh.run(0, "threads", "show", waiting).says(`"status": "paused"`, "What about right?", `"done": true`, `"task": "ask"`).hides("hush", "secret")
	sh.run(0, "threads", "show", "z\n\x1b").says("luck").hides("\x1b")
	sh.run(0, "threads", "history", waiting).says("left, right", "input").hides("hush")
	for line := range strings.Lines(sh.run(0, "threads", "history", waiting, "--json").hides("hush", "secret").out) {
		var row struct{ Checkpoint string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		sh.run(0, "threads", "show", waiting, "--at", row.Checkpoint).says(`"checkpoint": "` + row.Checkpoint).hides("hush")
	}

	sh.run(ExitUsage, "threads", "prune", waiting)
	sh.run(0, "threads", "prune", "--keep", "1", waiting)
	if history := sh.run(0, "threads", "history", waiting, "--json").out; strings.Count(history, "\n") != 1 {
		t.Errorf("after pruning: %s", history)
	}
	sh.pipe(sh.run(0, "threads", "export", waiting).says("hush").out, 0, "threads", "import", "copy")
	withGraphs.run(0, "run", "-g", "job", "-t", "copy", "-a", "x").prints(`{"task": "ask", "log": ["first", "left", "x"]}`)

	sh.run(ExitFailed, "threads", "delete", "nobody", waiting, "copy").says(`"nobody": not found`, "Deleted copy")
	for _, command := range [][]string{{"show"}, {"history"}, {"export"}, {"delete"}, {"prune", "--keep", "1"}} {
		sh.run(ExitFailed, append(append([]string{"threads"}, command...), waiting)...).prints("").says("not found")
	}
}

func TestAFieldThatBecamePrivateIsHiddenInThePast(t *testing.T) {
	type before struct {
		Secret string `json:"secret"`
	}
	sh := newShell(t)
	sh.program = programOf(must(gyre.New[before]().AddEdge(gyre.Start, "n").
		AddNode("n", func(context.Context, *before) (gyre.Update, error) { return nil, nil }).Compile()))
	sh.run(0, "run", "-t", "t", "hush")
	old := strings.Fields(strings.Split(sh.run(0, "threads", "history", "t").out, "\n")[1])[1]
	sh.run(0, "threads", "show", "t", "--at", old).says("hush")

	sh.program = programOf(jobGraph())
	sh.run(0, "run", "-t", "t", "x")
	sh.run(0, "threads", "show", "t", "--at", old).hides("hush")
}

func TestImportTakesAnExportAsPeopleSaveIt(t *testing.T) {
	sh := newShell(t)
	sh.run(ExitPaused, "run", "-g", "job", "-t", "t", `{"task": "ask", "log": ["é<开>"]}`)
	if err := os.WriteFile("public.jsonl", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"t.jsonl", "public.jsonl"} {
		sh.run(0, "threads", "export", "t", name)
		if mode := must(os.Stat(name)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	export := string(must(os.ReadFile("t.jsonl")))
	for name, content := range savedForms(export) {
		sh.write("saved", content)
		sh.run(0, "threads", "import", name, "saved")
		sh.run(0, "threads", "export", name).prints(export)
	}
	sh.run(ExitFailed, "threads", "import", "t", "t.jsonl").says("already exists")
	sh.run(ExitUsage, "threads", "import", "t.jsonl").says("id comes before the file")
	sh.pipe(strings.Replace(export, "first", "fist", 1), ExitUsage, "threads", "import", "new").says("damaged")
	sh.run(ExitFailed, "threads", "export", "new", "t.jsonl")
	if kept := string(must(os.ReadFile("t.jsonl"))); kept != export {
		t.Error("a failed export changed the file")
	}
}

func TestTheServersListOfThreadsStaysTrue(t *testing.T) {
	sh, id := newShell(t), uid.New()
	db := must(sqlite.Open(defaultDatabase))
	defer db.Close()
	sh.run(ExitPaused, "run", "-g", "job", "-t", id, "ask")
	if entry := must(ledger.Of(db).Thread(t.Context(), id)); entry.Graph != "job" || entry.Status != ledger.ThreadInterrupted {
		t.Errorf("got %+v", entry)
	}

	export, copied := sh.run(0, "threads", "export", id).out, uid.New()
	sh.pipe(export, ExitUsage, "threads", "import", copied).says("choose a graph")
	sh.pipe(export, ExitUsage, "threads", "import", copied, "-g", "jib").says(`no graph "jib"`)
	sh.pipe(export, 0, "threads", "import", "no-uuid").says("does not list it")
	sh.program = Program{}
	sh.pipe(export, 0, "threads", "import", uid.New()).says("does not list it")
	sh.pipe(export, 0, "threads", "import", copied, "-g", "job").hides("does not list it")
	if entry := must(ledger.Of(db).Thread(t.Context(), copied)); entry.Graph != "job" || entry.Status != ledger.ThreadInterrupted {
		t.Errorf("after importing: %+v", entry)
	}
	now := time.Now()
	vacant := ledger.Thread{ID: uid.New(), Owner: "ada", Metadata: []byte("{}"), Status: ledger.ThreadIdle, Created: now, Updated: now, StateUpdated: now}
	if err := ledger.Of(db).CreateThread(t.Context(), vacant); err != nil {
		t.Fatal(err)
	}
	sh.pipe(export, ExitFailed, "threads", "import", vacant.ID, "-g", "job").says("already exists")

	sh.run(0, "threads", "delete", id)
	if _, err := ledger.Of(db).Thread(t.Context(), id); !errors.Is(err, ledger.ErrNotFound) {
		t.Errorf("after deleting: %v", err)
	}
}
