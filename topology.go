package gyre

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/engine"
)

// A Topology is a graph's nodes and edges as data.
type Topology struct {
	// Nodes has Start first, then the nodes as declared, then End if an edge leads there.
	Nodes []Node
	// Edges has the plain edges and joins as declared, then the conditional ones.
	Edges []Edge
	// Schema describes the graph's state.
	Schema *jsonschema.Schema
	// Private lists the JSON names, former ones too, of the fields that Schema leaves out.
	Private []string
	// Entrypoint is set if the graph is an [Entrypoint], whose one node has its name.
	Entrypoint bool
}

// A Node is one node of a [Topology].
type Node struct {
	// Name is "outer:inner" for a node of an expanded subgraph.
	Name string
	// Within lists the expanded subgraphs around the node, outermost first.
	Within   []string
	Deferred bool
	// BreakBefore and BreakAfter are set if the graph was compiled with such a breakpoint.
	BreakBefore, BreakAfter bool
	// Subgraph is set if the node is one.
	Subgraph *Topology
}

// An Edge is one edge of a [Topology].
type Edge struct {
	From, To string
	// Conditional is set if a router or a goto decides.
	Conditional bool
	// Label is that of a switch's route.
	Label string
}

// Topology returns the graph's nodes and edges.
func (g *Graph[S]) Topology() Topology { return g.compiled.topology() }

func (c *compiled) topology() Topology {
	t := Topology{
		Nodes:      []Node{{Name: Start}},
		Edges:      c.edges(),
		Schema:     c.presenters.outputSchema(),
		Entrypoint: c.blueprint.Entrypoint,
	}
	for _, f := range c.program.Schema().Fields {
		if f.Private {
			t.Private = append(t.Private, f.Name)
			t.Private = append(t.Private, f.Former...)
		}
	}
	for _, spec := range c.blueprint.Nodes {
		n := Node{Name: spec.Name, Deferred: spec.Deferred}
		n.BreakBefore, n.BreakAfter = c.program.Breakpoints(spec.Name)
		if spec.Subgraph != nil {
			n.Subgraph = new(compiledOf(spec.Subgraph).topology())
		}
		t.Nodes = append(t.Nodes, n)
	}
	if slices.ContainsFunc(t.Edges, func(e Edge) bool { return e.To == End }) {
		t.Nodes = append(t.Nodes, Node{Name: End})
	}
	return t
}

// edges lists the graph's edges, each once.
func (c *compiled) edges() []Edge {
	var edges []Edge
	for _, edge := range c.blueprint.Edges {
		edges = append(edges, Edge{From: edge.From, To: edge.To})
	}
	for _, join := range c.blueprint.Joins {
		for _, from := range join.From {
			edges = append(edges, Edge{From: from, To: join.To})
		}
	}
	for _, router := range c.blueprint.Routers {
		edges = append(edges, c.routerEdges(router)...)
	}
	for _, n := range c.blueprint.Nodes {
		for _, to := range n.To {
			edges = append(edges, Edge{From: n.Name, To: to, Conditional: true})
		}
	}
	seen := map[Edge]bool{}
	return slices.DeleteFunc(edges, func(e Edge) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
}

func (c *compiled) routerEdges(router engine.RouterSpec) (edges []Edge) {
	targets := router.Targets
	if len(targets) == 0 {
		targets = slices.DeleteFunc(c.program.NodeNames(), func(name string) bool { return name == router.From })
		targets = append(targets, End)
	}
	for i, to := range targets {
		edge := Edge{From: router.From, To: to, Conditional: true}
		if router.Labels != nil {
			edge.Label = router.Labels[i]
		}
		if edge.Label == Otherwise {
			edge.Label = "otherwise"
		}
		edges = append(edges, edge)
	}
	return edges
}

// Expand returns the topology with the nodes of its subgraphs, at any depth, in
// place of those subgraphs.
func (t Topology) Expand() Topology {
	expanded := Topology{Edges: slices.Clone(t.Edges), Schema: t.Schema, Private: t.Private, Entrypoint: t.Entrypoint}
	for _, n := range t.Nodes {
		if n.Subgraph == nil {
			expanded.Nodes = append(expanded.Nodes, n)
		} else {
			expanded.inline(n.Name, n.Subgraph.Expand())
		}
	}
	return expanded
}

// inline adds the nodes of a subgraph, and moves its edges to where it begins and ends.
func (t *Topology) inline(name string, sub Topology) {
	sub.closeEnds()
	first := sub.dropSole(Start)
	last := sub.dropSole(End)
	for i := range t.Edges {
		if t.Edges[i].To == name {
			t.Edges[i].To = name + ":" + first
		}
		if t.Edges[i].From == name {
			t.Edges[i].From = name + ":" + last
		}
	}
	for _, n := range sub.Nodes {
		n.Name = name + ":" + n.Name
		n.Within = append([]string{name}, n.Within...)
		t.Nodes = append(t.Nodes, n)
	}
	for _, e := range sub.Edges {
		e.From = name + ":" + e.From
		e.To = name + ":" + e.To
		t.Edges = append(t.Edges, e)
	}
}

// closeEnds adds End, and an edge to it from each node that leads nowhere.
func (t *Topology) closeEnds() {
	leads := map[string]bool{End: true}
	for _, e := range t.Edges {
		leads[e.From] = true
	}
	for _, n := range t.Nodes {
		if !leads[n.Name] {
			t.Edges = append(t.Edges, Edge{From: n.Name, To: End})
		}
	}
	if t.Nodes[len(t.Nodes)-1].Name != End {
		t.Nodes = append(t.Nodes, Node{Name: End})
	}
}

// dropSole removes Start or End if its only edge is a plain one to or from a
// real node, and returns the name of the node that stands for it.
func (t *Topology) dropSole(terminal string) string {
	touches := func(e Edge) bool { return e.From == terminal || e.To == terminal }
	at := slices.IndexFunc(t.Edges, touches)
	if at < 0 || t.Edges[at].Conditional || slices.ContainsFunc(t.Edges[at+1:], touches) {
		return terminal
	}
	other := t.Edges[at].From
	if other == terminal {
		other = t.Edges[at].To
	}
	if other == Start || other == End {
		return terminal
	}
	t.Edges = slices.Delete(t.Edges, at, at+1)
	t.Nodes = slices.DeleteFunc(t.Nodes, func(n Node) bool { return n.Name == terminal })
	return other
}
