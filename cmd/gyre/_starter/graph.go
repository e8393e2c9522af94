package main

import (
	"context"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// State is what the nodes share, and what a thread keeps.
type State struct {
	agent.State     // the conversation
	ModelCalls  int `json:"model_calls" gyre:"add"`
}

type countArgs struct {
	Text string `json:"text" jsonschema:"the text whose words to count"`
}

var tools = tool.Set{
	tool.New("count_words", "Counts the words in a text.", func(_ context.Context, args countArgs) (int, error) {
		return len(strings.Fields(args.Text)), nil
	}),
}

// newGraph lets a model call tools until it has an answer.
func newGraph(model chat.Model) (*gyre.Graph[State], error) {
	ask := func(ctx context.Context, s *State) (gyre.Update, error) {
		reply, err := agent.Generate(ctx, &s.Messages, model, chat.Request{Messages: s.Messages, Tools: tools.Specs()})
		if err != nil {
			return nil, err
		}
		return gyre.Updates{gyre.Append(&s.Messages, reply), gyre.Add(&s.ModelCalls, 1)}, nil
	}
	route := func(s *State) string {
		if len(s.PendingCalls()) > 0 {
			return "tools"
		}
		return gyre.End
	}
	runTools, err := agent.ToolNode[State](tools)
	if err != nil {
		return nil, err
	}
	return gyre.New[State]().
		AddNode("agent", ask).
		AddNode("tools", runTools).
		AddEdge(gyre.Start, "agent").
		AddConditionalEdges("agent", route, "tools", gyre.End).
		AddEdge("tools", "agent").
		Compile(gyre.WithName("agent"), gyre.StepLimit(50), gyre.Record())
}
