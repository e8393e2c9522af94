// Timetravel runs a graph, lists its checkpoints, replays it from one of them,
// and forks it there with another state. The first run's history stays.
//
//	go run ./examples/timetravel Lisbon
package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/examples/internal/demo"
)

// State is a trip being planned.
type State struct {
	City      string `json:"city"`
	Transport string `json:"transport"`
	Ticket    string `json:"ticket"`
}

func choose(_ context.Context, s *State) (gyre.Update, error) {
	return gyre.Set(&s.Transport, "plane"), nil
}

func book(_ context.Context, s *State) (gyre.Update, error) {
	fmt.Println("  booking a", s.Transport, "to", s.City)
	return gyre.Set(&s.Ticket, s.Transport+" to "+s.City), nil
}

func main() { demo.Main("Lisbon", run) }

func run(ctx context.Context, city string) error {
	graph, err := gyre.New[State]().
		AddNode("choose", choose).
		AddNode("book", book).
		AddEdge(gyre.Start, "choose").
		AddEdge("choose", "book").
		Compile(gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		return err
	}
	thread := graph.Thread("trip")

	fmt.Println("First run:")
	if _, err := thread.Invoke(ctx, func(s *State) gyre.Update { return gyre.Set(&s.City, city) }); err != nil {
		return err
	}
	var beforeBooking *gyre.Thread[State]
	for snapshot, err := range thread.History(ctx) {
		if err != nil {
			return err
		}
		if slices.Contains(snapshot.Next, "book") {
			beforeBooking = thread.At(snapshot.ID)
		}
	}

	fmt.Println("Replay from before the booking:")
	if _, err := beforeBooking.Invoke(ctx, nil); err != nil {
		return err
	}

	fmt.Println("Fork there, by train:")
	if _, err := beforeBooking.Edit(ctx, func(s *State) gyre.Update { return gyre.Set(&s.Transport, "train") }); err != nil {
		return err
	}
	if _, err := thread.Invoke(ctx, nil); err != nil { // the edit is now the thread's head
		return err
	}

	fmt.Println("History of all branches, newest first:")
	for snapshot, err := range thread.History(ctx) {
		if err != nil {
			return err
		}
		fmt.Printf("  step %2d %-6s next %v, ticket %q\n", snapshot.Step, snapshot.Source, snapshot.Next, snapshot.State.Ticket)
	}
	return nil
}
