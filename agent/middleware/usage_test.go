package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type accounted struct {
	agent.State
	middleware.Spending
	middleware.UsageReport
}

// A namedModel describes itself.
type namedModel struct {
	chat.Model
	name string
}

func (m namedModel) Describe() chat.Info { return chat.Info{Model: m.name} }

var perCall = chat.Usage{Input: 1000, CacheRead: 500, CacheWrite: 250, Output: 100, Reasoning: 40}

// Each makes a call cost a whole number: 1 on small, and 8 on large.
var prices = chat.Prices{
	"small": {Input: 500, Output: 5000},
	"large": {Input: 4000, CacheRead: 2000, CacheWrite: 8000, Output: 40_000},
}

// billed returns a model whose replies each use perCall.
func billed(name string, replies ...chat.Message) chat.Model {
	for i := range replies {
		response := chat.Response{}
		if replies[i].Response != nil {
			response = *replies[i].Response
		}
		response.Usage = perCall
		replies[i].Response = &response
	}
	return namedModel{chattest.New(replies...), name}
}

func usageOf(calls int, cost float64) middleware.ModelUsage {
	return middleware.ModelUsage{
		Calls: calls, Input: calls * 1000, CacheRead: calls * 500, CacheWrite: calls * 250, Output: calls * 100, Reasoning: calls * 40, Cost: cost,
	}
}

func TestUsageIsCountedByModelAcrossSubAgentsSummariesAndRetries(t *testing.T) {
	cutOff := chat.Message{Plain: "and so", Response: &chat.Response{Finish: chat.FinishLength}}
	ask := agenttest.Simple("ask", func(ctx context.Context) (string, error) { return gyre.Interrupt[string](ctx, "?") })
	thread := agenttest.Thread[accounted](t, agent.Config{
		Model: billed("large", cutOff, agenttest.Calls("helper", `{"task":"a"}`), ok),
		Tools: helper(t, agent.Config{Model: billed("small", agenttest.Calls("ask", ""), ok), Tools: tool.Set{ask}}),
		Middleware: use(
			middleware.Limit(middleware.Limits{Prices: prices}),
			middleware.Summarize(middleware.Summary{MaxTokens: 500, KeepTokens: 1, Model: billed("small", ok)}),
			middleware.RetryModel(gyre.RetryPolicy{Attempts: 2, If: func(error) bool { return true }}),
		),
	})
	_, err := thread().Invoke(t.Context(), agent.Say[accounted]("go"))
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	want := middleware.Usage{"large": usageOf(3, 24), "small": usageOf(3, 3)}
	if err != nil || !maps.Equal(out.Usage, want) || out.Spent.Thread.Cost != 27 {
		t.Errorf("used %+v and spent %+v: %v", out.Usage, out.Spent, err)
	}
}

func TestClientsSeeUsageButNotTheLimitsCounts(t *testing.T) {
	config := agent.Config{Model: billed("large", ok), Middleware: use(middleware.Limit(middleware.Limits{Prices: prices}))}
	graph, err := agent.New[accounted](config)
	if err != nil {
		t.Fatal(err)
	}
	out, err := graph.JSON().Invoke(t.Context(), []byte(`{"messages":[{"type":"human","content":"go"}]}`))
	const want = `"usage":{"large":{"calls":1,"input_tokens":1000,"output_tokens":100,` +
		`"cache_read_tokens":500,"cache_write_tokens":250,"reasoning_tokens":40,"cost":8}}`
	if err != nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "spent") {
		t.Errorf("%s, %v", out, err)
	}
}

func TestALimitInMoney(t *testing.T) {
	call := agenttest.Calls("add", oneAndTwo)
	var adder agenttest.Adder
	thread := agenttest.Thread[accounted](t, agent.Config{
		Model:      billed("large", call, call, call, call),
		Tools:      tool.Set{adder.Tool()},
		Middleware: use(middleware.Limit(middleware.Limits{Prices: prices, Thread: middleware.Counts{Cost: 20}})),
	})
	for range 2 {
		_, err := thread().Invoke(t.Context(), agent.Say[accounted]("go"))
		if !errors.Is(err, middleware.ErrLimit) || adder.Runs.Load() != 3 {
			t.Errorf("after %d rounds: %v", adder.Runs.Load(), err)
		}
	}
}

func TestAModelWithoutAPriceGetsAroundNoLimit(t *testing.T) {
	limit := middleware.Limit(middleware.Limits{Prices: prices, Turn: middleware.Counts{Cost: 20}})
	for _, model := range []chat.Model{billed("other", ok), chattest.New(ok)} {
		thread := agenttest.Thread[accounted](t, agent.Config{Model: model, Middleware: use(limit)})
		if _, err := thread().Invoke(t.Context(), agent.Say[accounted]("go")); !strings.Contains(fmt.Sprint(err), "needs a price") {
			t.Error(err)
		}
	}
	unpriced := middleware.Limit(middleware.Limits{Turn: middleware.Counts{Cost: 20}})
	if _, err := agent.New[accounted](agent.Config{Model: chattest.New(), Middleware: use(unpriced)}); !strings.Contains(fmt.Sprint(err), "needs Prices") {
		t.Error(err)
	}
}
