package gyre

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A program is a compiled graph without its type. Only its caches and its
// queue change.
type program struct {
	graphConfig
	blueprint blueprint
	options   []CompileOption

	state *state.Schema
	// nodes is in task order, with start last.
	nodes []*node
	start *node
	// named has each node but start under its present and former names.
	named      map[string]*node
	wiring     plan.Graph
	faces      faces
	private    []string
	unstorable []error

	recent    recentThreads
	waiting   waitingRoom
	scratches sync.Pool
}

// A node is a compiled node.
type node struct {
	nodeConfig
	prog  *program
	index int

	run      func(ctx context.Context, view, item state.Ptr) (Update, error)
	item     *state.Field // of a worker
	subgraph *subgraph
	targets  targets
	branches []branch
}

// targets maps what may be chosen to a node, or to nil for End.
type targets map[string]*node

// A branch is a compiled router.
type branch struct {
	branchSpec
	choices targets
	// few holds the same, if searching them is quicker than the map.
	few []namedTarget
}

type namedTarget struct {
	name string
	node *node
}

func (b *branch) lookup(name string) (*node, bool) {
	for i := range b.few {
		if b.few[i].name == name {
			return b.few[i].node, true
		}
	}
	to, ok := b.choices[name]
	return to, ok
}

// find returns the node that has or had a name, start included, or nil.
func (p *program) find(name string) *node {
	if name == Start {
		return p.start
	}
	return p.named[name]
}

// lookup is find with an error that helps.
func (p *program) lookup(name string) (*node, error) {
	if n := p.find(name); n != nil {
		return n, nil
	}
	return nil, fmt.Errorf("%w %q%s", ErrUnknownNode, name, suggest.Hint(name, p.names()))
}

func (p *program) names() []string {
	var names []string
	for _, n := range p.nodes {
		if n != p.start {
			names = append(names, n.name)
		}
	}
	return names
}

// check finds the mistakes in a graph's or a run's controls.
func (p *program) check(c *controls) (faults []error) {
	if c.stepLimit < 0 || c.concurrency < 0 {
		faults = append(faults, fmt.Errorf("%w: StepLimit and Concurrency must be at least 1", ErrInput))
	}
	for _, name := range slices.Concat(c.before, c.after) {
		if n := p.named[name]; n == nil || n.name != name {
			faults = append(faults, fmt.Errorf("a breakpoint names the %w %q%s", ErrUnknownNode, name, suggest.Hint(name, p.names())))
		}
	}
	return faults
}
