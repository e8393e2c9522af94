package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

var refund = tool.New("refund", "Refunds an order.", func(_ context.Context, args struct {
	Order int `json:"order"`
}) (string, error) {
	return fmt.Sprintf("Order %d is refunded.", args.Order), nil
})

func ExampleApprove() {
	ctx := context.Background()
	model := chattest.New(chat.Assistant("", chat.ToolCall{ID: "c1", Name: "refund", Args: `{"order":7}`}), chat.Assistant("Done."))

	graph, err := agent.New[agent.State](agent.Config{
		Model:      model,
		Tools:      tool.Set{refund},
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		log.Fatal(err)
	}
	thread := graph.Thread("ada")
	out, err := thread.Invoke(ctx, agent.Say[agent.State]("Refund order 7."))
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		question := paused.Questions[0]
		fmt.Println(string(question.Value))
		out, err = thread.Invoke(ctx, nil, gyre.Answer(question.ID, middleware.Approval{Decision: middleware.Approved}))
	}
	fmt.Println(out.Messages.Last().Text(), err)
	// Output:
	// {"tool":"refund","call_id":"c1","args":{"order":7}}
	// Done. <nil>
}

func ExampleLimit() {
	reply := chat.Assistant("Hello.")
	reply.Response = &chat.Response{Usage: chat.Usage{Input: 10_000, Output: 1000}}
	model := chattest.New(reply)

	type State struct {
		agent.State
		middleware.Spending
		middleware.UsageReport
	}
	limit := middleware.Limit(middleware.Limits{
		Prices: chat.Prices{"my-model": {Input: 3, CacheRead: 0.3, Output: 15}}, // for a million tokens
		Thread: middleware.Counts{Cost: 5},
	})
	graph, err := agent.New[State](agent.Config{Model: namedModel{model, "my-model"}, Middleware: []agent.Middleware{limit}})
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), agent.Ask[State]("Hi."))
	fmt.Println(out.Spent.Thread.Cost, err)
	// Output: 0.045 <nil>
}

func Example() {
	model, spare := chattest.New(chat.Assistant("Noted.")), chattest.New()

	type State struct {
		agent.State
		middleware.Spending
		middleware.TodoList
	}
	graph, err := agent.New[State](agent.Config{
		Model: model,
		Tools: tool.Set{refund},
		Middleware: []agent.Middleware{
			middleware.Redact(),
			middleware.Limit(middleware.Limits{Turn: middleware.Counts{ToolCalls: 20}, Thread: middleware.Counts{Tokens: 2_000_000}}),
			middleware.Summarize(middleware.Summary{MaxTokens: 80_000}),
			middleware.Todos(),
			middleware.Approve("refund"),
			middleware.Fallback(spare),
			middleware.RetryModel(gyre.RetryPolicy{Attempts: 3}),
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), agent.Ask[State]("I am ada@example.com."))
	fmt.Println(out.Messages[0].Text(), out.Spent.Turn.ModelCalls, err)
	// Output: I am [email]. 1 <nil>
}
