// Support is a desk that serves two shops. Its bot looks up orders and products,
// plans a return, pays refunds, and hands over to a person. A large refund waits
// for that shop's staff. Each start is one turn, and all is kept in support.db.
//
//	go run ./examples/support "Where is order 1002?"    # as acme/customer
//	go run ./examples/support "Refund order 1001"
//	go run ./examples/support "acme/customer: approve"  # refused
//	go run ./examples/support "globex/staff: waiting"   # the other shop sees nothing
//	go run ./examples/support waiting                   # as acme/staff
//	go run ./examples/support approve                   # or reject
//	go run ./examples/support "globex/customer: Refund order 2001"
//	go run ./examples/support serve                     # the same desk over HTTP
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

// State is the conversation, and what the tools have done in it. Customers can write only its messages.
type State struct {
	agent.State
	Refunded []string `json:"refunded" gyre:"append"`
	Tickets  []string `json:"tickets" gyre:"append"`
}

func main() { demo.Main("Where is order 1002?", run) }

func run(ctx context.Context, input string) (err error) {
	model, err := connect.Model(standin.Shop)
	if err != nil {
		return err
	}
	graph, err := agent.New[State](agent.Config{
		Name:       "support",
		Model:      model,
		System:     "You serve a shop's customers. Look an order up before you act on it. Hand over what you can't solve.",
		Tools:      tools,
		Middleware: []agent.Middleware{middleware.Redact(middleware.CardNumber)},
	})
	if err != nil {
		return err
	}
	db, err := sqlite.Open("support.db")
	if err != nil {
		return err
	}
	defer db.Close()
	logins := newLogins()
	desk, err := server.New(db, []gyre.Hostable{graph}, server.Authenticate(logins.identify), server.Roles(findRole))
	if err != nil {
		return err
	}
	if input == "serve" {
		logins.print()
		return desk.ListenAndServe(ctx, server.DefaultAddr)
	}
	defer func() { err = errors.Join(err, desk.Shutdown(ctx)) }()

	// A client has the rights that its user has over HTTP.
	who, text := speaker(input)
	client := desk.As(who).WithRole(roleOf(who))
	switch text {
	case "waiting":
		return listWaiting(ctx, client)
	case "approve", "reject":
		return decide(ctx, client, middleware.Decision(text))
	}
	return say(ctx, client, text)
}

// speaker splits "WHO: TEXT". Without a name, it is Acme's customer or its staff.
func speaker(input string) (who, text string) {
	if who, text, named := strings.Cut(input, ": "); named && isKnown(who) {
		return who, text
	}
	if input == "waiting" || input == "approve" || input == "reject" {
		return "acme/staff", input
	}
	return "acme/customer", input
}

func say(ctx context.Context, customer *server.Client, text string) error {
	input := agent.State{Messages: chat.Messages{chat.User(text)}}
	turn, err := customer.Conversation("support", "main").Start(ctx, server.Request{Input: input})
	if err != nil {
		return err
	}
	return report(ctx, turn)
}

func listWaiting(ctx context.Context, client *server.Client) error {
	waiting, err := client.Waiting(ctx, 20)
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		fmt.Println("Nothing waits.")
	}
	for _, w := range waiting {
		fmt.Printf("%s: %s\n", w.Owner, describe(w.Questions[0]))
	}
	return nil
}

// decide answers the question that has waited longest.
func decide(ctx context.Context, client *server.Client, decision middleware.Decision) error {
	waiting, err := client.Waiting(ctx, 1)
	if err != nil {
		return err
	}
	if len(waiting) == 0 {
		return errors.New("nothing is waiting for approval")
	}
	answers := map[string]any{waiting[0].Questions[0].ID: middleware.Approval{Decision: decision}}
	rest, err := waiting[0].Conversation.Answer(ctx, answers, server.Request{})
	if err != nil {
		return err
	}
	return report(ctx, rest)
}

// report waits for a run, and prints how it ended.
func report(ctx context.Context, run *server.Run) error {
	if err := run.Wait(ctx); err != nil {
		return err
	}
	switch {
	case run.Status == server.Failed:
		return errors.New(run.Failure) // only an id: the server's log has the text
	case len(run.Questions) > 0:
		fmt.Printf("Waiting for approval: %s\nRun this again with \"approve\" or \"reject\".\n", describe(run.Questions[0]))
		return nil
	}
	var state State
	if err := run.Result(ctx, &state); err != nil {
		return err
	}
	fmt.Println(state.Messages.Last().Text())
	return nil
}

func describe(q gyre.Question) string {
	var request middleware.ApprovalRequest
	if err := json.Unmarshal(q.Value, &request); err != nil {
		return string(q.Value)
	}
	return fmt.Sprintf("%s %s", request.Tool, request.Args)
}
