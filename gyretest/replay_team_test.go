package gyretest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/gyretest"
	"github.com/gyregraph/gyre/tool"
)

func TestReplayOfAHandoff(t *testing.T) {
	build := func(sales, billing chat.Model) *gyre.Graph[agent.SwarmState] {
		return must(agent.Swarm[agent.SwarmState]([]agent.Config{{Name: "sales", Model: sales}, {Name: "billing", Model: billing}}))
	}
	thread := recording(build(
		chattest.New(chattest.Call("transfer_to_billing", "{}")),
		chattest.New(chat.Assistant("Paid."), chat.Assistant("Bye.")),
	))
	for _, text := range []string{"my bill", "thanks"} {
		must(thread.Invoke(t.Context(), agent.Say[agent.SwarmState](text)))
	}
	file := export(t, thread)
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New(), chattest.New()), file))
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New(), chattest.New()), file, gyretest.RunTools()))
}

func TestReplayOfAPagedResultAndOfUsage(t *testing.T) {
	type counted struct {
		agent.State
		middleware.Spending
		middleware.UsageReport
	}
	build := func(model chat.Model) *gyre.Graph[counted] {
		dump := tool.New("dump", "Dumps.", func(context.Context, struct{}) (string, error) {
			return strings.Repeat("a line\n", 30_000), nil
		})
		limit := middleware.Limit(middleware.Limits{})
		return must(agent.New[counted](agent.Config{Model: model, Tools: tool.Set{dump}, Middleware: []agent.Middleware{limit}}))
	}
	thread := recording(build(chattest.Func(func(_ context.Context, req chat.Request) (reply chat.Message, _ error) {
		switch last := req.Messages.Last(); last.Name {
		case "":
			reply = chattest.Call("dump", "{}")
		case "dump":
			reply = chattest.Call("read_result", fmt.Sprintf(`{"id":%q,"offset":200000}`, last.ID))
		default:
			reply = chat.Assistant(fmt.Sprint("It failed: ", last.IsError))
		}
		reply.Response = &chat.Response{Finish: chat.FinishStop, Usage: chat.Usage{Input: rand.N(1000)}}
		return reply, nil
	})))
	if got := must(thread.Invoke(t.Context(), agent.Say[counted]("go"))).Messages.Last().Text(); got != "It failed: false" {
		t.Fatal(got)
	}
	file := export(t, thread)
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New()), file))
	wantSame(t, gyretest.Replay(t.Context(), build(chattest.New()), file, gyretest.RunTools()))
}

func TestReplayStopsWhereABreakpointDid(t *testing.T) {
	s := newShop()
	thread := recording(s.graph())
	_, err := thread.Invoke(t.Context(), agent.Say[desk]("refund"), gyre.BreakBefore("tools"))
	_ = pausedAt(t, err)
	wantSame(t, gyretest.Replay(t.Context(), s.graph(), export(t, thread)))

	must(thread.EditAs(t.Context(), "agent", func(d *desk) gyre.Update {
		reply := d.Messages.Last()
		reply.ToolCalls = reply.ToolCalls[:1]
		return gyre.Append(&d.Messages, reply)
	}))
	_, err = thread.Invoke(t.Context(), nil)
	_ = pausedAt(t, err)
	wantSame(t, gyretest.Replay(t.Context(), s.graph(), export(t, thread)))
}
