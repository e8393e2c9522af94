package middleware_test

import (
	"context"
	"errors"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type spender struct {
	agent.State
	middleware.Spending
}

func TestLimitOnModelCallsAndTokens(t *testing.T) {
	reply := agenttest.Calls("add", oneAndTwo)
	reply.Response = &chat.Response{Usage: chat.Usage{Input: 90, Output: 10}}
	for _, c := range []struct {
		limits middleware.Limits
		rounds [2]int32 // in all, after each of two turns
	}{
		{middleware.Limits{Turn: middleware.Counts{ModelCalls: 2}}, [2]int32{2, 4}},
		{middleware.Limits{Turn: middleware.Counts{ModelCalls: 2}, Thread: middleware.Counts{ModelCalls: 3}}, [2]int32{2, 3}},
		{middleware.Limits{Turn: middleware.Counts{Tokens: 250}}, [2]int32{3, 6}},
		{middleware.Limits{Thread: middleware.Counts{Tokens: 200}}, [2]int32{2, 2}},
	} {
		var adder agenttest.Adder
		model := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) { return reply, nil })
		thread := agenttest.Thread[spender](t, agent.Config{Model: model, Tools: tool.Set{adder.Tool()}, Middleware: use(middleware.Limit(c.limits))})
		for _, want := range c.rounds {
			// Continuing earns nothing more.
			for _, input := range []func(*spender) gyre.Update{agent.Say[spender]("go"), nil} {
				if _, err := thread().Invoke(t.Context(), input); !errors.Is(err, middleware.ErrLimit) || adder.Runs.Load() != want {
					t.Errorf("%+v: %d rounds, want %d: %v", c.limits, adder.Runs.Load(), want, err)
				}
			}
		}
	}
}

func TestLimitOnToolCalls(t *testing.T) {
	three := agenttest.Calls("add", oneAndTwo, "add", oneAndTwo, "add", oneAndTwo)
	limit := middleware.Limit(middleware.Limits{Turn: middleware.Counts{ToolCalls: 2}, Thread: middleware.Counts{ToolCalls: 3, Tokens: 1e6}})
	thread := agenttest.Thread[spender](t, agent.Config{Model: chattest.New(three, ok, three, ok), Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: use(limit)})
	out, err := thread().Invoke(t.Context(), agent.Say[spender]("go"))
	agenttest.Expect(t, out.Messages, err, "go | add()add()add() | =3 | =3 | !*limit* | ok")
	out, err = thread().Invoke(t.Context(), agent.Say[spender]("more"))
	agenttest.Expect(t, out.Messages, err, "* | more | add()add()add() | =3 | !*limit* | !*limit* | ok")
	if spent := out.Spent.Thread; spent.ToolCalls != 3 || spent.ModelCalls != 4 || spent.Tokens == 0 {
		t.Errorf("spent %+v", spent)
	}
}
