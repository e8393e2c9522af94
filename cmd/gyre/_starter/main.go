// This program is an agent with a command line. Run it with --help.
package main

import (
	"context"
	"os"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/cli"
	"github.com/gyregraph/gyre/server"
)

func main() {
	model := standIn
	program := cli.Program{
		Graphs: func(context.Context) ([]gyre.Hostable, error) {
			graph, err := newGraph(model)
			return []gyre.Hostable{graph}, err
		},
		// The studio's "Edit and try" sends a changed request to this model.
		Server: []server.Option{server.WithModels(model)},
	}
	os.Exit(cli.Execute(context.Background(), program.Command()))
}
