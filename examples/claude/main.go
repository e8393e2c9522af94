// Claude is the arithmetic agent on Anthropic. Only the lines that open the
// model differ from any other provider.
//
//	ANTHROPIC_API_KEY=... go run ./examples/claude "Add 3 and 4, then multiply by 6."
package main

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/internal/modelname"
)

func openModel() (chat.Model, error) {
	model, err := anthropic.New(anthropic.Config{Model: cmp.Or(os.Getenv("ANTHROPIC_MODEL"), modelname.Anthropic)})
	if errors.Is(err, chat.ErrKey) {
		standin.Announce("Claude", "ANTHROPIC_API_KEY")
		return standin.Stepwise, nil
	}
	return model, err
}

func main() { demo.Main("Add 3 and 4, then multiply by 6.", run) }

func run(ctx context.Context, question string) error {
	model, err := openModel()
	if err != nil {
		return err
	}
	graph, err := agent.New[agent.State](agent.Config{
		Model:  model,
		System: "Use the tools for all arithmetic, and answer briefly.",
		Tools:  calc.Operations, // add, multiply and divide
	})
	if err != nil {
		return err
	}
	out, err := graph.Invoke(ctx, agent.Ask[agent.State](question))
	if err != nil {
		return err
	}
	demo.PrintTrail(out.Messages)
	return nil
}
