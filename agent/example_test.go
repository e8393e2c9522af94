package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/store"
	"github.com/gyregraph/gyre/tool"
)

type AddArgs struct {
	A int `json:"a"`
	B int `json:"b"`
}

var add = tool.New("add", "Adds two integers.", func(_ context.Context, args AddArgs) (int, error) {
	return args.A + args.B, nil
})

func ExampleNew() {
	ctx := context.Background()
	model := chattest.New(chattest.Call("add", `{"a":2,"b":3}`), chat.Assistant("It is 5."))

	graph, err := agent.New[agent.State](agent.Config{
		Model:  model,
		System: "Use the tools for arithmetic.",
		Tools:  tool.Set{add},
	}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Thread("ada").Invoke(ctx, agent.Say[agent.State]("What is 2 + 3?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(out.Messages.Last().Text())
	// Output: It is 5.
}

func ExampleToolNode() {
	model := chattest.New(chattest.Call("add", `{"a":2,"b":3}`), chat.Assistant("It is 5."))
	tools := tool.Set{add}

	ask := func(ctx context.Context, s *agent.State) (gyre.Update, error) {
		reply, err := agent.Generate(ctx, &s.Messages, model, chat.Request{Messages: s.Messages, Tools: tools.Specs()})
		if err != nil {
			return nil, err
		}
		return gyre.Append(&s.Messages, reply), nil
	}
	route := func(s *agent.State) string {
		if len(s.PendingCalls()) > 0 {
			return "tools"
		}
		return gyre.End
	}
	runTools, err := agent.ToolNode[agent.State](tools)
	if err != nil {
		log.Fatal(err)
	}
	graph, err := gyre.New[agent.State]().
		AddNode("agent", ask).
		AddNode("tools", runTools).
		AddEdge(gyre.Start, "agent").
		AddConditionalEdges("agent", route, "tools", gyre.End).
		AddEdge("tools", "agent").
		Compile()
	if err != nil {
		log.Fatal(err)
	}

	question := agent.Ask[agent.State]("What is 2 + 3?")
	for event, err := range graph.Stream(context.Background(), question) {
		if err != nil {
			log.Fatal(err)
		}
		switch data := event.Data.(type) {
		case chat.Delta:
			fmt.Print(data.Text)
		case agent.ToolEnd:
			fmt.Println(data.Call.Name, data.Call.Args, "gave", data.Result.Text())
		}
	}
	// Output:
	// add {"a":2,"b":3} gave 5
	// It is 5.
}

func ExampleAnswerIn() {
	model := chattest.New(chattest.Call(chat.AnswerTool, `{"urgent":true,"team":"billing"}`))

	type Triage struct {
		Urgent bool   `json:"urgent"`
		Team   string `json:"team"`
	}
	type State struct {
		agent.State
		Triage Triage `json:"triage"`
	}
	graph, err := agent.New[State](agent.Config{
		Model:  model,
		Answer: agent.AnswerIn(func(s *State) *Triage { return &s.Triage }),
	})
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), agent.Ask[State]("I was charged twice!"))
	fmt.Println(out.Triage, err)
	// Output: {true billing} <nil>
}

func ExampleSwarm() {
	model := chattest.New(chattest.Call("transfer_to_billing", `{}`), chat.Assistant("Which invoice?"))

	graph, err := agent.Swarm[agent.SwarmState]([]agent.Config{
		{Name: "triage", Description: "Finds out what the customer needs.", Model: model},
		{Name: "billing", Description: "Handles invoices and refunds.", Model: model, Tools: tool.Set{add}},
	}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Thread("ada").Invoke(context.Background(), agent.Say[agent.SwarmState]("My invoice is wrong."))
	fmt.Println(out.Active+":", out.Messages.Last().Text(), err)
	// Output: billing: Which invoice? <nil>
}

func ExampleMiddleware() {
	type State struct {
		agent.State
		Tokens int `json:"tokens" gyre:"add"`
	}
	countTokens := agent.Middleware{
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			s, err := agent.Embedded[State](call.State)
			if err != nil {
				return agent.Reply{}, err
			}
			call.Request.MaxTokens = 4000
			reply, err := next(ctx, call)
			reply.Update = gyre.Updates{reply.Update, gyre.Add(&s.Tokens, reply.Message.Usage().Total())}
			return reply, err
		},
	}

	reply := chat.Assistant("Hello.")
	reply.Response = &chat.Response{Usage: chat.Usage{Input: 10, Output: 2}}
	graph, err := agent.New[State](agent.Config{Model: chattest.New(reply), Middleware: []agent.Middleware{countTokens}})
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), agent.Ask[State]("Hi."))
	fmt.Println(out.Tokens, err)
	// Output: 12 <nil>
}

// An agent that remembers a user across threads: a tool writes to the store, and
// middleware puts what is there in the instructions.
func Example_memory() {
	type Fact struct {
		Text string `json:"text"`
	}
	facts := []string{"facts"}
	remember := tool.New("remember", "Keeps a fact about the user.", func(ctx context.Context, fact Fact) (string, error) {
		mine, ok := store.FromContext(ctx)
		if !ok {
			return "", errors.New("the run has no store")
		}
		return "Kept.", mine.Put(ctx, facts, gyre.TaskID(ctx), fact)
	})
	recall := agent.Middleware{
		Tools: tool.Set{remember},
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			mine, ok := store.FromContext(ctx)
			if !ok {
				return agent.Reply{}, errors.New("the run has no store")
			}
			items, err := mine.Search(ctx, store.Query{Prefix: facts, Limit: 50})
			if err != nil {
				return agent.Reply{}, err
			}
			for _, item := range items {
				call.Request.System += "\nKnown of the user: " + string(item.Value)
			}
			return next(ctx, call)
		},
	}

	model := chattest.New(chattest.Call("remember", `{"text":"Likes tea"}`), chat.Assistant("Noted."), chat.Assistant("Tea?"))
	graph, err := agent.New[agent.State](agent.Config{Model: model, Middleware: []agent.Middleware{recall}})
	if err != nil {
		log.Fatal(err)
	}
	ctx := store.NewContext(context.Background(), store.NewMemory().Within("users", "ada"))
	for _, text := range []string{"I like tea.", "What shall I drink?"} {
		if _, err := graph.Invoke(ctx, agent.Ask[agent.State](text)); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(model.Requests()[2].System)
	// Output: Known of the user: {"text":"Likes tea"}
}

func ExampleSay_steering() {
	ctx := context.Background()
	var thread *gyre.Thread[agent.State]
	build := tool.New("build", "Builds the program.", func(context.Context, struct{}) (string, error) {
		// This stands for a person who speaks while the tool runs.
		err := thread.Post(ctx, agent.Say[agent.State]("Use staging."))
		return "Built.", err
	})
	model := chattest.New(chat.Assistant("", chat.ToolCall{Name: "build"}), chat.Assistant("It goes to staging."))
	graph, err := agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{build}}, gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		log.Fatal(err)
	}
	thread = graph.Thread("ada")
	out, err := thread.Invoke(ctx, agent.Say[agent.State]("Deploy it."))
	if err != nil {
		log.Fatal(err)
	}
	for _, m := range out.Messages[2:] {
		fmt.Println(m.Text())
	}
	// Output:
	// Built.
	// Use staging.
	// It goes to staging.
}
