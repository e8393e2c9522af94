// Memory is a chat that remembers across starts of the program, because its
// thread is in the file memory.db.
//
//	go run ./examples/memory "My name is Ada."
//	go run ./examples/memory "What is my name?"
package main

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/sqlite"
)

func main() { demo.Main("My name is Ada.", run) }

func run(ctx context.Context, message string) error {
	model, err := connect.Model(standin.Chat)
	if err != nil {
		return err
	}
	db, err := sqlite.Open("memory.db")
	if err != nil {
		return err
	}
	defer db.Close()
	graph, err := agent.New[agent.State](agent.Config{Model: model}, gyre.WithSaver(db))
	if err != nil {
		return err
	}

	// The input is only what is new. Another id would be another conversation.
	out, err := graph.Thread("chat").Invoke(ctx, agent.Say[agent.State](message))
	if err != nil {
		return err
	}
	fmt.Println(out.Messages.Last().Text())
	fmt.Printf("(%d messages in memory.db)\n", len(out.Messages))
	return nil
}
