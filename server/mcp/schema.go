package mcp

import (
	"encoding/json"
	"maps"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server"
)

type properties = map[string]*jsonschema.Schema

// A tool is a graph as one caller may call it.
type tool struct {
	config
	client *server.Client
	graph  *server.Graph
	key    string

	// The names of the arguments that are not the graph's.
	conversationArg, answersArg string
	// wrapped says that the graph's input is no object, and so is the argument "input".
	wrapped bool
}

func (c config) newTool(client *server.Client, graph *server.Graph, key string) *tool {
	unused := func(name string) string {
		for graph.Input.Properties[name] != nil {
			name += "_"
		}
		return name
	}
	return &tool{
		config:          c,
		client:          client,
		graph:           graph,
		key:             key,
		conversationArg: unused("conversation_id"),
		answersArg:      unused("answers"),
		wrapped:         graph.Entrypoint && graph.Input.Properties == nil,
	}
}

func (t *tool) describe() *sdk.Tool {
	arguments := properties{}
	for name, schema := range t.graph.Input.Properties {
		arguments[name] = embeddable(schema)
	}
	if t.wrapped {
		arguments["input"] = embeddable(t.graph.Input)
	}
	if t.graph.Chat && arguments["messages"] != nil {
		arguments["messages"] = &jsonschema.Schema{Type: "string", Description: "What to say to the agent."}
	}
	arguments[t.conversationArg] = &jsonschema.Schema{
		Type:        "string",
		Description: "Continues the conversation that an earlier result named. Leave it out to begin one. Alone, it reports how that stands.",
	}
	arguments[t.answersArg] = &jsonschema.Schema{
		Type:        "object",
		Description: "The user's answers, by question id, to the questions in an earlier result. Give its " + t.conversationArg + " too.",
	}
	return &sdk.Tool{
		Name:         t.graph.Name,
		Description:  t.graph.Description,
		InputSchema:  &jsonschema.Schema{Type: "object", Properties: arguments},
		OutputSchema: t.outputSchema(),
	}
}

// A report is a call's structured result.
type report struct {
	Conversation string          `json:"conversation_id"`
	Status       server.Status   `json:"status"`
	Reply        string          `json:"reply,omitempty"`
	State        json.RawMessage `json:"state,omitempty"`
	Questions    []gyre.Question `json:"questions,omitempty"`
}

func (t *tool) outputSchema() *jsonschema.Schema {
	state := *embeddable(t.graph.Output)
	if t.graph.Chat {
		state.Properties = maps.Clone(state.Properties)
		state.PropertyOrder = nil
		delete(state.Properties, "messages")
	}
	return &jsonschema.Schema{
		Type:     "object",
		Required: []string{"conversation_id", "status"},
		Properties: properties{
			"conversation_id": {Type: "string"},
			"status":          {Type: "string", Description: "finished, paused, failed, cancelled, pending or running"},
			"reply":           {Type: "string"},
			"state":           &state,
			"questions":       {Type: "array", Items: &jsonschema.Schema{Type: "object"}},
		},
	}
}

// embeddable returns a schema that may stand inside another. Clients take only
// objects there, and references would lose their root.
func embeddable(schema *jsonschema.Schema) *jsonschema.Schema {
	data, err := json.Marshal(schema)
	if err != nil || data[0] != '{' || schema.Defs != nil {
		return &jsonschema.Schema{Description: "Any JSON."}
	}
	return schema
}
