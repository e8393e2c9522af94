package gyretest_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/gyretest"
	"github.com/gyregraph/gyre/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recording returns a thread that keeps its calls.
func recording[S any](graph *gyre.Graph[S]) *gyre.Thread[S] {
	return must(graph.With(gyre.WithSaver(checkpoint.NewMemory()), gyre.Record())).Thread("t")
}

func export[S any](t testing.TB, thread *gyre.Thread[S]) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "thread.jsonl")
	file := must(os.Create(path))
	if err := errors.Join(thread.Export(t.Context(), file), file.Close()); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantSame(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantDifference(t *testing.T, err error, parts ...string) {
	t.Helper()
	if !errors.Is(err, gyretest.ErrDiffers) {
		t.Fatalf("got %v, want a difference", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q is missing from: %v", part, err)
		}
	}
}

func pausedAt(t *testing.T, err error) *gyre.Paused {
	t.Helper()
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok {
		t.Fatalf("got %v, want a pause", err)
	}
	return paused
}

type desk struct {
	agent.State
	Refunded int `json:"refunded" gyre:"add"`
}

// A shop is an agent that asks two sub-agents at once, and then refunds with approval.
type shop struct {
	prompt, subPrompt, stock string
	noApproval               bool
	middleware               []agent.Middleware
	onLookup                 func()
	effects                  atomic.Int32 // counts what a replay must not do
}

func newShop() *shop { return &shop{prompt: "Be kind.", subPrompt: "Be exact.", stock: "three left"} }

type item struct {
	Name string `json:"name"`
}

func jitter() { time.Sleep(rand.N(2 * time.Millisecond)) }

func callOf(name, args string) chat.ToolCall {
	return chat.ToolCall{ID: uuid.NewString()[:8], Name: name, Args: args}
}

func (s *shop) graph() *gyre.Graph[desk] {
	lookup := tool.New("lookup", "Looks up.", func(_ context.Context, it item) (string, error) {
		s.effects.Add(1)
		if s.onLookup != nil {
			s.onLookup()
		}
		return it.Name + ": " + s.stock + strings.Repeat(" and so on", 500), nil
	})
	clerk := must(agent.New[agent.State](agent.Config{
		Name: "clerk", System: s.subPrompt, Tools: tool.Set{lookup},
		Model: chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
			s.effects.Add(1)
			if last := req.Messages.Last(); last.Role == chat.RoleUser {
				return chat.Assistant("", callOf("lookup", fmt.Sprintf(`{"name":%q}`, last.Text()))), nil
			}
			return chat.Assistant(fmt.Sprint("found ", rand.Int())), nil
		}),
	}))
	ask := tool.New("ask", "Asks a clerk.", func(ctx context.Context, it item) (string, error) {
		jitter()
		out, err := clerk.Invoke(ctx, agent.Ask[agent.State](it.Name))
		if err != nil {
			return "", err
		}
		return out.Messages.Last().Text(), nil
	})
	refund := tool.WithState("refund", "Pays.", func(_ context.Context, d *desk, _ struct{}) (string, gyre.Update, error) {
		s.effects.Add(1)
		return "paid", gyre.Add(&d.Refunded, 5), nil
	})
	if !s.noApproval {
		refund = refund.With(tool.Approval[struct{}]("", nil))
	}
	return must(agent.New[desk](agent.Config{
		Name: "shop", Tools: tool.Set{ask, refund}, Middleware: s.middleware,
		System: fmt.Sprintf("%s\nIt is %s, in session %s.", s.prompt, time.Now().Format(time.RFC3339Nano), uuid.New()),
		Model: chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
			s.effects.Add(1)
			switch last := req.Messages.Last(); {
			case last.Text() == "refund":
				return chat.Assistant("", callOf("ask", `{"name":"tea"}`), callOf("ask", `{"name":"cups"}`)), nil
			case last.Name == "ask":
				return chat.Assistant("", callOf("refund", `{}`)), nil
			}
			return chat.Assistant(fmt.Sprint("reply ", rand.Int())), nil
		}),
	}))
}

var approve = map[string]string{"decision": "approve"}

// visit takes a thread through a refund, and a turn after it.
func visit(t *testing.T, thread *gyre.Thread[desk], withAnswer ...gyre.RunOption) {
	t.Helper()
	_, err := thread.Invoke(t.Context(), agent.Say[desk]("refund"))
	answer := gyre.Answer(pausedAt(t, err).Questions[0].ID, approve)
	must(thread.Invoke(t.Context(), nil, append(withAnswer, answer)...))
	must(thread.Invoke(t.Context(), agent.Say[desk]("thanks")))
}

func TestReplayOfSubAgentsAndApprovals(t *testing.T) {
	for name, wrap := range map[string][]agent.Middleware{"plain": nil, "with middleware": {passOn()}} {
		t.Run(name, func(t *testing.T) {
			recorded := newShop()
			recorded.middleware = wrap
			thread := recording(recorded.graph())
			visit(t, thread)
			file := export(t, thread)
			replay := func(change func(*shop), options ...gyretest.ReplayOption) (effects int32, err error) {
				s := newShop()
				s.middleware = wrap
				change(s)
				err = gyretest.Replay(t.Context(), s.graph(), file, options...)
				return s.effects.Load(), err
			}
			for range 5 {
				effects, err := replay(func(*shop) {})
				wantSame(t, err)
				if effects != 0 {
					t.Fatalf("%d models or tools ran", effects)
				}
			}
			_, err := replay(func(s *shop) { s.prompt = "Be curt." })
			wantDifference(t, err, `"agent"`, "-system: Be kind.", "+system: Be curt.")
			_, err = replay(func(s *shop) { s.prompt = "Be curt." }, gyretest.IgnoreText(regexp.MustCompile("kind|curt")))
			wantSame(t, err)
			_, err = replay(func(s *shop) { s.subPrompt = "Guess." })
			wantDifference(t, err, "clerk/agent", "+system: Guess.")
			_, err = replay(func(s *shop) { s.subPrompt = "Guess." }, gyretest.SkipTools("ask"))
			wantSame(t, err)
			_, err = replay(func(s *shop) { s.noApproval = true })
			wantDifference(t, err, "did not ask", "question.tool: refund")

			effects, err := replay(func(*shop) {}, gyretest.RunTools())
			wantSame(t, err)
			if effects != 3 {
				t.Errorf("%d tools ran, want 3", effects)
			}
			_, err = replay(func(s *shop) { s.stock = "sold out" }, gyretest.RunTools("lookup"))
			wantDifference(t, err, "the result of", "three left", "sold out")
		})
	}
}

func passOn() agent.Middleware {
	return agent.Middleware{Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		return next(ctx, call)
	}}
}

// nested returns a graph whose only node is the agent.
func nested(inner *gyre.Graph[desk]) *gyre.Graph[desk] {
	return must(gyre.New[desk]().AddSubgraph("shop", inner).AddEdge(gyre.Start, "shop").Compile())
}

func TestReplayOfWhatCallersDo(t *testing.T) {
	say := agent.Say[desk]
	cases := map[string]func(t *testing.T, s *shop, thread *gyre.Thread[desk]){
		"a message with an approval": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			visit(t, thread, gyre.Input(say("and hurry")))
		},
		"posts during a run": func(t *testing.T, s *shop, thread *gyre.Thread[desk]) {
			s.onLookup = func() { wantSame(t, thread.Post(t.Context(), say("never mind"))) }
			must(thread.Invoke(t.Context(), say("refund")))
		},
		"posts between turns": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			wantSame(t, thread.Post(t.Context(), say("first")))
			must(thread.Invoke(t.Context(), say("second")))
			wantSame(t, thread.Post(t.Context(), say("third")))
			must(thread.Invoke(t.Context(), nil, gyre.Wake()))
		},
		"a question that still waits": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			_, err := thread.Invoke(t.Context(), say("refund"))
			_ = pausedAt(t, err)
		},
		"a question dropped by a new turn": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			_, err := thread.Invoke(t.Context(), say("refund"))
			_ = pausedAt(t, err)
			must(thread.Invoke(t.Context(), say("leave it")))
		},
		"an edit of a reply": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			must(thread.Invoke(t.Context(), say("hello")))
			must(thread.Edit(t.Context(), func(d *desk) gyre.Update {
				reply := d.Messages.Last()
				reply.Plain = "edited"
				return gyre.Append(&d.Messages, reply)
			}))
			visit(t, thread)
		},
		"a fork": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			visit(t, thread)
			head := must(thread.State(t.Context()))
			must(thread.At(head.Parent).Invoke(t.Context(), nil))
			must(thread.Invoke(t.Context(), say("bye")))
		},
		"a prune": func(t *testing.T, _ *shop, thread *gyre.Thread[desk]) {
			visit(t, thread)
			wantSame(t, thread.Prune(t.Context(), 4))
		},
		"a cancelled run that is continued": func(t *testing.T, s *shop, thread *gyre.Thread[desk]) {
			ctx, cancel := context.WithCancel(t.Context())
			s.onLookup = cancel
			if _, err := thread.Invoke(ctx, say("refund")); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			_, err := thread.Invoke(t.Context(), nil)
			_ = pausedAt(t, err)
		},
	}
	cases["a cancelled run that a new turn drops"] = func(t *testing.T, s *shop, thread *gyre.Thread[desk]) {
		ctx, cancel := context.WithCancel(t.Context())
		s.onLookup = cancel
		if _, err := thread.Invoke(ctx, say("refund")); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		must(thread.Invoke(t.Context(), say("leave it")))
	}
	shapes := map[string]func(*gyre.Graph[desk]) *gyre.Graph[desk]{
		"agent":    func(g *gyre.Graph[desk]) *gyre.Graph[desk] { return g },
		"subgraph": nested,
	}
	for name, run := range cases {
		for shapeName, shape := range shapes {
			t.Run(name+" in "+shapeName, func(t *testing.T) {
				s := newShop()
				thread := recording(shape(s.graph()))
				run(t, s, thread)
				file := export(t, thread)

				s = newShop()
				wantSame(t, gyretest.Replay(t.Context(), shape(s.graph()), file))
				if n := s.effects.Load(); n != 0 {
					t.Errorf("%d models or tools ran", n)
				}
				s.prompt = "Be curt."
				wantDifference(t, gyretest.Replay(t.Context(), shape(s.graph()), file), "+system: Be curt.")
			})
		}
	}
}

func TestReplayGivesAModelsFailuresAgain(t *testing.T) {
	build := func(model chat.Model) *gyre.Graph[agent.State] {
		retry := middleware.RetryModel(gyre.RetryPolicy{Attempts: 2, Backoff: time.Microsecond})
		return must(agent.New[agent.State](agent.Config{Model: model, Middleware: []agent.Middleware{retry}}))
	}
	attempts := 0
	thread := recording(build(chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		if attempts++; attempts < 4 {
			return chat.Message{}, chat.ErrUnavailable
		}
		return chat.Assistant("at last"), nil
	})))
	if _, err := thread.Invoke(t.Context(), agent.Say[agent.State]("hello")); !errors.Is(err, chat.ErrUnavailable) {
		t.Fatal(err)
	}
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New()), export(t, thread)))
	must(thread.Invoke(t.Context(), nil))
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New()), export(t, thread)))
}

func TestReplayOfSignalsDeadlinesAndParallelSamples(t *testing.T) {
	build := func(question string, wait time.Duration, separator string) *gyre.Entrypoint[string, string] {
		model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
			return chat.Assistant(fmt.Sprint(rand.Int())), nil
		})
		sample := gyre.NewTask("sample", func(ctx context.Context, _ int) (string, error) {
			jitter()
			reply, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User("Pick one.")}})
			return reply.Text(), err
		})
		return must(gyre.NewEntrypoint("order", func(ctx context.Context, in string) (string, error) {
			samples, err := sample.Map(ctx, []int{1, 2, 3, 4})
			if err != nil {
				return "", err
			}
			paid, err := gyre.Receive[string](ctx, "paid")
			if err != nil {
				return "", err
			}
			wrap, err := gyre.InterruptWithin(ctx, wait, question, "plain")
			if err != nil {
				return "", err
			}
			return strings.Join(append(samples, in, paid, wrap), separator), gyre.Sleep(ctx, wait)
		}))
	}
	graph := build("Wrap it?", time.Millisecond, " ").JSON()
	thread := recording(graph)
	_, err := thread.Invoke(t.Context(), must(graph.Input([]byte(`"tea"`))))
	_ = pausedAt(t, err)
	wantSame(t, thread.Signal(t.Context(), "paid", "by card"))
	for _, err = thread.Invoke(t.Context(), nil); err != nil; _, err = thread.Invoke(t.Context(), nil) {
		time.Sleep(time.Until(pausedAt(t, err).Due))
	}
	file := export(t, thread)
	for range 5 {
		wantSame(t, gyretest.Replay(t.Context(), build("Wrap it?", time.Hour, " "), file))
	}
	wantDifference(t, gyretest.Replay(t.Context(), build("Box it?", time.Hour, " "), file), "-question: Wrap it?", "+question: Box it?")
	wantDifference(t, gyretest.Replay(t.Context(), build("Wrap it?", time.Hour, ";"), file), "the state at the end", "tea;by card;plain")
}

func TestReplayNamesWhatIsWrongWithItsFile(t *testing.T) {
	graph := newShop().graph()
	thread := must(graph.With(gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	must(thread.Invoke(t.Context(), agent.Say[desk]("hello")))
	file := export(t, thread)
	wantDifference(t, gyretest.Replay(t.Context(), graph, file), "gyre.Record()")

	wantSame(t, os.Truncate(file, 100))
	if err := gyretest.Replay(t.Context(), graph, file); !errors.Is(err, checkpoint.ErrDamaged) {
		t.Errorf("got %v for a file that is cut off", err)
	}
}
