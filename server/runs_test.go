package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

func TestRejoiningAfterAnyEventGivesTheRest(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	modes := `"stream_subgraphs": true, "stream_mode": ["values", "updates", "messages", "messages-tuple", "tools", "debug", "lifecycle", "events"]`
	for _, body := range []string{
		`{"assistant_id": "nested", "input": {"trail": "é", "ask": true}, ` + modes + `}`,
		`{"assistant_id": "tools", "input": {"messages": [{"role": "user", "content": "1+2 3+4"}]}, ` + modes + `}`,
	} {
		thread := s.thread()
		whole := slices.Collect(s.events("POST "+thread+"/runs/stream", body))
		run := thread + "/runs/" + whole[0].Data.text("run_id")
		if len(whole) < 20 {
			t.Fatalf("only %v", whole)
		}
		for k, e := range whole[:len(whole)-1] {
			same(t, s.replay(run, e.ID), whole[k+1:])
		}
	}
}

func TestOnlyNodesAreTasksAndAQuestionShowsAtEachDepth(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	sum := `{"assistant_id": "tools", "input": {"messages": [{"role": "user", "content": "1+2"}]}, "stream_mode": "tasks"}`
	listOf(dataOf(slices.Collect(s.events("POST /runs/stream", sum)), "tasks")).
		is(t, "*.name", `["agent", "agent", "tools", "tools", "agent", "agent"]`)

	var pauses []string
	for e := range s.events("POST /runs/stream", `{"assistant_id": "nested", "input": {"ask": true}, "stream_mode": "updates", "stream_subgraphs": true}`) {
		if name, _, _ := strings.Cut(e.Name, ":"); e.Data.text("__interrupt__.0.value") == "inner?" {
			pauses = append(pauses, name)
		}
	}
	same(t, pauses, []string{"updates|child", "updates"})
}

func TestAnEntrypointIsServed(t *testing.T) {
	t.Parallel()
	type greeting struct {
		Text string `json:"text"`
	}
	shout := gyre.NewTask("shout", func(_ context.Context, text string) (string, error) { return strings.ToUpper(text), nil })
	greet := must(gyre.NewEntrypoint("greet", func(ctx context.Context, name string) (greeting, error) {
		word, err := gyre.Interrupt[string](ctx, "which word?")
		if err == nil {
			word, err = shout.Call(ctx, word)
		}
		return greeting{word + " " + name}, err
	}))
	s := start(t, newFile(t), []gyre.Hostable{greet})
	thread := s.thread()
	s.ok("GET /assistants/greet/schemas", "").is(t, "input_schema.type", `"string"`)
	s.refused(422, "input", "POST "+thread+"/runs", `{"assistant_id": "greet", "input": 7}`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "greet", "input": "Ada"}`).is(t, "__interrupt__.*.value", `["which word?"]`)
	run := s.run(thread, `{"assistant_id": "greet", "command": {"resume": "hello"}, "stream_mode": "tasks"}`)
	s.ok("GET "+run+"/join", "").is(t, "", `{"text": "HELLO Ada"}`)
	tasks := listOf(dataOf(s.replay(run, "-1"), "tasks"))
	tasks.is(t, "*.name", `["greet", "shout", "shout", "greet"]`)
	tasks.is(t, "2.result", `"HELLO"`)
}

func TestEachWaiterGetsItsOwnRunsResult(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	first := s.run(thread, `{"assistant_id": "slow", "input": {"label": "a"}, "metadata": {"job": 7, "step": "mine"}}`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "b"}}`).is(t, "label", `"b"`)
	s.ok("GET "+first+"/join", "").is(t, "log", `["begin:a", "work:a", "finish:a"]`)
	s.ok("POST "+thread+"/history", `{"metadata": {"job": 7}}`).is(t, "*.metadata.step", "[3, 2, 1, 0, -1]")
}

func TestARunWithoutAThreadLeavesNone(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	view := s.ok("POST /runs/batch", `[{"assistant_id": "slow", "input": {"label": "a"}}]`)
	thread := "/threads/" + view.text("0.thread_id")
	s.ok("GET "+thread+"/runs/"+view.text("0.run_id")+"/join", "").is(t, "label", `"a"`)
	same(t, len(dataOf(s.replay("/runs/"+view.text("0.run_id"), "-1"), "values")), 4)
	s.refused(404, "thread", "GET "+thread, "")
	s.ok("POST /runs/wait", `{"assistant_id": "slow", "input": {"label": "kept"}, "on_completion": "keep"}`)
	s.ok("POST /threads/search", "").is(t, "*.values.label", `["kept"]`)
}

func TestCancellingAndDeleting(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil)
		thread := s.thread()
		running, queued, doomed := s.run(thread, endless), s.run(thread, endless), s.run(thread, endless)
		s.until(thread, "values.log", `["begin:x"]`)
		s.ok("GET "+thread+"/runs?status=pending", "").is(t, "*.run_id", `["`+idOf(queued)+`", "`+idOf(doomed)+`"]`)
		s.refused(409, "cancel it first", "DELETE "+running, "")
		s.ok("POST "+doomed+"/cancel?action=rollback&wait=1", "")
		s.ok("POST "+queued+"/cancel?reason=never+mind", "")
		s.ok("GET "+thread+"/runs", "").is(t, "*.cancel_reason", `["never mind", null]`)
		same(t, dataOf(s.replay(queued, "-1"), "end"), []string{`{"run_id":"` + idOf(queued) + `","status":"interrupted"}`})

		s.ok("POST /runs/cancel", `{"status": "running"}`)
		s.until(thread, "status", `"idle"`)
		s.refused(409, "rolled back", "POST "+running+"/cancel?action=rollback", "")

		s.until(s.run(thread, endless), "status", `"running"`)
		s.ok("DELETE "+thread, "")
		eventually(t, func() string {
			_, text, _ := s.try("POST /threads", `{"thread_id": "`+idOf(thread)+`", "metadata": {"graph_id": "slow"}}`)
			return doc(text).diff("values", "{}")
		})
		s.ok("GET "+thread+"/runs", "").is(t, "", "[]")
	})
}

func TestWebhook(t *testing.T) {
	t.Parallel()
	calls := make(chan doc, 1)
	var tries atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/hook":
			t.Error("a redirect was followed")
		case tries.Add(1) == 1:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
			calls <- doc(must(io.ReadAll(r.Body)))
		}
	}))
	defer receiver.Close()
	s := start(t, newFile(t), nil, server.AllowWebhooks(receiver.Listener.Addr().String()))
	body := `{"assistant_id": "slow", "input": {"label": "w"}, "webhook": "%s"}`
	s.refused(422, "not allowed", "POST /runs", fmt.Sprintf(body, receiver.URL+"@hooks.example.com/"))
	id := s.ok("POST /runs", fmt.Sprintf(body, receiver.URL+"/hook")).text("run_id")
	select {
	case call := <-calls:
		same(t, []string{call.text("run_id"), call.text("status"), call.text("values.label")}, []string{id, "success", "w"})
	case <-time.After(time.Minute):
		t.Fatal("the webhook was not called")
	}
}

func TestAThreadsStreamSpansItsRuns(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	s.run(thread, hello)
	s.run(thread, hello)
	var seen []string
	for e := range s.with("Last-Event-ID", "-").events("GET "+thread+"/stream?stream_mode=lifecycle&stream_mode=state_update", "") {
		if seen = append(seen, e.Name); len(seen) == 8 {
			e.Data.is(t, "status", `"run_done"`)
			break
		}
	}
	same(t, seen, slices.Repeat([]string{"metadata", "state_update", "state_update", "metadata"}, 2))
}

func TestCommandsThatOnlyRead(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	command := func(method, params string) doc {
		return s.ok("POST "+thread+"/commands", `{"id": 1, "method": "`+method+`", "params": `+params+`}`)
	}
	command("agent.getTree", "{}").is(t, "error", `"no_such_run"`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "nested", "input": {"trail": "s", "ask": true}}`)
	command("agent.getTree", "{}").is(t, "result.tree.children.*.status", `["interrupted"]`)
	command("state.get", `{"namespace": ["child"], "keys": ["trail"]}`).is(t, "result.values", `{"trail": "s>before>one"}`)
	command("state.listCheckpoints", `{"limit": 2}`).is(t, "result.checkpoints.*.step", "[1, 0]")
	command("state.fork", "{}").is(t, "error", `"not_supported"`)
	command("state.gte", "{}").is(t, "error", `"unknown_command"`)
	command("run.start", `{"assistant_id": "nested", "langsmith_tracer": {}}`).is(t, "message", `"langsmith_tracer: not supported by this server"`)
}

func TestObserverSeesRuns(t *testing.T) {
	t.Parallel()
	var seen atomic.Value
	s := start(t, newFile(t), nil, server.WithObserver(func(ctx context.Context, op any) (context.Context, func(error)) {
		if run, ok := op.(gyre.RunOp); ok {
			seen.Store(run.RunID)
		}
		return ctx, func(error) {}
	}))
	run := s.run(s.thread(), hello)
	s.ok("GET "+run+"/join", "")
	same(t, seen.Load(), any(idOf(run)))
}

func TestCommandsUpdateAndRoute(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "a"}, "interrupt_after": "*"}`).is(t, "log", `["begin:a"]`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow"}`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "command": {"update": [["label", "b"]], "goto": "finish"}}`).
		is(t, "log", `["begin:a", "work:a", "finish:a", "finish:b"]`)

	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "approval", "input": {"log": {"__overwrite__": []}}}`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "approval", "command": {"resume": null}}`).is(t, "log.1", `"review:null"`)
}

// eventBytes returns the stored size of a thread's events after a number.
func eventBytes(s *site, thread string, after int64) (size int) {
	filter := ledger.BatchFilter{Thread: idOf(thread), After: after}
	for {
		batches, _, err := ledger.Of(s.db).Batches(s.t.Context(), filter)
		same(s.t, err, nil)
		if len(batches) == 0 {
			return size
		}
		for _, batch := range batches {
			size += len(batch.Data)
			filter.After = batch.Last
		}
	}
}

func TestATurnStoresOnlyWhatItChanged(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), chain("ask", func(ctx context.Context, _ *notes) (string, error) { return gyre.Interrupt[string](ctx, "?") }))
	thread, modes := s.thread(), `"stream_mode": ["values", "tasks", "checkpoints"]`
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "ask", "input": {"log": ["`+strings.Repeat("x", 100_000)+`"]}}`)
	before := must(ledger.Of(s.db).Thread(t.Context(), idOf(thread))).Seq
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "ask", "input": {"log": ["next"]}, `+modes+`}`)
	run := s.run(thread, `{"assistant_id": "ask", "command": {"resume": "yes"}, `+modes+`}`)

	values := dataOf(s.replay(run, "-1"), "values")
	same(t, len(values), 2)
	doc(values[0]).is(t, "log.1", `"next"`)
	same(t, doc(values[1]).get(""), s.ok("GET "+thread, "").get("values"))
	if size := eventBytes(s, thread, before); size == 0 || size > 10_000 {
		t.Errorf("two runs on a state of 100 KB stored %d bytes of events", size)
	}

	s.ok("POST /threads/prune", `{"thread_ids": ["`+idOf(thread)+`"], "strategy": "keep_latest"}`)
	same(t, dataOf(s.replay(run, "-1"), "values"), values[1:])
}
