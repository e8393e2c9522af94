// Routing picks a node with a switch: a sum is calculated, and anything else
// takes the default route and is answered as chat.
//
//	go run ./examples/routing "10 * 8"
//	go run ./examples/routing "Good morning"
package main

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
)

// State is an input and its answer.
type State struct {
	Input  string `json:"input"`
	Answer string `json:"answer"`
}

// classify is the router. It returns a label, which the switch maps to a node.
func classify(s *State) string {
	if _, err := calc.Parse(s.Input); err == nil {
		return "sum"
	}
	return "text"
}

func calculate(_ context.Context, s *State) (gyre.Update, error) {
	value, err := calc.Eval(s.Input)
	if err != nil {
		return nil, err
	}
	return gyre.Set(&s.Answer, "calculator: "+s.Input+" = "+value), nil
}

func converse(model chat.Model) gyre.NodeFunc[State] {
	return func(ctx context.Context, s *State) (gyre.Update, error) {
		reply, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User(s.Input)}})
		if err != nil {
			return nil, err
		}
		return gyre.Set(&s.Answer, "chat: "+reply.Text()), nil
	}
}

func main() { demo.Main("10 * 8", run) }

func run(ctx context.Context, input string) error {
	model, err := connect.Model(standin.Chat)
	if err != nil {
		return err
	}
	graph, err := gyre.New[State]().
		AddNode("calculate", calculate).
		AddNode("chat", converse(model)).
		AddSwitch(gyre.Start, classify, map[string]string{
			"sum":          "calculate",
			gyre.Otherwise: "chat",
		}).
		Compile()
	if err != nil {
		return err
	}
	out, err := graph.Invoke(ctx, State{Input: input})
	if err != nil {
		return err
	}
	fmt.Println(out.Answer)
	return nil
}
