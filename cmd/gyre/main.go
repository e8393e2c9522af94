// Gyre tries Gyre out, starts projects, talks to models and manages stored threads.
//
//	gyre demo      serve sample graphs with the studio
//	gyre new DIR   write a small project
//	gyre chat      talk to a model, with tools from MCP servers
//	gyre threads   list, inspect, move and delete the threads in a database
//	gyre draw      draw a sample graph
//	gyre version   print the version
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gyregraph/gyre/cli"
)

func main() {
	os.Exit(cli.Execute(context.Background(), rootCommand()))
}

func rootCommand() *cobra.Command {
	build, _ := debug.ReadBuildInfo()
	root := &cobra.Command{
		Use:   "gyre",
		Short: "Stateful agents and workflows as graphs, in Go",
		Example: `  gyre demo
  gyre new my-agent
  gyre chat --model ollama:qwen3:8b
  gyre threads list --db gyre.db`,
		Version: describeBuild(build),
	}
	root.SetVersionTemplate("gyre {{.Version}}\n")
	root.AddCommand(demoCommand(), newCommand(build), chatCommand(), threadsCommand(), drawCommand(), versionCommand())
	root.AddCommand(borrow(cli.Program{}, "users"), borrow(cli.Program{}, "encrypt"))
	return root
}

const databaseUsage = "a SQLite `FILE` or a postgres:// URL (default $GYRE_DB, else gyre.db)"

func threadsCommand() *cobra.Command {
	cmd := borrow(cli.Program{}, "threads")
	cmd.Flag("db").Usage = databaseUsage
	posting, _, _ := cmd.Find([]string{"post"})
	posting.Hidden = true // it needs the graph, and says so
	importing, _, _ := cmd.Find([]string{"import"})
	importing.Flag("graph").Usage = "the `NAME` of the thread's graph, under which the studio lists it"
	return cmd
}

// borrow returns one of the commands that package cli gives a program.
func borrow(p cli.Program, name string) *cobra.Command {
	cmd, _, err := p.Command().Find([]string{name})
	if err != nil {
		panic(err)
	}
	return cmd
}
