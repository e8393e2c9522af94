package engine

import (
	"maps"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A Destination is a node that user code chose, by its name.
type Destination struct {
	Node string
	// Input is set for a send, and has the type Type.
	Input state.Ptr
	Type  reflect.Type
	// IsItem is set if the input is a worker's item, and not a state.
	IsItem bool
	// Parent is set for a node of the enclosing graph.
	Parent bool
}

// addRoute enters the destinations that task t chose. They must be among
// allowed, and remedy says how to make them so.
func (o *outcome) addRoute(t *Task, destinations []Destination, allowed targets, remedy string) error {
	o.routes = slices.Grow(o.routes, len(destinations))
	for i := range destinations {
		var err error
		if d := &destinations[i]; d.Parent {
			err = o.addParentDestination(t.env, d)
		} else {
			err = o.addDestination(t.env.prog, d, allowed, remedy)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *outcome) addDestination(p *Program, d *Destination, allowed targets, remedy string) error {
	if d.Node == End && d.Input.IsNil() {
		return nil
	}
	to := allowed[d.Node]
	if to == nil {
		return p.badRoute(d.Node, allowed, remedy)
	}
	input, err := to.accept(d)
	if err != nil {
		return err
	}
	o.routes = append(o.routes, route{node: to, input: input, parent: d.Parent})
	return nil
}

func (o *outcome) addParentDestination(e *env, d *Destination) error {
	o.exits = true
	switch {
	case e.link != nil:
		host := e.host.node
		return o.addDestination(host.prog, d, host.targets, "declare it with gyre.To on AddSubgraph")
	case e.only != nil:
		// A node is tested alone, so only the name of the parent's node is known.
		standIn := new(node)
		standIn.Name = d.Node
		o.routes = append(o.routes, route{node: standIn, parent: true})
		return nil
	}
	return Fatalf("%w: GotoParent needs a graph that was added with AddSubgraph", ErrRoute)
}

const listItAsTarget = "list it as a target of the router"

// followRouters adds the choices of the routers of t's node. They see the state
// after, in view, which must be new.
func (o *outcome) followRouters(t *Task, view, after state.Ptr) error {
	p := t.env.prog
	p.schema.View(view, after)
	for i := range t.node.routers {
		var err error
		if r := &t.node.routers[i]; r.FanOut != nil {
			err = o.addRoute(t, r.FanOut(view), r.choices, listItAsTarget)
		} else {
			err = o.addChoice(p, r, r.Pick(view))
		}
		if err != nil {
			return err
		}
	}
	if f := p.schema.Changed(view, after); f != nil {
		return viewChanged("the router", f)
	}
	return nil
}

// addChoice enters the node, or for a switch the label, that a router picked.
func (o *outcome) addChoice(p *Program, r *router, picked string) error {
	to, ok := r.choices[picked]
	if !ok && r.Labels != nil {
		to, ok = r.choices[Otherwise]
	}
	switch {
	case !ok:
		return p.badChoice(r, picked)
	case to == nil:
		return nil
	case to.isWorker():
		return to.needsItem()
	}
	o.routes = append(o.routes, route{node: to})
	return nil
}

func (p *Program) badChoice(r *router, picked string) error {
	if r.Labels != nil {
		return Fatalf("%w: the switch has no label %q%s", ErrRoute, picked, suggest.Hint(picked, r.Labels))
	}
	return p.badRoute(picked, r.choices, listItAsTarget)
}

func (p *Program) badRoute(name string, allowed targets, remedy string) error {
	if p.named[name] == nil {
		return Fatalf("%w: %w", ErrRoute, p.unknownNode(name))
	}
	return Fatalf("%w: %q is not one of %q: %s", ErrRoute, name, slices.Sorted(maps.Keys(allowed)), remedy)
}

func (n *node) needsItem() error {
	return Fatalf("%w: %q is a worker, which only its own Send can reach", ErrRoute, n.Name)
}

// accept checks that a destination suits the node, and returns the input of a send.
func (n *node) accept(d *Destination) (state.Ptr, error) {
	switch {
	case n.isWorker() && d.IsItem && d.Type == n.item.Type:
		return d.Input, nil
	case n.isWorker():
		return state.Ptr{}, n.needsItem()
	case d.Input.IsNil():
		return state.Ptr{}, nil
	case d.IsItem:
		return state.Ptr{}, Fatalf("%w: %q is not that worker", ErrRoute, n.Name)
	}
	schema := n.inputSchema()
	input := schema.Alloc(1)
	switch d.Type {
	case schema.Type:
		schema.Assign(input, d.Input)
		schema.Clip(input)
	case n.prog.schema.Type: // a subgraph is sent its parent's state
		schema.Init(input)
		n.subgraph.copyShared(input, d.Input)
	default:
		return input, Fatalf("%w: %q takes a %v, but was sent a %v", ErrRoute, n.Name, schema.Type, d.Type)
	}
	return input, nil
}
