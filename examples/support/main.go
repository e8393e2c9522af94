// Support is a shop's bot. It looks up orders and products, plans a return,
// needs approval for a refund, and hands over to a person. Each start is one
// turn of a conversation that is kept in the file support.db.
//
//	go run ./examples/support "Where is order 1002?"
//	go run ./examples/support "Do you sell teapots?"
//	go run ./examples/support "I want to return order 1001."
//	go run ./examples/support "Please refund it."
//	go run ./examples/support approve    # or reject, as the shop's staff
//	go run ./examples/support "Let me talk to a person."
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/sqlite"
)

// State is the conversation, and what the tools have done in it.
type State struct {
	agent.State
	Refunded []string `json:"refunded" gyre:"append"`
	Tickets  []string `json:"tickets" gyre:"append"`
}

func main() { demo.Main("Where is order 1002?", run) }

func run(ctx context.Context, input string) error {
	model, err := connect.Model(standin.Shop)
	if err != nil {
		return err
	}
	db, err := sqlite.Open("support.db")
	if err != nil {
		return err
	}
	defer db.Close()
	graph, err := agent.New[State](agent.Config{
		Model:      model,
		System:     "You serve a shop's customers. Look an order up before you act on it. Hand over what you can't solve.",
		Tools:      tools,
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}, gyre.WithSaver(db))
	if err != nil {
		return err
	}

	out, err := takeTurn(ctx, graph.Thread("customer"), input)
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		var request middleware.ApprovalRequest
		if err := json.Unmarshal(paused.Questions[0].Value, &request); err != nil {
			return err
		}
		fmt.Printf("Waiting for approval: %s %s\nRun this again with \"approve\" or \"reject\".\n", request.Tool, request.Args)
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Println(out.Messages.Last().Text())
	return nil
}

// takeTurn passes on the staff's decision, or else the customer's message. In a
// real shop the two would come through different doors.
func takeTurn(ctx context.Context, thread *gyre.Thread[State], input string) (State, error) {
	decision := middleware.Decision(input)
	if decision != middleware.Approved && decision != middleware.Rejected {
		return thread.Invoke(ctx, agent.Say[State](input))
	}
	now, err := thread.State(ctx)
	if err != nil {
		return State{}, err
	}
	if len(now.Questions) == 0 {
		return State{}, errors.New("nothing is waiting for approval")
	}
	return thread.Invoke(ctx, nil, gyre.Answer(now.Questions[0].ID, middleware.Approval{Decision: decision}))
}
