package draw_test

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"log"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/draw"
)

func ExamplePNG() {
	type State struct{ Name string }
	graph, err := gyre.New[State]().
		AddNode("greet", func(context.Context, *State) (gyre.Update, error) { return nil, nil }).
		AddEdge(gyre.Start, "greet").
		AddEdge("greet", gyre.End).
		Compile()
	if err != nil {
		log.Fatal(err)
	}

	var picture bytes.Buffer
	if err := draw.PNG(&picture, graph.Topology().Expand()); err != nil {
		log.Fatal(err)
	}

	size, format, err := image.DecodeConfig(&picture)
	fmt.Println(format, size.Height > size.Width, err)
	// Output: png true <nil>
}
