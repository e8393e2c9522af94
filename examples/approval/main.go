// Approval has a refund wait for a person. The question is kept in the file
// approval.db, so the program exits meanwhile. An answer counts only once.
//
//	go run ./examples/approval 7        # asks to refund order 7
//	go run ./examples/approval 7 yes    # or no
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/sqlite"
)

// State is one order's refund.
type State struct {
	Order  string `json:"order"`
	Status string `json:"status"`
}

// review runs twice: up to its question, and from the top once there is an answer.
func review(ctx context.Context, s *State) (gyre.Update, error) {
	approved, err := gyre.Interrupt[bool](ctx, "Refund order "+s.Order+"?")
	if err != nil {
		return nil, err
	}
	if !approved {
		return gyre.Set(&s.Status, "declined"), nil
	}
	return gyre.Goto("pay"), nil
}

// pay would give its payment service gyre.TaskID(ctx) as an idempotency key.
func pay(_ context.Context, s *State) (gyre.Update, error) {
	fmt.Printf("Paying the refund for order %s.\n", s.Order)
	return gyre.Set(&s.Status, "paid"), nil
}

func main() { demo.Main("7", run) }

func run(ctx context.Context, input string) error {
	order, answer, _ := strings.Cut(strings.ToLower(input), " ")
	if strings.Trim(order, "0123456789") != "" || answer != "" && answer != "yes" && answer != "no" {
		return errors.New(`give an order's number and then, to answer, yes or no, as in "7 yes"`)
	}
	db, err := sqlite.Open("approval.db")
	if err != nil {
		return err
	}
	defer db.Close()
	graph, err := gyre.New[State]().
		AddNode("review", review, gyre.To("pay")).
		AddNode("pay", pay).
		AddEdge(gyre.Start, "review").
		Compile(gyre.WithSaver(db))
	if err != nil {
		return err
	}

	thread := graph.Thread("refund-" + order)
	before, err := thread.State(ctx)
	if err != nil {
		return err
	}
	var out State
	switch {
	case answer != "" && len(before.Questions) == 0:
		return fmt.Errorf("no refund of order %s is waiting for an answer", order)
	case answer != "":
		out, err = thread.Invoke(ctx, nil, gyre.Answer(before.Questions[0].ID, answer == "yes"))
	case before.ID == "": // a new thread
		out, err = thread.Invoke(ctx, func(s *State) gyre.Update { return gyre.Set(&s.Order, order) })
	default: // go on from wherever it stopped
		out, err = thread.Invoke(ctx, nil)
	}
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		fmt.Printf("Waiting for a person: %s\nRun this again with \"%s yes\" or \"%[2]s no\".\n", paused.Questions[0].Value, order)
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Printf("The refund of order %s was %s.\n", out.Order, out.Status)
	return nil
}
