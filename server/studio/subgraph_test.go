package studio_test

import (
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
)

func TestStepsInsideASubgraph(t *testing.T) {
	g := make(gate)
	p := open(t, serve(t, writer(g)).url)
	p.run("held")
	p.click("Inside research")
	p.list(".inner", "search started")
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

func TestSubgraphOfAnotherClientsRun(t *testing.T) {
	s := serve(t, desk())
	p := s.openThread("desk", s.seed("desk", says(complaint)))
	p.click("Inside support")
	p.see(".inside", "No steps are on record")
	p.click("State of support, before tools")
	p.see(".inner", "messages 4 items")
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
	p.see(".message", "I found order 1042")
	p.click("Inside support")
	p.list(".inner", "agent", "tools", "agent", "tools waiting", "State of support, before tools")
	p.snap("nested-agent")
	p.click("Approve")
	p.steps("Input", "support")
	p.see(".call", "Refunded $49")
	p.count(".message", 4)

	// The step took two runs.
	p.selectStep("support")
	p.click("Inside support")
	p.list(".inner", "agent", "tools", "agent", "tools", "agent")
}
