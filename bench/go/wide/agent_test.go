package wide

import (
	"context"
	"iter"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

type lookup struct {
	Round int      `json:"round" jsonschema:"how many lookups came before"`
	Query string   `json:"query" jsonschema:"the words to look for"`
	Tags  []string `json:"tags,omitempty" jsonschema:"labels that every result must have"`
}

// lookups returns tools that each answer with 400 bytes.
func lookups(n int) (tools tool.Set) {
	for i := range n {
		result := prose(400)
		tools = append(tools, tool.New("lookup"+strconv.Itoa(i), prose(120), func(context.Context, lookup) (string, error) { return result, nil }))
	}
	return tools
}

// A researcher calls one of the tools on offer in each round, and then answers.
// It keeps count by the ID of its last call, which survives any middleware.
type researcher struct{ rounds int }

func (r researcher) Stream(_ context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		round, _ := strconv.Atoi(req.Messages.Last().ToolCallID)
		if round == r.rounds {
			yield(chat.Chunk{Text: "done"}, nil)
			return
		}
		call := chat.ToolCall{
			ID: strconv.Itoa(round + 1), Name: req.Tools[rand.N(min(len(req.Tools), 5))].Name,
			Args: `{"round":` + strconv.Itoa(round) + `,"query":"what became of the order"}`,
		}
		usage := chat.Usage{Input: 60 * len(req.Messages), Output: 20}
		yield(chat.Chunk{Call: &call, Response: &chat.Response{Usage: usage}}, nil)
	}
}

type equipped struct {
	agent.State
	middleware.Spending
	middleware.TodoList
}

// allMiddleware is set for a model that reads so many tokens.
func allMiddleware(window int) []agent.Middleware {
	says := func(text string) chat.Model {
		return chattest.Func(func(context.Context, chat.Request) (chat.Message, error) { return chat.Assistant(text), nil })
	}
	picker := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		return chattest.Call(chat.AnswerTool, `{"tools":["lookup3","lookup14","lookup15","lookup92","lookup65"]}`), nil
	})
	return []agent.Middleware{
		middleware.Redact(),
		middleware.Limit(middleware.Limits{Turn: middleware.Counts{ModelCalls: 1e4, ToolCalls: 1e4, Tokens: 1e9}}),
		middleware.Summarize(middleware.Summary{MaxTokens: window, Model: says(prose(2000))}),
		middleware.ClearToolResults(window/2, 3),
		middleware.Trim(window),
		middleware.Todos(),
		middleware.AllowTools(func(_ context.Context, _ *equipped, name string) bool { return name != "lookup99" }),
		middleware.PickTools(picker, 5),
		middleware.Approve("write_todos"),
		middleware.Fallback(says("unused")),
		middleware.RetryModel(gyre.RetryPolicy{}),
		middleware.RetryTools(gyre.RetryPolicy{}),
	}
}

// One question takes so many rounds, each of which adds about 120 tokens.
func BenchmarkAgent(b *testing.B) {
	trim, clearOld := middleware.Trim(8000), middleware.ClearToolResults(4000, 3)
	for _, setup := range []struct {
		name   string
		config agent.Config
	}{
		{"1-tool", agent.Config{Tools: lookups(1)}},
		{"100-tools", agent.Config{Tools: lookups(100)}},
		{"trim-then-clear", agent.Config{Tools: lookups(1), Middleware: []agent.Middleware{trim, clearOld}}},
		{"clear-then-trim", agent.Config{Tools: lookups(1), Middleware: []agent.Middleware{clearOld, trim}}},
		{"100-tools-all-middleware", agent.Config{Tools: lookups(100), Middleware: allMiddleware(100_000)}},
	} {
		b.Run(setup.name, func(b *testing.B) {
			atSizes(b, 1000, func(b *testing.B, rounds int) {
				setup.config.Model, setup.config.MaxModelCalls = researcher{rounds}, rounds+1
				graph := must(agent.New[equipped](setup.config, gyre.WithSaver(checkpoint.NewMemory())))
				say := agent.Say[equipped](prose(200))
				run := func(name string, invoke func() equipped) {
					b.Run(name, func(b *testing.B) {
						b.ReportAllocs()
						for b.Loop() {
							expect(b, invoke().Messages.Last().Text(), "done")
						}
						per(b, rounds, "round")
					})
				}
				run("alone", func() equipped { return must(graph.Invoke(ctx, equipped{}, gyre.Input(say))) })
				run("thread", func() equipped {
					check(graph.Thread("t").Delete(ctx))
					return must(graph.Thread("t").Invoke(ctx, say))
				})
			})
		})
	}
}

// One more turn of a chat that has so many messages, with all middleware and a window that holds them.
func BenchmarkAgentTurn(b *testing.B) {
	atSizes(b, 10_000, func(b *testing.B, messages int) {
		config := agent.Config{Model: researcher{1}, Tools: lookups(100), Middleware: allMiddleware(1e8)}
		graph := must(agent.New[equipped](config))
		input := equipped{State: agent.State{Messages: history(messages)}}
		for b.Loop() {
			expect(b, must(graph.Invoke(ctx, input)).Messages.Last().Text(), "done")
		}
		per(b, messages, "message")
	})
}

// history returns turns of a question, a call, its result and an answer, and then a question.
func history(messages int) (all chat.Messages) {
	for i := range messages / 4 {
		call := chat.ToolCall{ID: "call_" + strconv.Itoa(i), Name: "lookup0", Args: `{"round":1,"query":"` + prose(40) + `"}`}
		all = append(all, chat.User(prose(200)), chat.Assistant("", call), call.Result(prose(1000)), chat.Assistant(prose(600)))
	}
	return append(all, chat.User(prose(200)))
}
