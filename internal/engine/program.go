package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A Program is a compiled graph. It is safe for concurrent use, since only its
// caches change.
type Program struct {
	// Typed belongs to package gyre, which finds the graph's types through it.
	Typed any

	config     Config
	entrypoint bool
	errors     ErrorTypes

	schema *state.Schema
	// private names the saved fields that are never shown.
	private []string
	// unstorable says why the graph cannot run on a thread, if it cannot.
	unstorable []error

	// nodes is in name order, which is the order of writes, with start last.
	// The planner knows a node by its index here.
	nodes []*node
	start *node
	// named has each node but start, under its present and its former names.
	named  targets
	wiring plan.Graph

	// shape is the JSON of the graph's [threadlog.Shape].
	shape []byte
	// readsPosts is set if a node does, here or in a subgraph.
	readsPosts bool

	threads *journal.Threads // nil without a saver
	buffers sync.Pool        // of *stepBuffers
}

// A node is a compiled node.
type node struct {
	NodeSpec
	prog  *Program
	index int
	site  site // of its own tasks

	item     *state.Field // of a worker
	subgraph *subgraph
	targets  targets // where its update may route
	routers  []router
	// leads holds the indexes of the nodes that it may lead to in any way, unless
	// it has a router that lists no targets.
	leads         []int
	leadsAnywhere bool
}

func newNode(spec NodeSpec, p *Program) *node {
	n := &node{NodeSpec: spec, prog: p}
	n.site = site{node: n, name: n.Name, unit: &n.Unit}
	return n
}

// targets maps what may be chosen to a node, or to nil for End.
type targets map[string]*node

// A router is a compiled [RouterSpec].
type router struct {
	RouterSpec
	choices targets // by name, or for a switch by label
}

// Schema describes the program's state.
func (p *Program) Schema() *state.Schema { return p.schema }

// Breakpoints reports whether the graph was compiled to pause before and after a node.
func (p *Program) Breakpoints(node string) (before, after bool) {
	return slices.Contains(p.config.BreakBefore, node), slices.Contains(p.config.BreakAfter, node)
}

// NodeNames returns the names of the nodes in order, without [Start].
func (p *Program) NodeNames() []string {
	var names []string
	for _, n := range p.nodes {
		if n != p.start {
			names = append(names, n.Name)
		}
	}
	return names
}

// CheckControls finds the mistakes in a run's controls.
func (p *Program) CheckControls(c *Controls) error { return errors.Join(p.controlFaults(c)...) }

func (p *Program) controlFaults(c *Controls) (faults []error) {
	if c.StepLimit < 0 || c.Concurrency < 0 {
		faults = append(faults, fmt.Errorf("%w: StepLimit and Concurrency must be at least 1", ErrInput))
	}
	for _, name := range slices.Concat(c.BreakBefore, c.BreakAfter) {
		if n := p.named[name]; n == nil || n.Name != name {
			faults = append(faults, fmt.Errorf("a breakpoint names the %w", p.unknownNode(name)))
		}
	}
	return faults
}

// find returns the node that has or had a name, start included, or nil.
func (p *Program) find(name string) *node {
	if name == Start {
		return p.start
	}
	return p.named[name]
}

// lookup is find with an error that helps.
func (p *Program) lookup(name string) (*node, error) {
	if n := p.find(name); n != nil {
		return n, nil
	}
	return nil, p.unknownNode(name)
}

func (p *Program) unknownNode(name string) error {
	return fmt.Errorf("%w %q%s", ErrUnknownNode, name, suggest.Hint(name, p.NodeNames()))
}

func (n *node) isStart() bool { return n == n.prog.start }

func (n *node) isWorker() bool { return n.item != nil }

// inputSchema describes what is sent to a node that is not a worker.
func (n *node) inputSchema() *state.Schema {
	if n.subgraph != nil {
		return n.subgraph.prog.schema
	}
	return n.prog.schema
}
