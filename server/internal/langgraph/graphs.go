package langgraph

import (
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/fault"
)

type drawing struct {
	Nodes []drawnNode `json:"nodes"`
	Edges []drawnEdge `json:"edges"`
}

type drawnNode struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Data     object `json:"data"`
	Metadata object `json:"metadata,omitzero"`
}

type drawnEdge struct {
	Source      string `json:"source"`
	Target      string `json:"target"`
	Label       string `json:"data,omitzero"`
	Conditional bool   `json:"conditional"`
}

func (c *call) getGraph(*none) (drawing, error) {
	_, graph, err := c.client.Resolve(c.ctx, c.assistantID())
	if err != nil {
		return drawing{}, err
	}
	topology := graph.Topology()
	if depth, err := c.number("xray"); err == nil && depth != nil {
		topology = limitDepth(topology, *depth).Expand()
	} else if all, err := c.flag("xray"); err != nil {
		return drawing{}, err
	} else if all {
		topology = topology.Expand()
	}

	d := drawing{Edges: []drawnEdge{}}
	for _, n := range topology.Nodes {
		node := drawnNode{ID: n.Name, Type: "runnable", Data: object{"name": ownName(n)}}
		if n.Name == gyre.Start || n.Name == gyre.End {
			node.Type = "schema"
		}
		if n.Deferred {
			node.Metadata = object{"defer": true}
		}
		d.Nodes = append(d.Nodes, node)
	}
	for _, e := range topology.Edges {
		d.Edges = append(d.Edges, drawnEdge{e.From, e.To, e.Label, e.Conditional})
	}
	return d, nil
}

// ownName drops the names of the subgraphs around a node.
func ownName(n gyre.Node) string {
	name := n.Name
	for _, outer := range n.Within {
		name = name[len(outer)+len(":"):]
	}
	return name
}

// limitDepth makes plain nodes of the subgraphs below a depth.
func limitDepth(t gyre.Topology, depth int) gyre.Topology {
	for i, n := range t.Nodes {
		t.Nodes[i].Subgraph = nil
		if n.Subgraph != nil && depth > 0 {
			t.Nodes[i].Subgraph = new(limitDepth(*n.Subgraph, depth-1))
		}
	}
	return t
}

// The schemas are of type any, as JSON Schema's own schema is too much for OpenAPI.
type schemas struct {
	GraphID string `json:"graph_id"`
	Input   any    `json:"input_schema"`
	Output  any    `json:"output_schema"`
	State   any    `json:"state_schema"`
	Config  any    `json:"config_schema"`
	Context any    `json:"context_schema"`
}

func newSchemas(graph string, input, state *jsonschema.Schema) schemas {
	return schemas{GraphID: graph, Input: input, Output: state, State: state}
}

func (c *call) getSchemas(*none) (schemas, error) {
	assistant, graph, err := c.client.Resolve(c.ctx, c.assistantID())
	if err != nil {
		return schemas{}, err
	}
	return newSchemas(assistant.Graph, graph.InputSchema(), graph.Schema()), nil
}

func (c *call) getSubgraphs(*none) (map[string]schemas, error) {
	_, graph, err := c.client.Resolve(c.ctx, c.assistantID())
	if err != nil {
		return nil, err
	}
	recurse, err := c.flag("recurse")
	if err != nil {
		return nil, err
	}
	wanted := c.r.PathValue("namespace")
	found := map[string]schemas{}
	var visit func(t *gyre.Topology, prefix string, inside bool)
	visit = func(t *gyre.Topology, prefix string, inside bool) {
		for _, n := range t.Nodes {
			if n.Subgraph == nil {
				continue
			}
			name := prefix + n.Name
			shown := inside || name == wanted
			if shown {
				found[name] = newSchemas(n.Name, n.Subgraph.Schema, n.Subgraph.Schema)
			}
			visit(n.Subgraph, name+"|", shown && recurse)
		}
	}
	visit(new(graph.Topology()), "", wanted == "")
	if wanted != "" && len(found) == 0 {
		return nil, fault.NotFound("subgraph", wanted)
	}
	return found, nil
}
