// Openai is an agent with one model adapter, for bench/cold to build.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat/openai"
)

func main() {
	model, err := openai.New(openai.Config{Model: "gpt-5"})
	if err != nil {
		log.Fatal(err)
	}
	graph, err := agent.New[agent.State](agent.Config{Model: model})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(graph.Invoke(context.Background(), agent.State{}, gyre.Input(agent.Say[agent.State]("Hello"))))
}
