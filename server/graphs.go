package server

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A Graph describes one of a server's graphs. Its maps and schemas are shared, and must not be changed.
type Graph struct {
	Name, Description string
	// Input and Output describe the JSON that a run takes and leaves. Input has only what the caller may write.
	Input, Output *jsonschema.Schema
	// Entrypoint is set for a function, whose input and output are no state.
	Entrypoint bool
	// Chat is set if the state's field "messages" is a [chat.Messages].
	Chat bool
	// Reducers has the fields whose writes do not replace them, each with
	// "append", "add", "merge" or "other".
	Reducers map[string]string

	usersInput *jsonschema.Schema
}

// Describe says what a graph is for. Models and other agents read it when they choose whom to call.
func Describe(graph, description string) Option {
	return func(c *config) {
		if c.descriptions == nil {
			c.descriptions = map[string]string{}
		}
		c.descriptions[graph] = description
	}
}

// Graphs lists the graphs by name.
func (c *Client) Graphs() []Graph {
	graphs := slices.Clone(c.server.graphs)
	if !c.runs.Caller().MayEdit() {
		for i := range graphs {
			graphs[i].Input = graphs[i].usersInput
		}
	}
	return graphs
}

// Graph describes one graph.
func (c *Client) Graph(name string) (Graph, error) {
	graphs := c.Graphs()
	at := slices.IndexFunc(graphs, func(g Graph) bool { return g.Name == name })
	if at < 0 {
		return Graph{}, c.refusal(fault.NotFound("graph", name))
	}
	return graphs[at], nil
}

func describeAll(hosted *catalog.Catalog, descriptions map[string]string) ([]Graph, error) {
	for name := range descriptions {
		if hosted.Graph(name) == nil {
			return nil, fmt.Errorf("there is no graph %q to describe", name)
		}
	}
	var graphs []Graph
	for _, name := range hosted.Names() {
		served := hosted.Graph(name)
		graph := Graph{Name: name, Input: served.InputSchema(), Output: served.Schema(), Entrypoint: served.Topology().Entrypoint}
		graph.usersInput = graph.Input
		if !graph.Entrypoint {
			graph.usersInput = onlyInputFields(graph.Input, hosted.Program(name).Schema())
			graph.readFields(hosted.Program(name).Schema())
		}
		standard := fmt.Sprintf("Runs the workflow %q, and returns its result.", name)
		if graph.Chat {
			standard = fmt.Sprintf("Sends a message to the agent %q, and returns its reply.", name)
		}
		graph.Description = cmp.Or(descriptions[name], standard)
		graphs = append(graphs, graph)
	}
	return graphs, nil
}

func onlyInputFields(input *jsonschema.Schema, fields *state.Schema) *jsonschema.Schema {
	isOther := func(name string) bool { return !fields.IsInput(fields.Named(name)) }
	only := input.CloneSchemas()
	only.PropertyOrder = slices.DeleteFunc(slices.Clone(only.PropertyOrder), isOther)
	maps.DeleteFunc(only.Properties, func(name string, _ *jsonschema.Schema) bool { return isOther(name) })
	return only
}

var reducerNames = map[state.Reducer]string{state.Append: "append", state.Add: "add", state.Merge: "merge"}

func (g *Graph) readFields(schema *state.Schema) {
	g.Reducers = map[string]string{}
	for _, field := range schema.Fields {
		if field.Hidden() || field.Reducer == state.Last {
			continue
		}
		g.Reducers[field.Name] = cmp.Or(reducerNames[field.Reducer], "other")
		if field.Name == "messages" {
			g.Chat = field.Type == reflect.TypeFor[chat.Messages]()
		}
	}
}
