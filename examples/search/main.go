// Search answers from the web through Tavily, and shows each search as it starts.
//
//	TAVILY_API_KEY=... go run ./examples/search "What is a goroutine?"
package main

import (
	"context"
	"fmt"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/tavily"
)

func main() { demo.Main("What is a goroutine?", run) }

func run(ctx context.Context, question string) error {
	model, err := connect.Model(standin.Searcher)
	if err != nil {
		return err
	}
	search, err := connect.Search(tavily.Config{MaxResults: 3}) // tavily.New, if there is a key
	if err != nil {
		return err
	}
	graph, err := agent.New[agent.State](agent.Config{
		Model:         model,
		System:        "Search before you answer, and give the address of each source.",
		Tools:         tool.Set{search},
		MaxModelCalls: 10,
	})
	if err != nil {
		return err
	}
	for event, err := range graph.Stream(ctx, agent.Ask[agent.State](question)) {
		if err != nil {
			return err
		}
		switch data := event.Data.(type) {
		case agent.ToolStart:
			fmt.Printf("[%s %s]\n", data.Call.Name, data.Call.Args)
		case chat.Delta:
			fmt.Print(data.Text)
		}
	}
	fmt.Println()
	return nil
}
