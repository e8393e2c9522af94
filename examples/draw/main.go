// Draw writes the picture of an agent, as PNG, SVG or DOT by the file's name.
//
//	go run ./examples/draw out.png
package main

import (
	"bytes"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/draw"
)

var formats = map[string]func(io.Writer, gyre.Topology) error{".png": draw.PNG, ".svg": draw.SVG, ".dot": draw.DOT}

func main() {
	log.SetFlags(0)
	path := "agent.png"
	if len(os.Args) > 1 {
		path = os.Args[1]
	}
	write, ok := formats[strings.ToLower(filepath.Ext(path))]
	if !ok {
		log.Fatalf("%s: the name must end in .png, .svg or .dot", path)
	}

	graph, err := agent.New[agent.State](agent.Config{Model: chattest.New()})
	if err != nil {
		log.Fatal(err)
	}
	var picture bytes.Buffer
	if err := write(&picture, graph.Topology()); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(path, picture.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
	log.Println("wrote", path)
}
