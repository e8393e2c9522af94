package gyre

import (
	"maps"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A Route is a list of destinations; join routes with append. As a node's
// update it adds to the node's edges, and cancels none.
type Route []destination

type destination struct {
	node   string
	input  state.Ptr // of a send
	typ    reflect.Type
	item   bool // the input is a worker's
	parent bool
}

// Goto runs nodes in the next step. A node declares them with [To].
func Goto(nodes ...string) Route {
	route := make(Route, len(nodes))
	for i, name := range nodes {
		route[i].node = name
	}
	return route
}

// Send runs a node in the next step as a task of its own, whose whole input is
// s. For a subgraph, s is the parent's state type or the subgraph's.
func Send[S any](node string, s S) Route {
	return Route{{node: node, input: state.Of(&s), typ: reflect.TypeFor[S]()}}
}

// GotoParent ends a subgraph and goes to nodes or routes of the graph around
// it, which also gets the subgraph's writes. The parent declares them with
// [To] on its AddSubgraph.
func GotoParent[D string | Route](destinations ...D) Route {
	route := Route{{node: End}} // so that it ends the subgraph even with none
	for _, d := range destinations {
		switch d := any(d).(type) {
		case string:
			route = append(route, destination{node: d})
		case Route:
			route = append(route, d...)
		}
	}
	for i := range route {
		route[i].parent = true
	}
	return route
}

func (r Route) addTo(o *outcome, t *task) error {
	return o.route(r, t, t.node.targets, "declare it with gyre.To")
}

// route enters destinations, which must be among allowed, in an outcome.
func (o *outcome) route(route Route, t *task, allowed targets, remedy string) error {
	o.routes = slices.Grow(o.routes, len(route))
	for i := range route {
		d := &route[i]
		prog, allowed, remedy := t.run.prog, allowed, remedy
		if d.parent {
			o.exits = true
			if t.run.link == nil && t.run.only != nil { // the parent is not part of the test
				o.routes = append(o.routes, choice{node: &node{nodeConfig: nodeConfig{unit: unit{name: d.node}}}, parent: true})
				continue
			}
			if t.run.link == nil {
				return mistakef("%w: GotoParent needs a graph that was added with AddSubgraph", ErrRoute)
			}
			host := t.run.parent.node
			prog, allowed, remedy = host.prog, host.targets, "declare it with gyre.To on AddSubgraph"
		}
		to, ok := allowed[d.node]
		switch {
		case d.node == End && d.input.IsNil():
			continue
		case !ok || to == nil:
			return prog.badRoute(d.node, allowed, remedy)
		}
		input, err := to.accept(d)
		if err != nil {
			return err
		}
		o.routes = append(o.routes, choice{node: to, input: input, parent: d.parent})
	}
	return nil
}

func (p *program) badRoute(name string, allowed targets, remedy string) error {
	if p.named[name] != nil {
		return mistakef("%w: %q is not one of %q: %s", ErrRoute, name, slices.Sorted(maps.Keys(allowed)), remedy)
	}
	return mistakef("%w: %w %q%s", ErrRoute, ErrUnknownNode, name, suggest.Hint(name, p.names()))
}

// accept checks that a destination suits the node, and returns the input of a send.
func (n *node) accept(d *destination) (state.Ptr, error) {
	switch {
	case n.item != nil && d.item && d.typ == n.item.Type, n.item == nil && d.input.IsNil():
		return d.input, nil
	case n.item != nil:
		return state.Ptr{}, mistakef("%w: %q is a worker, which only its own Send can reach", ErrRoute, n.name)
	case d.item:
		return state.Ptr{}, mistakef("%w: %q is not that worker", ErrRoute, n.name)
	}
	schema := n.inputSchema()
	input := schema.Alloc(1)
	switch d.typ {
	case schema.Type:
		schema.Assign(input, d.input)
		schema.Clip(input)
	case n.prog.state.Type:
		schema.Init(input)
		n.subgraph.inherit(input, d.input)
	default:
		return input, mistakef("%w: %q takes a %v, but was sent a %v", ErrRoute, n.name, schema.Type, d.typ)
	}
	return input, nil
}

// inputSchema describes what is sent to a node that is not a worker.
func (n *node) inputSchema() *state.Schema {
	if n.subgraph != nil {
		return n.subgraph.prog.state
	}
	return n.prog.state
}
