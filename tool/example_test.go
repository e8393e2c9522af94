package tool_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type Unit string

func (Unit) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{"celsius", "fahrenheit"}}
}

func ExampleNew() {
	type Args struct {
		City string `json:"city" jsonschema:"The city, in English."`
		Unit Unit   `json:"unit,omitempty"`
	}
	weather := tool.New("weather", "Gives a city's weather.", func(_ context.Context, args Args) (string, error) {
		return "Sunny in " + args.City, nil
	}, tool.Timeout(10*time.Second))

	fmt.Println(string(weather.Spec().Schema))
	result, _ := weather.Call(context.Background(), nil, `{"city": "Oslo"}`)
	fmt.Println(result.Text)
	_, err := weather.Call(context.Background(), nil, `{}`)
	fmt.Println(err)
	// Output:
	// {"type":"object","properties":{"city":{"type":"string","description":"The city, in English."},"unit":{"type":"string","enum":["celsius","fahrenheit"]}},"required":["city"],"additionalProperties":false}
	// Sunny in Oslo
	// invalid arguments: missing properties: ["city"]
}

func ExampleWithState() {
	type Shop struct {
		agent.State
		Cart []string `json:"cart" gyre:"append"`
	}
	type Args struct {
		Item string `json:"item"`
	}
	add := tool.WithState("add_to_cart", "Puts an item in the cart.",
		func(_ context.Context, s *Shop, args Args) (string, gyre.Update, error) {
			return "Added.", gyre.Append(&s.Cart, args.Item), nil
		})

	model := chattest.New(chattest.Call("add_to_cart", `{"item":"tea"}`), chat.Assistant("Done."))
	graph, err := agent.New[Shop](agent.Config{Model: model, Tools: tool.Set{add}})
	if err != nil {
		log.Fatal(err)
	}
	out, err := graph.Invoke(context.Background(), agent.Ask[Shop]("I'd like tea."))
	fmt.Println(out.Cart, err)
	// Output: [tea] <nil>
}
