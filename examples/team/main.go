// Team has a lead hand one conversation to three agents in turn: one
// researches, one summarizes and one reviews.
//
//	go run ./examples/team "goroutines and channels"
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

func main() { demo.Main("goroutines and channels", run) }

func run(ctx context.Context, topic string) error {
	model, err := connect.Model(standin.Team)
	if err != nil {
		return err
	}
	search, err := connect.Search(tavily.Config{MaxResults: 3})
	if err != nil {
		return err
	}
	lead := agent.Config{
		Name:   "lead",
		Model:  model,
		System: "Have the topic researched, then summarized, then reviewed. Answer with the final summary.",
	}
	graph, err := agent.Supervisor[agent.State](lead, []agent.Config{{
		Name:        "researcher",
		Description: "Searches the web.",
		Model:       model,
		System:      "Research the topic, and list the facts with their sources.",
		Tools:       tool.Set{search},
	}, {
		Name:        "summarizer",
		Description: "Sums up the research.",
		Model:       model,
		System:      "Summarize the research in a few sentences, and keep the sources.",
	}, {
		Name:        "reviewer",
		Description: "Checks the summary.",
		Model:       model,
		System:      "Review the summary against the research. Approve it, or say what is wrong.",
	}})
	if err != nil {
		return err
	}
	out, err := graph.Invoke(ctx, agent.Ask[agent.State](topic))
	if err != nil {
		return err
	}
	for _, m := range out.Messages {
		if m.Role == chat.RoleAssistant && m.Text() != "" {
			fmt.Printf("# %s\n%s\n\n", m.Name, m.Text())
		}
	}
	return nil
}
