package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
)

func TestTracesAndSearchesHidePrivateValues(t *testing.T) {
	type inner struct {
		Topic string `json:"topic"`
		Key   string `json:"key" gyre:"private"`
	}
	type outer struct {
		Topic string `json:"topic"`
		Token string `json:"token" gyre:"private"`
	}
	work := func(ctx context.Context, s *inner) (gyre.Update, error) {
		// Middleware keeps a result in this way before it is redacted.
		_, _, err := gyre.Once(ctx, "raw", func(context.Context) (string, gyre.Update, error) {
			return "hush", gyre.Set(&s.Topic, "hush"), nil
		})
		return gyre.Updates{gyre.Set(&s.Key, "hush"), gyre.Set(&s.Topic, "seen")}, err
	}
	child := must(gyre.New[inner]().AddNode("work", work).AddEdge(gyre.Start, "work").Compile())
	call := func(ctx context.Context, s *outer) (gyre.Update, error) {
		_, err := child.Invoke(ctx, inner{Key: "hush"})
		return gyre.Set(&s.Token, "hush"), err
	}
	spread := func(*outer) gyre.Route {
		return append(gyre.Send("call", outer{Token: "hush"}), gyre.Send("child", inner{Topic: "sent", Key: "hush"})...)
	}
	graph := must(gyre.New[outer]().AddNode("call", call).AddSubgraph("child", child).
		AddFanOut(gyre.Start, spread, "call", "child").Compile(gyre.WithName("secretive")))

	s := start(t, newFile(t), []gyre.Hostable{graph})
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "secretive", "input": {"topic": "Spring tides"}}`)
	route := "GET " + thread + "/trace/" + s.ok("GET "+thread+"/state", "").text("parent_checkpoint.checkpoint_id")
	trace := s.ok(route, "")
	if text := fmt.Sprint(trace.get("tasks")); strings.Contains(text, "hush") {
		t.Errorf("the trace shows a private value: %s", text)
	}
	trace.is(t, "tasks.1.input", `{"topic": "sent"}`)
	for _, host := range []string{"tasks.0.calls.0", "tasks.1"} {
		trace.is(t, host+".steps.1.tasks.0.writes", `[{"field": "topic", "value": "seen"}]`)
		s.ok(route+"/"+trace.text(host+".steps.2.checkpoint_id"), "").is(t, "", `{"topic": "seen"}`)
	}
	s.refused(404, "checkpoint", route+"/none", "")
	s.refused(404, "checkpoint", "GET "+thread+"/trace/none", "")

	s.ok("POST /threads/find", `{"query": "TIDES spr"}`).is(t, "threads.0.opening", `"topic: Spring tides"`)
	// What is left of a pruned thread is its state, private fields and all.
	s.ok("POST /threads/prune", `{"strategy": "keep_latest", "thread_ids": ["`+strings.TrimPrefix(thread, "/threads/")+`"]}`)
	s.ok("POST /threads/find", `{"query": "seen"}`).is(t, "threads.0.opening", `"topic: seen"`)
	s.ok("POST /threads/find", `{"query": "hush"}`).is(t, "threads", `[]`)
}

func TestATraceFollowsATaskAcrossAnEdit(t *testing.T) {
	type state struct {
		Topic string `json:"topic"`
	}
	pass := func(_ context.Context, s *state) (gyre.Update, error) { return gyre.Set(&s.Topic, "early"), nil }
	ask := func(ctx context.Context, _ *state) (gyre.Update, error) {
		_, err := gyre.Interrupt[bool](ctx, "Go on?")
		return nil, err
	}
	child := must(gyre.New[state]().AddNode("pass", pass).AddNode("ask", ask).AddEdge(gyre.Start, "pass").AddEdge("pass", "ask").Compile())
	graph := must(gyre.New[state]().AddSubgraph("child", child).AddNode("other", ask).
		AddEdge(gyre.Start, "child").AddEdge(gyre.Start, "other").Compile(gyre.WithName("pair")))

	s := start(t, newFile(t), []gyre.Hostable{graph})
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "pair", "input": {}}`)
	edit := fmt.Sprintf(`{"values": {"topic": "edited"}, "as_node": "other", "if_head": %q}`,
		s.ok("GET "+thread+"/state", "").text("checkpoint.checkpoint_id"))
	route := "GET " + thread + "/trace/" + s.ok("POST "+thread+"/state", edit).text("checkpoint.checkpoint_id")
	s.refused(409, "has changed", "POST "+thread+"/state", edit)

	trace := s.ok(route, "")
	trace.is(t, "edit", `[{"field": "topic", "value": "edited"}]`)
	trace.is(t, "tasks.0.status", `"waiting"`)
	trace.is(t, "tasks.0.steps.1.tasks.0.name", `"pass"`)
	s.ok(route+"/"+trace.text("tasks.0.steps.2.checkpoint_id"), "").is(t, "topic", `"early"`)
}
