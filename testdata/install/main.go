// This program is built in a module of its own by .ci/install.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
)

func main() {
	type state struct{ Text string }
	graph, err := gyre.New[state]().
		AddNode("greet", func(_ context.Context, s *state) (gyre.Update, error) {
			return gyre.Set(&s.Text, "Hello, "+s.Text+"!"), nil
		}).
		AddEdge(gyre.Start, "greet").
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(graph.Invoke(context.Background(), state{"Ada"}))
}
