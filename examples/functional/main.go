// Functional is an arithmetic agent with no graph: a plain loop whose model
// calls and tool calls are tasks. On a thread each result is saved, so a run
// that is continued after a failure repeats none that had finished.
//
//	go run ./examples/functional "Add 3 and 4, multiply the result by 6, then divide by 2."
package main

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
)

const maxRounds = 50

var tools = calc.Operations // add, multiply and divide

// callTool turns a failure into a message, for the model to read.
var callTool = gyre.NewTask("call_tool", tools.Run)

func newAgent(model chat.Model) (*gyre.Entrypoint[string, chat.Messages], error) {
	callModel := gyre.NewTask("call_model", func(ctx context.Context, messages chat.Messages) (chat.Message, error) {
		return chat.Generate(ctx, model, chat.Request{
			System:   "Use the tools for all arithmetic, and answer briefly.",
			Messages: messages,
			Tools:    tools.Specs(),
		})
	})
	return gyre.NewEntrypoint("agent", func(ctx context.Context, question string) (chat.Messages, error) {
		messages := chat.Messages{chat.User(question)}
		for range maxRounds {
			reply, err := callModel.Call(ctx, messages)
			if err != nil {
				return nil, err
			}
			messages = append(messages, reply)
			if len(reply.ToolCalls) == 0 {
				return messages, nil
			}
			results, err := callTool.Map(ctx, reply.ToolCalls) // in parallel
			if err != nil {
				return nil, err
			}
			messages = append(messages, results...)
		}
		return nil, errors.New("the model is still calling tools")
	}, gyre.WithSaver(checkpoint.NewMemory()))
}

func main() { demo.Main("Add 3 and 4, multiply the result by 6, then divide by 2.", run) }

func run(ctx context.Context, question string) error {
	model, err := connect.Model(standin.Stepwise)
	if err != nil {
		return err
	}
	agent, err := newAgent(model)
	if err != nil {
		return err
	}
	messages, err := agent.Thread("sums").Invoke(ctx, agent.Input(question))
	if err != nil {
		return err
	}
	demo.PrintTrail(messages)
	return nil
}
