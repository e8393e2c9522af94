package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/cli"
	"github.com/gyregraph/gyre/cmd/gyre/internal/samples"
	"github.com/gyregraph/gyre/draw"
	"github.com/gyregraph/gyre/server"
)

var demo = cli.Program{
	Graphs:   func(context.Context) ([]gyre.Hostable, error) { return samples.All(20 * time.Millisecond) },
	Pictures: map[string]cli.Painter{"png": draw.PNG, "svg": draw.SVG, "dot": draw.DOT},
	Server:   []server.Option{server.WithModels(samples.Model())},
}

func demoCommand() *cobra.Command {
	cmd := borrow(demo, "serve")
	cmd.Use, cmd.Short = "demo", "Serve sample graphs with the studio"
	cmd.Long = `Serve sample graphs, with the studio at /. They need no key and no network.

  agent      looks up orders, and needs approval for a refund: say "Refund order 7"
  research   reads sources in parallel, and writes in a subgraph: give it a topic
  review     redrafts a post until you accept it, then retries a flaky step`
	cmd.Example = "  gyre demo\n  gyre demo --addr 127.0.0.1:0 --db demo.db"
	db := cmd.Flag("db")
	db.Usage = "keep the threads in a SQLite `FILE` or at a postgres:// URL (default only until the demo ends)"
	serve := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if db.Value.String() != "" {
			return serve(cmd, args)
		}
		dir, err := os.MkdirTemp("", "gyre-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		if err := db.Value.Set(filepath.Join(dir, "demo.db")); err != nil {
			return err
		}
		return serve(cmd, args)
	}
	return cmd
}

func drawCommand() *cobra.Command {
	cmd := borrow(demo, "draw")
	cmd.Short = "Draw one of the demo's graphs"
	cmd.Example = "  gyre draw agent.png\n  gyre draw --graph research --expand research.svg"
	graph := cmd.Flag("graph")
	graph.Usage, graph.DefValue = "the graph's `NAME`: agent, research or review", "agent"
	_ = graph.Value.Set(graph.DefValue) // any string is valid
	return cmd
}
