// This program is an agent with a command line. Run it with --help.
package main

import (
	"log"

	"github.com/gyregraph/gyre/cli"
)

func main() {
	graph, err := newGraph(standIn)
	if err != nil {
		log.Fatal(err)
	}
	cli.Main(graph)
}
