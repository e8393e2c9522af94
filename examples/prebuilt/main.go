// Prebuilt gets the loop of the react example from agent.New, and gives it two
// tools, one of which needs the other's result.
//
//	go run ./examples/prebuilt "What is the temperature in Paris times 3?"
package main

import (
	"context"
	"hash/crc32"
	"strings"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/tool"
)

// Place is the weather tool's arguments. The model gets its schema.
type Place struct {
	City string `json:"city" jsonschema:"The city's name, without its country."`
}

// Weather is the tool's result. The model gets it as JSON.
type Weather struct {
	Celsius int `json:"celsius"`
}

// weather makes a temperature up from the city's name. Yours would ask a service.
func weather(_ context.Context, place Place) (Weather, error) {
	return Weather{Celsius: 5 + int(crc32.ChecksumIEEE([]byte(strings.ToLower(place.City)))%25)}, nil
}

func main() { demo.Main("What is the temperature in Paris times 3?", run) }

func run(ctx context.Context, question string) error {
	model, err := connect.Model(standin.Weather)
	if err != nil {
		return err
	}
	graph, err := agent.New[agent.State](agent.Config{
		Model:  model,
		System: "Use the tools for weather and arithmetic, and answer briefly.",
		Tools:  tool.Set{tool.New("weather", "Gives the temperature in a city.", weather), calc.Tool},
	})
	if err != nil {
		return err
	}
	out, err := graph.Invoke(ctx, agent.Ask[agent.State](question))
	if err != nil {
		return err
	}
	demo.PrintTrail(out.Messages)
	return nil
}
