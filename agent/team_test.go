package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

var askPerson = agenttest.Simple("ask", func(ctx context.Context) (string, error) { return gyre.Interrupt[string](ctx, "?") })

func TestAPauseResumesDeepInsideAnAgentTool(t *testing.T) {
	var adder agenttest.Adder
	clerk := must(agent.New[state](agent.Config{
		Model: chattest.New(agenttest.Calls("add", oneAndTwo), agenttest.Calls("ask", ""), chat.Assistant("clerk's answer")),
		Tools: tool.Set{adder.Tool(), askPerson},
	}))
	model := chattest.New(agenttest.Calls("clerk", `{"task":"add"}`), chat.Assistant("manager's answer"))
	manager := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{agent.AsTool("clerk", "", clerk)}}))
	thread := agenttest.Thread[state](t, agent.Config{
		Model: chattest.New(agenttest.Calls("manager", `{"task":"delegate"}`), chat.Assistant("ok")),
		Tools: tool.Set{agent.AsTool("manager", "", manager)},
	})
	_, err := thread().Invoke(t.Context(), say("go"))
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	agenttest.Expect(t, out.Messages, err, "go | manager() | =manager's answer | ok")
	agenttest.Expect(t, model.Requests()[1].Messages, nil, "delegate | clerk() | =clerk's answer")
	if n := adder.Runs.Load(); n != 1 {
		t.Errorf("add ran %d times", n)
	}
}

func TestSwarmRemembersWhoIsActive(t *testing.T) {
	agents := []agent.Config{
		{Name: "triage", Model: chattest.New(agenttest.Calls("transfer_to_billing", "", "transfer_to_sales", ""))},
		{Name: "sales", Model: chattest.New()},
		{Name: "billing", Model: chattest.New(agenttest.Calls("ask", ""), chat.Assistant("refunded"), chat.Assistant("welcome")), Tools: tool.Set{askPerson}},
	}
	saver := checkpoint.NewMemory()
	thread := func() *gyre.Thread[agent.SwarmState] {
		return must(agent.Swarm[agent.SwarmState](agents, gyre.WithSaver(saver))).Thread("t")
	}
	_, err := thread().Invoke(t.Context(), agent.Say[agent.SwarmState]("refund"))
	must(thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes")))
	out, err := thread().Invoke(t.Context(), agent.Say[agent.SwarmState]("thanks"))
	agenttest.Expect(t, out.Messages, err, "refund | transfer_to_billing()transfer_to_sales() | =*billing. | !*one handoff* | ask() | =yes | refunded | thanks | welcome")
	if out.Active != "billing" || out.Messages.Last().Name != "billing" {
		t.Errorf("%q is active, and %q spoke", out.Active, out.Messages.Last().Name)
	}
}

func TestHandoffsCannotGoOnForever(t *testing.T) {
	passTo := func(name string) chat.Model {
		return chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
			return agenttest.Calls("transfer_to_"+name, ""), nil
		})
	}
	swarm := must(agent.Swarm[agent.SwarmState]([]agent.Config{{Name: "a", Model: passTo("b")}, {Name: "b", Model: passTo("a")}}))
	if _, err := swarm.Invoke(t.Context(), agent.SwarmState{}, gyre.Input(agent.Say[agent.SwarmState]("go"))); !errors.Is(err, agent.ErrModelCalls) {
		t.Error(err)
	}
}

func TestSupervisor(t *testing.T) {
	lead := chattest.New(agenttest.Calls("transfer_to_writer", ""), agenttest.Calls("transfer_to_critic", ""), chat.Assistant("final"))
	thread := must(agent.Supervisor[state](agent.Config{Name: "lead", Model: lead}, []agent.Config{
		{Name: "writer", Description: "Writes.", Model: chattest.New(chat.Assistant("draft"))},
		{Name: "critic", Model: chattest.New(agenttest.Calls("ask", ""), chat.Assistant("good")), Tools: tool.Set{askPerson}},
	}, gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	_, err := thread.Invoke(t.Context(), say("go"))
	out, err := thread.Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	agenttest.Expect(t, out.Messages, err, "go | transfer_to_writer() | =* | draft | transfer_to_critic() | =* | ask() | =yes | good | final")
	second := lead.Requests()[1]
	agenttest.Expect(t, second.Messages, nil, "* | draft | That was the answer of writer*")
	if !strings.Contains(second.Tools[0].Description, "Writes.") {
		t.Error(second.Tools)
	}
}

func TestTeamMistakes(t *testing.T) {
	model := chattest.New()
	for want, agents := range map[string][]agent.Config{
		"needs agents":  nil,
		"needs a Name":  {{Model: model}},
		`"a": no Model`: {{Name: "a"}},
		`"a"`:           {{Name: "a", Model: model}, {Name: "a", Model: model}},
	} {
		if _, err := agent.Swarm[agent.SwarmState](agents); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestADrainStopsInsideAnAgentTool(t *testing.T) {
	drain := make(chan struct{})
	stop := agenttest.Simple("stop", func(context.Context) (string, error) { close(drain); return "", nil })
	clerk := must(agent.New[state](agent.Config{Model: chattest.New(agenttest.Calls("stop", ""), chat.Assistant("done")), Tools: tool.Set{stop}}))
	thread := agenttest.Thread[state](t, agent.Config{
		Model:      chattest.New(agenttest.Calls("clerk", `{"task":"work"}`), chat.Assistant("ok")),
		Tools:      tool.Set{agent.AsTool("clerk", "", clerk)},
		Middleware: []agent.Middleware{middleware.RetryTools(gyre.RetryPolicy{})},
	})
	if _, err := thread().Invoke(t.Context(), say("go"), gyre.DrainOn(drain)); !errors.Is(err, gyre.ErrDrained) {
		t.Fatal(err)
	}
	out, err := thread().Invoke(t.Context(), nil)
	agenttest.Expect(t, out.Messages, err, "go | clerk() | =done | ok")
}
