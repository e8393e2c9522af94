package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

// TestMain lets the test binary stand in for a program that calls Main.
func TestMain(m *testing.M) {
	if os.Getenv("GYRE_TEST_AS_PROGRAM") != "" {
		Main(testGraphs()...)
	}
	os.Unsetenv("GYRE_DB")
	os.Unsetenv("GYRE_DB_KEY")
	os.Unsetenv("GYRE_API_KEY")
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type job struct {
	Task   string   `json:"task"`
	Log    []string `json:"log" gyre:"append"`
	Secret string   `json:"secret" gyre:"private"`
}

// jobGraph runs "first", and then "left" and "right" at once. Its task says how those behave.
func jobGraph(options ...gyre.CompileOption) *gyre.Graph[job] {
	key := os.Getenv("GYRE_TEST_KEY") // read before Main, as a model's key is
	node := func(name string) gyre.NodeFunc[job] {
		return func(ctx context.Context, s *job) (_ gyre.Update, err error) {
			entry := name
			_, fixed := gyre.Setting[bool](ctx, "fixed")
			switch acts := name == "right" && !fixed; {
			case name != "first" && s.Task == "ask both", acts && s.Task == "ask":
				entry, err = gyre.Interrupt[string](ctx, "What about "+name+"?")
			case !acts:
			case s.Task == "key":
				entry = key
			case s.Task == "fail":
				err = errors.New("out of \x1b[31mluck")
			case s.Task == "pay":
				entry, err = gyre.Receive[string](ctx, "paid")
			case s.Task == "nap":
				err = gyre.Sleep(ctx, 50*time.Millisecond)
			case s.Task == "hang":
				gyre.Emit(ctx, "hanging")
				<-ctx.Done()
				err = ctx.Err()
			}
			if name == "right" {
				return gyre.Append(&s.Log, entry), err
			}
			return gyre.Updates{gyre.Append(&s.Log, entry), gyre.Set(&s.Secret, "hush")}, err
		}
	}
	return must(gyre.New[job]().AddNode("first", node("first")).AddNode("left", node("left")).AddNode("right", node("right")).
		AddEdge(gyre.Start, "first").AddEdge("first", "left").AddEdge("first", "right").
		Compile(append(options, gyre.WithName("job"))...))
}

// clerkGraph echoes, but asks to pay 5 when told "pay".
func clerkGraph() *gyre.Graph[agent.State] {
	type args struct {
		Amount int `json:"amount"`
	}
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if req.Messages.Last().Text() == "pay" {
			return chattest.Call("pay", `{"amount":5}`), nil
		}
		if req.Messages.Last().Text() == "cite" {
			cited := chat.Text("Oslo")
			cited.Extra = []byte(`{"annotations":[{"type":"citation","title":"Norway","url":"https://example.com"}]}`)
			return chat.Message{Role: chat.RoleAssistant, Blocks: []chat.Block{cited}}, nil
		}
		return chat.Assistant("Heard " + req.Messages.Last().Text()), nil
	})
	pay := tool.New("pay", "Pays.", func(_ context.Context, a args) (args, error) { return a, nil })
	return must(agent.New[agent.State](agent.Config{Name: "clerk", Model: model, Tools: tool.Set{pay}, Middleware: []agent.Middleware{middleware.Approve()}}))
}

func testGraphs() []gyre.Hostable {
	return []gyre.Hostable{
		jobGraph(),
		clerkGraph(),
		must(gyre.NewEntrypoint("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil })),
		must(gyre.NewEntrypoint("shout", func(_ context.Context, s string) (string, error) { return strings.ToUpper(s), nil })),
	}
}

func programOf(graphs ...gyre.Hostable) Program {
	return Program{Graphs: func(context.Context) ([]gyre.Hostable, error) { return graphs, nil }}
}

// A shell runs commands in this process, in an empty folder.
type shell struct {
	*testing.T
	program Program
}

func newShell(t *testing.T) shell {
	t.Chdir(t.TempDir())
	return shell{t, programOf(testGraphs()...)}
}

type result struct {
	*testing.T
	out, log string
}

// pipe runs a command with standard input, and checks its exit code.
func (s shell) pipe(stdin string, code int, args ...string) result {
	s.Helper()
	r, got := s.try(strings.NewReader(stdin), args...)
	if got != code {
		s.Fatalf("%q exited with %d, not %d\n%s%s", args, got, code, r.out, r.log)
	}
	return r
}

func (s shell) try(stdin io.Reader, args ...string) (_ result, code int) {
	var out, log bytes.Buffer
	root := s.program.Command()
	root.Use = "app"
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(&out)
	root.SetErr(&log)
	code = Execute(s.Context(), root)
	return result{s.T, out.String(), log.String()}, code
}

func (s shell) run(code int, args ...string) result {
	s.Helper()
	return s.pipe("", code, args...)
}

func (s shell) write(name, content string) {
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		s.Fatal(err)
	}
}

// prints checks all of standard output, apart from its spacing.
func (r result) prints(want string) result {
	r.Helper()
	if squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }; squeeze(r.out) != squeeze(want) {
		r.Errorf("printed %s\nwant %s", r.out, want)
	}
	return r
}

// says checks for parts of either stream.
func (r result) says(parts ...string) result {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(r.out+r.log, part) {
			r.Errorf("no %q in\n%s%s", part, r.out, r.log)
		}
	}
	return r
}

func (r result) hides(parts ...string) result {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(r.out+r.log, part) {
			r.Errorf("%q in\n%s%s", part, r.out, r.log)
		}
	}
	return r
}

func utf16LE(text string) string {
	data := []byte{0xff, 0xfe}
	for _, r := range text {
		data = append(data, byte(r), byte(r>>8))
	}
	return string(data)
}

// savedForms returns a file as editors and shells save it.
func savedForms(clean string) map[string]string {
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	return map[string]string{
		"clean":        clean,
		"BOM and CRLF": "\ufeff" + windows,
		"UTF-16":       utf16LE(windows),
		"CR":           strings.ReplaceAll(clean, "\n", "\r"),
		"empty lines":  "\n" + strings.ReplaceAll(clean, "\n", " \n\n"),
		"no line end":  strings.TrimSpace(clean),
	}
}
