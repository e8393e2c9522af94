package agent_test

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// A counter calls add(round, 1) for so many rounds, and then repeats the result.
type counter struct{ rounds int }

func (c counter) Stream(_ context.Context, req chat.Request) iter.Seq2[chat.Delta, error] {
	messages := req.Messages
	return func(yield func(chat.Delta, error) bool) {
		round := 0
		if last := &messages[len(messages)-1]; last.Role == chat.RoleTool {
			round, _ = strconv.Atoi(last.Plain)
		}
		n := strconv.Itoa(round)
		if round == c.rounds {
			yield(chat.Delta{Text: n}, nil)
			return
		}
		usage := chat.Usage{Input: 20 * len(messages), Output: 10}
		yield(chat.Delta{Call: &chat.ToolCall{ID: "c" + n, Name: "add", Args: `{"a":` + n + `,"b":1}`}, Response: &chat.Response{Usage: usage}}, nil)
	}
}

func benchmarkRounds[S any, P agent.StatePointer[S]](b *testing.B, config agent.Config) {
	for _, rounds := range []int{10, 100, 1000} {
		b.Run(strconv.Itoa(rounds), func(b *testing.B) {
			config.Model, config.MaxModelCalls = counter{rounds}, rounds+1
			graph, input := must(agent.New[S, P](config)), gyre.Input(agent.Say[S, P]("go"))
			b.ReportAllocs()
			for b.Loop() {
				out := must(graph.Invoke(b.Context(), *new(S), input))
				if got := must(agent.Embedded[state](&out)).Messages.Last().Text(); got != strconv.Itoa(rounds) {
					b.Fatal(got)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rounds), "ns/round")
		})
	}
}

func BenchmarkRounds(b *testing.B) {
	benchmarkRounds[state](b, agent.Config{Tools: tool.Set{new(agenttest.Adder).Tool()}})
}

func BenchmarkRoundsWith100Tools(b *testing.B) {
	tools := tool.Set{new(agenttest.Adder).Tool()}
	for i := range 99 {
		tools = append(tools, agenttest.Simple(fmt.Sprint("idle", i), nil))
	}
	benchmarkRounds[state](b, agent.Config{Tools: tools})
}

func BenchmarkRoundsWithMiddleware(b *testing.B) {
	type full struct {
		agent.State
		middleware.Spending
		middleware.TodoList
	}
	benchmarkRounds[full](b, agent.Config{Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: []agent.Middleware{
		middleware.Redact(),
		middleware.Limit(middleware.Limits{Run: middleware.Counts{ModelCalls: 1e4, ToolCalls: 1e4, Tokens: 1e9}}),
		middleware.Summarize(middleware.Summary{MaxTokens: 100_000}),
		middleware.ClearToolResults(100_000, 3),
		middleware.Trim(100_000),
		middleware.Todos(),
		middleware.AllowTools(func(context.Context, *full, string) bool { return true }),
		middleware.Approve("write_todos"),
		middleware.Fallback(counter{}),
		middleware.RetryModel(gyre.RetryPolicy{}),
		middleware.RetryTools(gyre.RetryPolicy{}),
	}})
}

func BenchmarkRoundsOnAThread(b *testing.B) {
	for _, rounds := range []int{10, 100, 1000} {
		b.Run(strconv.Itoa(rounds), func(b *testing.B) {
			config := agent.Config{Model: counter{rounds}, Tools: tool.Set{new(agenttest.Adder).Tool()}, MaxModelCalls: rounds + 1}
			thread := agenttest.Thread[state](b, config)()
			b.ReportAllocs()
			for b.Loop() {
				must(thread.Invoke(b.Context(), say("go")))
				if err := thread.Delete(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rounds), "ns/round")
		})
	}
}
