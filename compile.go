package gyre

import (
	"cmp"
	"slices"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A declaration is what a [Builder] has collected, without the state's type.
type declaration struct {
	state   state.Type
	nodes   []declaredNode
	edges   []engine.EdgeSpec
	joins   []engine.JoinSpec
	routers []engine.RouterSpec
	// entrypoint is set if the state is a [flow], which users never see.
	entrypoint bool
	presenters func(*state.Schema) presenters
}

// A declaredNode keeps its options apart, so that each compilation gives it a cache of its own.
type declaredNode struct {
	spec    engine.NodeSpec
	options []NodeOption
}

// A compiled is a [Graph] without its type: the engine's program, what that was
// made of, and how its state is shown.
type compiled struct {
	program     *engine.Program
	blueprint   *engine.Blueprint
	declaration declaration
	options     []CompileOption
	presenters  presenters
}

// compiledOf returns the graph that a program belongs to.
func compiledOf(p *engine.Program) *compiled { return p.Typed.(*compiled) }

func compile(d declaration, options []CompileOption) (*compiled, error) {
	blueprint := d.blueprint(options)
	program, faults := engine.Compile(blueprint)
	if len(faults) > 0 {
		err := new(CompileError)
		for _, fault := range faults {
			err.Faults = append(err.Faults, Fault{Kind: FaultKind(fault.Kind), Message: fault.Message})
		}
		return nil, err
	}
	c := &compiled{
		program:     program,
		blueprint:   blueprint,
		declaration: d,
		options:     slices.Clone(options),
		presenters:  d.presenters(program.Schema()),
	}
	program.Typed = c
	return c, nil
}

// blueprint applies the graph's and the nodes' options.
func (d declaration) blueprint(options []CompileOption) *engine.Blueprint {
	b := &engine.Blueprint{
		State:      d.state,
		Edges:      d.edges,
		Joins:      d.joins,
		Routers:    d.routers,
		Entrypoint: d.entrypoint,
		Errors:     errorTypes{},
	}
	for _, option := range options {
		option.configureGraph(&b.Config)
	}
	b.Name = cmp.Or(b.Name, "graph")
	for _, n := range d.nodes {
		for _, option := range n.options {
			option.configureNode(&n.spec)
		}
		b.Nodes = append(b.Nodes, n.spec)
	}
	return b
}
