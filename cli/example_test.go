package cli_test

import (
	"context"
	"log"
	"os"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/cli"
	"github.com/gyregraph/gyre/draw"
	"github.com/gyregraph/gyre/server"
)

var model = chattest.New(chat.Assistant("Hello."))

func ExampleMain() {
	graph, err := agent.New[agent.State](agent.Config{Name: "helper", Model: model})
	if err != nil {
		log.Fatal(err)
	}
	cli.Main(graph)
}

func ExampleProgram() {
	program := cli.Program{
		Graphs: func(context.Context) ([]gyre.Hostable, error) {
			graph, err := agent.New[agent.State](agent.Config{Name: "helper", Model: model})
			return []gyre.Hostable{graph}, err
		},
		Pictures: map[string]cli.Painter{"png": draw.PNG, "svg": draw.SVG, "dot": draw.DOT},
		Server:   []server.Option{server.AllowOrigins("https://app.example.com")},
	}
	os.Exit(cli.Execute(context.Background(), program.Command()))
}
