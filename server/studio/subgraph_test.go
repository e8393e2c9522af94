package studio_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
)

func TestStepsInsideASubgraph(t *testing.T) {
	g := make(gate)
	p := open(t, serve(t, writer(g)).url)
	p.run("held")
	p.click("Inside research")
	p.list(".inner", "search unfinished")
	close(g)
	p.steps("Input", "plan", "research", "polish", "publish")

	p.selectStep("research")
	p.reload()
	p.click("Inside research")
	p.list(".inner", "search", "rank")
	p.clickOne(".inner button", "rank")
	p.see(".inner", "Wrote log 0 rank:held State after", "topic held", "log 2 items")
	p.snap("inside")
}

func TestSubgraphsAreReadFromTheThread(t *testing.T) {
	type batch struct {
		Topic string   `json:"topic"`
		Log   []string `json:"log" gyre:"append"`
	}
	note := func(_ context.Context, s *batch) (gyre.Update, error) { return gyre.Append(&s.Log, s.Topic), nil }
	child := must(gyre.New[batch]().AddNode("note", note).AddEdge(gyre.Start, "note").Compile(gyre.WithName("helper")))
	call := func(ctx context.Context, _ *batch) (gyre.Update, error) {
		_, err := child.Invoke(ctx, batch{Topic: "called"})
		return nil, err
	}
	spread := func(*batch) gyre.Route {
		return slices.Concat(gyre.Send("copy", batch{Topic: "a"}), gyre.Send("copy", batch{Topic: "b"}), gyre.Send("copy", batch{Topic: "c"}))
	}
	s := serve(t, must(gyre.New[batch]().
		AddNode("call", call).AddSubgraph("copy", child).
		AddEdge(gyre.Start, "call").AddFanOut("call", spread, "copy").
		Compile(gyre.WithName("batch"))))
	// A copy has no runs, and so no events.
	copied := s.post("threads/"+s.seed("batch", object{"topic": "x"})+"/copy", nil)["thread_id"].(string)
	p := s.openThread("batch", copied)
	p.selectStep("copy × 3")
	p.list(".task .title", "Inside copy 1", "Inside copy 2", "Inside copy 3")
	p.click("Inside copy 2")
	p.clickOne(".inner button", "note")
	p.see(".task", `"topic":"b"`, "Wrote log 0 b State after", "topic b")
	p.snap("copies")

	p.selectStep("call")
	p.click("Inside helper")
	p.clickOne(".inner button", "note")
	p.see(".inner", "Wrote log 0 called")
}

func desk() *gyre.Graph[agent.State] {
	return must(gyre.New[agent.State]().
		AddSubgraph("support", support(nil)).AddEdge(gyre.Start, "support").
		Compile(gyre.WithName("desk")))
}

func TestAgentInASubgraph(t *testing.T) {
	p := open(t, serve(t, desk()).url+"#open=support")
	p.say(complaint)
	p.see(".question", "Run refund?")
	p.reload()
	p.node("support:tools", "waiting")
	p.node("support:agent", "done")
	p.see(".message", "I found order 1042")
	p.click("Inside support")
	p.list(".inner", "agent", "tools", "agent", "tools waiting")
	p.snap("nested-agent")
	p.click("Approve")
	p.steps("Input", "support")
	p.see(".call", "Refunded $49")
	p.count(".message", 4)
	p.reload()
	p.node("support:tools", "done")

	// The step took two runs.
	p.selectStep("support")
	p.click("Inside support")
	p.list(".inner", "agent", "tools", "agent", "tools", "agent")
}
