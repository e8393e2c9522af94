// Mcp gives an agent the tools of MCP servers: those in the file that MCP_CONFIG
// names, or else the one in server.go, which it starts as a child process.
//
//	go run ./examples/mcp "What is 2 to the power of 64?"
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/tool/mcp"
)

const serveFlag = "--serve"

func servers() ([]mcp.Server, error) {
	if path := os.Getenv("MCP_CONFIG"); path != "" {
		return mcp.Load(path)
	}
	self, err := os.Executable()
	return []mcp.Server{{Command: self, Args: []string{serveFlag}}}, err
}

func main() { demo.Main("What is 2 to the power of 64?", run) }

func run(ctx context.Context, question string) error {
	if question == serveFlag {
		return serve(ctx)
	}
	model, err := connect.Model(standin.Calculator)
	if err != nil {
		return err
	}
	list, err := servers()
	if err != nil {
		return err
	}
	client, err := mcp.Connect(ctx, list...)
	if err != nil {
		return err
	}
	defer client.Close()
	fmt.Println("MCP tools:", client.Tools().Names())

	graph, err := agent.New[agent.State](agent.Config{Model: model, Tools: client.Tools()})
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
