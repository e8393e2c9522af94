package remote_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/conformance/server/fixture/graphs"
	"github.com/gyregraph/gyre/remote"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDB(t *testing.T) *sqlite.DB {
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "gyre.db")))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// serve starts a server of ours, with the fixture's graphs and any others.
func serve(t *testing.T, others ...gyre.Hostable) remote.Config {
	all := slices.Concat(must(graphs.All()), others, []gyre.Hostable{must(graphs.Desk(nil))})
	srv := must(server.New(newDB(t), all, server.Key("k"), server.Logger(slog.New(slog.DiscardHandler))))
	web := httptest.NewServer(srv)
	t.Cleanup(func() {
		_ = srv.Shutdown(context.Background())
		web.Close()
	})
	return remote.Config{URL: web.URL, Key: "k"}
}

// anyServer is the one at AGENT_URL, by which conformance/server/check runs these tests against LangGraph's, or else ours.
func anyServer(t *testing.T) remote.Config {
	if url := os.Getenv("AGENT_URL"); url != "" {
		return remote.Config{URL: url, Key: os.Getenv("AGENT_API_KEY")}
	}
	return serve(t)
}

func open(config remote.Config, graph string) *remote.Graph {
	config.Graph = graph
	return must(remote.New(config))
}

func alone[S any](t *testing.T, node gyre.NodeFunc[S]) *gyre.Graph[S] {
	return must(gyre.New[S]().AddNode("call", node).AddEdge(gyre.Start, "call").AddEdge("call", gyre.End).Compile(gyre.WithSaver(newDB(t))))
}

type logged struct {
	Log []string `json:"log"`
}

// caller returns a thread whose one node takes the log of a remote graph.
func caller(t *testing.T, g *remote.Graph, input any) *gyre.Thread[logged] {
	return alone(t, func(ctx context.Context, s *logged) (gyre.Update, error) {
		out, err := remote.Call[logged](ctx, g, input)
		return gyre.Set(&s.Log, out.Log), err
	}).Thread("t")
}

func begin(*logged) gyre.Update { return nil }

func questionIn(t *testing.T, err error) gyre.Question {
	t.Helper()
	paused, ok := errors.AsType[*gyre.Paused](err)
	if !ok {
		t.Fatalf("got %v, want a pause", err)
	}
	return paused.Questions[0]
}

func TestANodePassesOnTokensAndAppendsOnlyWhatIsNew(t *testing.T) {
	t.Parallel()
	thread := alone(t, remote.Node[agent.State](open(anyServer(t), "tools"))).Thread("t")
	var text, args string
	for event, err := range thread.Stream(t.Context(), agent.Say[agent.State]("2+3"), gyre.Events(gyre.TokenEvents)) {
		switch data := must(event, err).Data.(type) {
		case chat.Delta:
			text += data.Text
		case chat.CallDelta:
			args += data.Call.Args
		}
	}
	if text != "Result: 5" || args != `{"a":2,"b":3}` {
		t.Errorf("streamed %q and %q", text, args)
	}
	state := must(thread.Invoke(t.Context(), agent.Say[agent.State]("4+5")))
	if len(state.Messages) != 8 || state.Messages.Last().Text() != "Result: 9" {
		t.Errorf("got %+v", state.Messages)
	}
}

func TestQuestionsPassThrough(t *testing.T) {
	t.Parallel()
	thread := caller(t, open(anyServer(t), "approval"), map[string]any{"request": "r", "dual": true})
	state, err := thread.Invoke(t.Context(), begin)
	for range 2 {
		q := questionIn(t, err)
		var asked struct{ By string }
		if err := json.Unmarshal(q.Value, &asked); err != nil {
			t.Fatal(err)
		}
		state, err = thread.Invoke(t.Context(), nil, gyre.Answer(q.ID, "for "+asked.By))
	}
	slices.Sort(state.Log)
	if want := []string{`audit:"for audit"`, "draft:r", "finish", `review:"for review"`}; err != nil || !slices.Equal(state.Log, want) {
		t.Errorf("got %q, %v", state.Log, err)
	}
}

// A crasher ends its caller once the server has started a run, and before the caller knows.
type crasher struct {
	crash   func()
	started atomic.Int32
}

func (c *crasher) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err == nil && r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/runs") {
		c.started.Add(1)
		c.crash()
		return nil, errors.Join(context.Canceled, response.Body.Close())
	}
	return response, err
}

func TestACallRejoinsItsRun(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancelCause(t.Context())
	transport := &crasher{crash: func() { cancel(gyre.ErrDrained) }}
	config := anyServer(t)
	config.Client = &http.Client{Transport: transport}
	thread := caller(t, open(config, "slow"), map[string]any{"label": "x", "ms": 200})
	if _, err := thread.Invoke(ctx, begin); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	thread.Evict()
	state := must(thread.Invoke(t.Context(), nil))
	if !slices.Equal(state.Log, []string{"begin:x", "work:x", "finish:x"}) || transport.started.Load() != 1 {
		t.Errorf("got %q from %d runs", state.Log, transport.started.Load())
	}
}

func TestAFailureIsReportedOutsideAGraphToo(t *testing.T) {
	t.Parallel()
	_, err := remote.Call[logged](t.Context(), open(anyServer(t), "slow"), map[string]any{"label": "x", "fail": true})
	if err == nil || !strings.Contains(err.Error(), "boom:x") {
		t.Errorf("got %v", err)
	}
}

func TestOursGoesOnAfterAFailureAndAsksAgainAfterABadAnswer(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	flaky := must(alone(t, func(ctx context.Context, s *logged) (gyre.Update, error) {
		if tries.Add(1) == 1 {
			return nil, errors.New("not yet")
		}
		n, err := gyre.Interrupt[int](ctx, "How many?")
		return gyre.Set(&s.Log, make([]string, n)), err
	}).With(gyre.WithName("flaky")))
	thread := caller(t, open(serve(t, flaky), "flaky"), logged{})
	if _, err := thread.Invoke(t.Context(), begin); err == nil || !strings.Contains(err.Error(), "not yet") {
		t.Fatal(err)
	}
	_, err := thread.Invoke(t.Context(), nil)
	_, err = thread.Invoke(t.Context(), nil, gyre.Answer(questionIn(t, err).ID, "many"))
	if state := must(thread.Invoke(t.Context(), nil, gyre.Answer(questionIn(t, err).ID, 2))); len(state.Log) != 2 {
		t.Errorf("got %q", state.Log)
	}
}

func TestOursAsksForApprovalThroughATool(t *testing.T) {
	t.Parallel()
	model := chattest.New(chattest.Call("desk", `{"task":"refund 7"}`), chat.Assistant("Done."))
	config := agent.Config{Model: model, Tools: tool.Set{open(serve(t), "desk").Tool("desk", "Refunds orders.")}}
	thread := must(agent.New[agent.State](config, gyre.WithSaver(newDB(t)))).Thread("t")
	_, err := thread.Invoke(t.Context(), agent.Say[agent.State]("Go."))
	q := questionIn(t, err)
	if want := `{"tool":"refund","call_id":"call_1_0","args":{"order":7}}`; string(q.Value) != want {
		t.Errorf("asked %s", q.Value)
	}
	state := must(thread.Invoke(t.Context(), nil, gyre.Answer(q.ID, middleware.Approval{Decision: middleware.Approved})))
	if got := state.Messages[2].Text(); got != "Results: refunded 7" {
		t.Errorf("the tool gave %q", got)
	}
}

func TestACallThatWasCancelledAtOnceGoesOn(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	transport := &crasher{crash: cancel}
	config := anyServer(t)
	config.Client = &http.Client{Transport: firstOnly{transport}}
	thread := caller(t, open(config, "slow"), map[string]any{"label": "x", "ms": 300})
	if _, err := thread.Invoke(ctx, begin); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if state := must(thread.Invoke(t.Context(), nil)); !slices.Equal(state.Log, []string{"begin:x", "work:x", "finish:x"}) {
		t.Errorf("got %q", state.Log)
	}
}

// firstOnly crashes the caller only at its first run.
type firstOnly struct{ *crasher }

func (f firstOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if f.started.Load() > 0 {
		return http.DefaultTransport.RoundTrip(r)
	}
	return f.crasher.RoundTrip(r)
}

func TestOursStopsWithItsCallerButOutlastsAShutdown(t *testing.T) {
	t.Parallel()
	began, stopped, finish := make(chan bool, 9), make(chan bool, 9), make(chan bool)
	work := must(alone(t, func(ctx context.Context, s *logged) (gyre.Update, error) {
		began <- true
		select {
		case <-ctx.Done():
			stopped <- true
			return nil, ctx.Err()
		case <-finish:
			return gyre.Set(&s.Log, []string{"done"}), nil
		}
	}).With(gyre.WithName("work")))
	far := open(serve(t, work), "work")
	near := must(alone(t, func(ctx context.Context, s *logged) (gyre.Update, error) {
		out, err := remote.Call[logged](ctx, far, logged{})
		return gyre.Set(&s.Log, out.Log), err
	}).With(gyre.WithName("near")))
	db := newDB(t)
	start := func() *server.Server { return must(server.New(db, []gyre.Hostable{near})) }
	ctx := t.Context()

	first := start()
	conversation := first.Operator().Conversation("near", "c")
	run := must(conversation.Start(ctx, server.Request{Input: logged{}}))
	<-began
	if err := run.Cancel(ctx); err != nil {
		t.Fatal(err)
	}
	<-stopped

	run = must(conversation.Start(ctx, server.Request{}))
	<-began
	now, cancel := context.WithCancel(ctx)
	cancel()
	_ = first.Shutdown(now)
	close(finish)

	second := start()
	defer func() { _ = second.Shutdown(context.Background()) }()
	run = must(second.Operator().Run(ctx, run.ID))
	var result logged
	if err := errors.Join(run.Wait(ctx), run.Result(ctx, &result)); err != nil || len(result.Log) != 1 || len(began)+len(stopped) > 0 {
		t.Errorf("got %q, %v after %d more starts and %d stops", result.Log, err, len(began), len(stopped))
	}
}

func TestOursKeepsAQuestionsRole(t *testing.T) {
	t.Parallel()
	review := must(alone(t, func(ctx context.Context, _ *logged) (gyre.Update, error) {
		_, err := gyre.Interrupt[bool](gyre.ForRole(ctx, "staff"), "Pay?")
		return nil, err
	}).With(gyre.WithName("review")))
	_, err := caller(t, open(serve(t, review), "review"), logged{}).Invoke(t.Context(), begin)
	if q := questionIn(t, err); q.Role != "staff" {
		t.Errorf("the question is for the role %q", q.Role)
	}
}
