package engine

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// This file has what a server needs in order to keep a caller within a graph's own rules.

// tighter returns the lower of two limits, of which zero is none.
func tighter(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// breakpoints returns those of a run, given the graph's and the caller's.
func (c *Controls) breakpoints(compiled, given []string) []string {
	switch {
	case given == nil:
		return compiled
	case c.Bounded:
		return slices.Concat(compiled, given)
	}
	return given
}

// concurrency returns the limit of a run, given the graph's.
func (c *Controls) concurrency(compiled int) int {
	if c.Bounded {
		return tighter(c.Concurrency, compiled)
	}
	return cmp.Or(c.Concurrency, compiled)
}

// MayHold reports whether a compiled breakpoint may be what keeps a node from
// starting: one before it, or one after a node that can lead to it.
func (p *Program) MayHold(name string) bool {
	n := p.named[name]
	if n == nil {
		return false
	}
	leadsThere := func(from string) bool {
		return p.named[from].leadsAnywhere || slices.Contains(p.named[from].leads, n.index)
	}
	return slices.Contains(p.config.BreakBefore, n.Name) || slices.ContainsFunc(p.config.BreakAfter, leadsThere)
}

// HasBreakpoints reports whether the graph or a subgraph was compiled with any.
func (p *Program) HasBreakpoints() bool {
	within := func(n *node) bool { return n.Subgraph != nil && n.Subgraph.HasBreakpoints() }
	return len(p.config.BreakBefore)+len(p.config.BreakAfter) > 0 || slices.ContainsFunc(p.nodes, within)
}

// SubgraphAt returns the subgraph that a node is, or nil.
func (p *Program) SubgraphAt(name string) *Program {
	if n := p.named[name]; n != nil {
		return n.Subgraph
	}
	return nil
}

// ReadsPosts reports whether a node was declared to, as one that asks a model is.
func (p *Program) ReadsPosts(name string) bool {
	n := p.named[name]
	return n != nil && n.ReadsPosts
}

// HasPrivateItems reports whether a worker of this name, here or in a subgraph, is sent private fields.
func (p *Program) HasPrivateItems(name string) bool {
	if n := p.named[name]; n != nil && n.isWorker() && state.HasPrivate(n.Item) {
		return true
	}
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Subgraph != nil && n.Subgraph.HasPrivateItems(name) })
}

// FilterJSON passes a caller's values through the graph's input filters, in place.
func (p *Program) FilterJSON(values map[string]json.RawMessage) (err error) {
	defer p.Catch(&err)
	return p.schema.FilterJSON(values)
}
