// React builds an agent by hand: a node that asks the model, a node that runs
// the tools it asks for, and a loop between them.
//
//	go run ./examples/react "What is 125 * 8 * 3?"
package main

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/tool"
)

// State is a conversation and a counter.
type State struct {
	agent.State
	ModelCalls int `json:"model_calls" gyre:"add"`
}

var tools = tool.Set{calc.Tool}

func ask(model chat.Model) gyre.NodeFunc[State] {
	return func(ctx context.Context, s *State) (gyre.Update, error) {
		reply, err := chat.Generate(ctx, model, chat.Request{
			System:   "Use the calculator for all arithmetic, and answer briefly.",
			Messages: s.Messages,
			Tools:    tools.Specs(),
		})
		if err != nil {
			return nil, err
		}
		return gyre.Updates{gyre.Append(&s.Messages, reply), gyre.Add(&s.ModelCalls, 1)}, nil
	}
}

func route(s *State) string {
	if len(s.PendingCalls()) > 0 {
		return "tools"
	}
	return gyre.End
}

func main() { demo.Main("What is 125 * 8 * 3?", run) }

func run(ctx context.Context, question string) error {
	model, err := connect.Model(standin.Calculator)
	if err != nil {
		return err
	}
	runTools, err := agent.ToolNode[State](tools)
	if err != nil {
		return err
	}
	graph, err := gyre.New[State]().
		AddNode("agent", ask(model)).
		AddNode("tools", runTools).
		AddEdge(gyre.Start, "agent").
		AddConditionalEdges("agent", route, "tools", gyre.End).
		AddEdge("tools", "agent").
		Compile(gyre.StepLimit(25)) // in case the model never stops calling tools
	if err != nil {
		return err
	}

	for event, err := range graph.Stream(ctx, agent.Ask[State](question)) {
		if err != nil {
			return err
		}
		switch data := event.Data.(type) {
		case chat.Delta:
			fmt.Print(data.Text)
		case chat.Message: // a tool's result, or a whole reply after its tokens
			if data.Role == chat.RoleAssistant && data.Text() != "" {
				fmt.Print("\n\n")
			}
		case gyre.Result[State]:
			demo.PrintTrail(data.State.Messages)
			fmt.Println("model calls:", data.State.ModelCalls)
		}
	}
	return nil
}
