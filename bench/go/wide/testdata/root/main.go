// Root is a program that imports only package gyre, for bench/cold to build.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
)

type state struct {
	Count int `gyre:"add"`
}

func main() {
	graph, err := gyre.New[state]().
		AddNode("count", func(_ context.Context, s *state) (gyre.Update, error) { return gyre.Add(&s.Count, 1), nil }).
		AddEdge(gyre.Start, "count").
		Compile()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(graph.Invoke(context.Background(), state{}))
}
