package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/atexit"
	"github.com/gyregraph/gyre/sqlite"
)

func TestRunTakesTextOrJSON(t *testing.T) {
	sh := newShell(t)
	const want = `{"task": "héllo", "log": ["first", "left", "right"]}`
	sh.run(0, "run", "-g", "job", "héllo").prints(want).says("✓ first log:").hides("hush", "\x1b")
	sh.run(0, "run", "-g", "job", `{"task": "héllo"}`, "-q").prints(want).hides("✓")
	sh.pipe("héllo\r\n", 0, "run", "-g", "job").prints(want)
	sh.pipe("// a note\n{\"task\": \"héllo\", /* and */ }", 0, "run", "-g", "job", "-").prints(want)
	sh.pipe("```json\r\n{\"task\": \"héllo\"}\r\n```\r\n", 0, "run", "-g", "job").prints(want)
	for name, content := range savedForms("{\n\"task\": \"héllo\"\n}\n") {
		sh.write(name, content)
		sh.run(0, "run", "-g", "job", "-i", name).prints(want)
	}
	sh.run(0, "run", "-g", "job", "--text", "{x}").says(`"task": "{x}"`)
	sh.run(0, "run", "-g", "clerk", "42").says("Heard 42")
	sh.run(0, "run", "-g", "double", "21").prints("42")
	sh.run(0, "run", "-g", "shout", "a b").prints(`"A B"`)
}

func TestRunRefusesBadInput(t *testing.T) {
	sh := newShell(t)
	sh.write("bare.json", "task: x")
	sh.write("latin1.txt", "h\xe9llo")
	sh.write("empty.json", "\ufeff\r\n")
	for message, args := range map[string][]string{
		"choose a graph":       {"hi"},
		`no graph "jib"`:       {"-g", "jib", "hi"},
		"give the input":       {"-g", "job"},
		"line 2":               {"-g", "job", "{\n\"task\" \"x\"}"},
		`did you mean "task"`:  {"-g", "job", `{"tusk": "x"}`},
		"secret":               {"-g", "job", `{"secret": "x"}`},
		"not valid JSON":       {"-g", "job", "-i", "bare.json"},
		"max depth":            {"-g", "job", `{"task":` + strings.Repeat("[", 1<<20)},
		"save it as UTF-8":     {"-g", "job", "-i", "latin1.txt"},
		"is empty":             {"-g", "job", "-t", "x", "-i", "empty.json"},
		"missing.json":         {"-g", "job", "-i", "missing.json"},
		"add --text":           {"-g", "job", `'{"task": "x"}'`},
		"not both":             {"-g", "job", "-i", "bare.json", "x"},
		"no thread":            {"-g", "job", "-t", "nobody"},
		"needs --thread":       {"-g", "job", "-a", "yes"},
		"--thread:":            {"-g", "job", "-t", "", "x"},
		"NAME=VALUE":           {"-g", "job", "--set", "x", "x"},
		"unknown flag":         {"--loud"},
		"starts with postgres": {"-g", "job", "--db", "mysql://u:hush@localhost/db", "x"},
	} {
		sh.run(ExitUsage, append([]string{"run"}, args...)...).prints("").says(message).hides("hush")
	}
	sh.run(0, "threads", "list", "--json").prints("")

	type two struct{ A, B string }
	sh.program = programOf(must(gyre.New[two]().AddEdge(gyre.Start, "n").
		AddNode("n", func(context.Context, *two) (gyre.Update, error) { return nil, nil }).Compile()))
	sh.run(ExitUsage, "run", "hi").says(`{"A": "…"} or {"B": "…"}`)
}

// hinted returns the arguments of the command that a run says will continue it.
func (r result) hinted() []string {
	r.Helper()
	_, command, ok := strings.Cut(r.log, "To continue: app ")
	if !ok {
		r.Fatalf("no hint in %s", r.log)
	}
	return strings.Fields(command)
}

func TestRunPausesAndTakesAnAnswer(t *testing.T) {
	sh := newShell(t)
	again := sh.run(ExitPaused, "run", "-g", "job", "--db", "other.db", "ask").prints("").says("? right: What about right?").hinted()
	sh.run(0, again...).prints(`{"task": "ask", "log": ["first", "left", "ANSWER"]}`)
	sh.run(ExitUsage, again...).says("no question is waiting")

	thread := again[slices.Index(again, "--thread")+1]
	sh.run(ExitUsage, "run", "--db", "other.db", "-t", thread, "-g", "clerk", "hi").says(`belongs to the graph "job"`)
	sh.run(ExitPaused, "run", "--db", "other.db", "-t", thread, "ask") // which finds its graph
}

func TestNewInputDropsNoQuestionUnasked(t *testing.T) {
	sh := newShell(t)
	sh.run(ExitPaused, "run", "-g", "job", "-t", "t", "ask")
	sh.run(ExitUsage, "run", "-g", "job", "-t", "t", "yes").says("--answer", "--drop-questions")
	sh.run(0, "threads", "show", "t").says("What about right?")
	sh.run(ExitFailed, "run", "-g", "job", "-t", "t", "--drop-questions", "fail").says("To continue").hides("--drop-questions")
	sh.run(0, "threads", "show", "t").hides("What about right?")
}

func TestWhatIsBufferedIsSentBeforeTheExit(t *testing.T) {
	sh := newShell(t)
	atexit.Add(func(context.Context) error { return errors.New("no collector") })
	sh.run(ExitFailed, "run", "-g", "job", "fail").says("luck", "Warning: no collector")
}

func TestRunAnswersSeveralQuestions(t *testing.T) {
	sh := newShell(t)
	ids := regexp.MustCompile(`[0-9a-f]{32}=`).FindAllString(sh.run(ExitPaused, "run", "-g", "job", "-t", "t", "ask both").log, -1)
	sh.run(ExitUsage, "run", "-g", "job", "-t", "t", "-a", "x").says("2 questions")
	sh.run(ExitUsage, "run", "-g", "job", "-t", "t", "-a", strings.Repeat("0", 32)+"=x").says("no such question")
	sh.run(ExitPaused, "run", "-g", "job", "-t", "t") // asks again, and drops nothing
	sh.run(0, "run", "-g", "job", "-t", "t", "-a", ids[1]+"7", "-a", ids[0]+"a=b").prints(`{"task": "ask both", "log": ["first", "a=b", "7"]}`)
}

func TestRunFailsAndGoesOn(t *testing.T) {
	sh := newShell(t)
	again := sh.run(ExitFailed, "run", "-g", "job", "fail").prints("").says(`out of \u001b[31mluck`).hides("\x1b").hinted()
	sh.run(0, append(again, "--set", "fixed=true")...).prints(`{"task": "fail", "log": ["first", "left", "right"]}`)
}

func TestRunPrintsEvents(t *testing.T) {
	sh := newShell(t)
	kinds := func(r result) string {
		var kinds []string
		for line := range strings.Lines(r.out) {
			var e struct{ Event string }
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				t.Fatal(err)
			}
			kinds = append(kinds, e.Event)
		}
		return strings.Join(slices.Compact(kinds), " ")
	}
	for _, c := range []struct {
		result result
		want   string
	}{
		{sh.run(ExitPaused, "run", "--json", "-g", "clerk", "-t", "t", "pay").says(`"questions":[{"id":`), "start message update paused"},
		{sh.run(0, "run", "--json", "-g", "clerk", "-t", "t", "-a", "y"), "start tool_start tool_end message update token message update done"},
		{sh.run(ExitFailed, "run", "--json", "-g", "job", "fail").hides("hush"), "start update failed"},
	} {
		if got := kinds(c.result); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestWhichDatabase(t *testing.T) {
	sh := newShell(t)
	own := must(sqlite.Open("own.db"))
	defer own.Close()
	sh.program = programOf(jobGraph(gyre.WithSaver(own)))
	sh.run(0, "run", "-t", "a", "x")
	sh.run(0, "threads", "show", "a", "--db", "own.db")
	sh.run(0, "threads", "show", "a")

	t.Setenv("GYRE_DB", "env.db")
	sh.run(ExitFailed, "threads", "list").says("there is no database env.db")
	sh.run(0, "run", "-t", "b", "x")
	sh.run(0, "threads", "show", "b", "--db", "env.db")
	if _, err := os.Stat(defaultDatabase); err == nil {
		t.Error("the default database was made too")
	}
}

func TestHelpNeedsNoGraphs(t *testing.T) {
	sh := newShell(t)
	sh.program.Graphs = func(context.Context) ([]gyre.Hostable, error) { return nil, errors.New("no key") }
	for _, command := range []string{"run", "chat", "serve", "draw", "threads"} {
		sh.run(0, command, "--help").says("Examples:\n  app " + command)
	}
	sh.run(0, "--help").says("Examples:\n  app run")
	sh.run(0, "completion", "bash").says("__start_app")
	sh.run(ExitFailed, "run", "x").says("no key")
	sh.run(ExitUsage, "ran").says("Did you mean this?")
	sh.run(ExitUsage, "threads", "lost").says("unknown command")
}

func TestCompletion(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "run", "-g", "job", "-t", "alpha", "x")
	sh.run(0, "__complete", "run", "--graph", "").prints("job clerk double shout :4")
	sh.run(0, "__complete", "threads", "show", "al").prints("alpha :4")
}

func TestDraw(t *testing.T) {
	sh := newShell(t)
	sh.run(0, "draw", "-g", "job").prints(jobGraph().Topology().Mermaid())
	sh.run(ExitUsage, "draw", "-g", "job", "x.png").says("cli.Program.Pictures")

	sh.program.Pictures = map[string]Painter{
		"png": func(w io.Writer, t gyre.Topology) error { return json.NewEncoder(w).Encode(len(t.Nodes)) },
		"svg": func(io.Writer, gyre.Topology) error { return errors.New("no ink") },
	}
	sh.run(0, "draw", "-g", "job", "x.PNG")
	sh.run(ExitFailed, "draw", "-g", "job", "-f", "svg", "x.PNG").says("no ink")
	if got := string(must(os.ReadFile("x.PNG"))); got != "4\n" {
		t.Errorf("the file holds %q", got)
	}
}
