package gyre

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A wirer compiles a blueprint's edges, and notes where each node can lead.
type wirer struct {
	*compiler
	leads    [][]*node
	anywhere targets // made once, for the routers that list no targets
	open     []bool  // the node has such a router
}

func (c *compiler) compileWiring() {
	w := wirer{compiler: c, leads: make([][]*node, len(c.nodes)), open: make([]bool, len(c.nodes))}
	c.wiring.Nodes = make([]plan.Node, len(c.nodes))
	for _, n := range c.nodes {
		c.wiring.Nodes[n.index].Deferred = n.deferred
		if len(n.to) > 0 {
			n.targets = w.targets(fmt.Sprintf("To on node %q", n.name), n, n.to, true)
		}
	}
	for _, edge := range c.blueprint.edges {
		what := "the edge from " + quote(edge.from) + " to " + quote(edge.to)
		from := w.source(what, edge.from)
		if to := w.target(what, from, edge.to, false); from != nil && to != nil {
			c.wiring.Nodes[from.index].Edges = append(c.wiring.Nodes[from.index].Edges, to.index)
		}
	}
	for _, n := range c.wiring.Nodes {
		slices.Sort(n.Edges) // as the planner would at every step
	}
	for _, join := range c.blueprint.joins {
		w.join(join)
	}
	for _, spec := range c.blueprint.branches {
		w.branch(spec)
	}
	w.checkReach()
}

func quote(name string) string { return fmt.Sprintf("%q", name) }

func (w *wirer) find(what, name string) *node {
	n := w.named[name]
	if n == nil || n.name != name {
		w.fault(UnknownNode, "%s names the unknown node %q%s", what, name, suggest.Hint(name, w.names()))
		return nil
	}
	return n
}

func (w *wirer) source(what, name string) *node {
	switch name {
	case Start:
		return w.start
	case End:
		w.fault(BadEdge, "%s leaves End", what)
		return nil
	}
	return w.find(what, name)
}

// target returns the node that from leads to, or nil for End and for a fault.
func (w *wirer) target(what string, from *node, name string, canSend bool) *node {
	if name == Start {
		w.fault(BadEdge, "%s leads to Start", what)
	}
	if name == Start || name == End {
		return nil
	}
	to := w.find(what, name)
	if to != nil && to.item != nil && !canSend {
		w.fault(BadEdge, "%s leads to the worker %q, which only its Send can reach", what, name)
	}
	if from != nil && to != nil {
		w.leads[from.index] = append(w.leads[from.index], to)
	}
	return to
}

func (w *wirer) targets(what string, from *node, names []string, canSend bool) targets {
	all := targets{End: nil}
	for _, name := range names {
		all[name] = w.target(what, from, name, canSend)
	}
	return all
}

func (w *wirer) join(spec joinSpec) {
	what := "the join to " + quote(spec.to)
	if len(spec.from) == 0 {
		w.fault(BadEdge, "%s has no sources", what)
	}
	var join plan.Join
	to := w.target(what, nil, spec.to, false)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(spec.from))) {
		if from := w.source(what, name); from != nil && to != nil {
			n := &w.wiring.Nodes[from.index]
			n.Sources = append(n.Sources, plan.Source{Join: len(w.wiring.Joins), Index: len(join.From)})
			join.From, join.To = append(join.From, from.index), to.index
			w.leads[from.index] = append(w.leads[from.index], to)
		}
	}
	if len(join.From) > 0 {
		w.wiring.Joins = append(w.wiring.Joins, join)
	}
}

func (w *wirer) branch(spec branchSpec) {
	what := "the router after " + quote(spec.from)
	from := w.source(what, spec.from)
	b := branch{branchSpec: spec, choices: w.targets(what, from, spec.targets, spec.fanOut != nil)}
	switch {
	case spec.pick == nil && spec.fanOut == nil:
		w.fault(BadEdge, "%s is nil", what)
	case spec.labels != nil:
		if len(spec.labels) == 0 {
			w.fault(BadEdge, "%s has no routes", what)
		}
		byLabel := targets{}
		for i, label := range spec.labels {
			byLabel[label] = b.choices[spec.targets[i]]
		}
		b.choices = byLabel
	case len(spec.targets) == 0 && from != nil:
		if w.anywhere == nil {
			w.anywhere = targets{End: nil}
			maps.Copy(w.anywhere, w.named)
		}
		b.choices, w.open[from.index] = w.anywhere, true
	}
	if len(b.choices) <= 4 {
		for name, to := range b.choices {
			b.few = append(b.few, namedTarget{name, to})
		}
	}
	if from != nil {
		from.branches = append(from.branches, b)
	}
}

func (w *wirer) checkReach() {
	b := &w.blueprint
	if len(w.start.branches) == 0 && !slices.ContainsFunc(b.edges, func(e edgeSpec) bool { return e.from == Start }) &&
		len(w.leads[w.start.index]) == 0 {
		w.fault(NoEntry, "the graph has no entry: add an edge from gyre.Start")
		return
	}
	reached := make([]bool, len(w.nodes))
	for queue := []*node{w.start}; len(queue) > 0; queue = queue[1:] {
		if n := queue[0]; w.open[n.index] {
			return
		} else if !reached[n.index] {
			reached[n.index] = true
			queue = append(queue, w.leads[n.index]...)
		}
	}
	for _, n := range w.nodes {
		if !reached[n.index] {
			w.fault(Unreachable, "nothing leads to node %q: add an edge, or declare it with gyre.To on the node that goes there", n.name)
		}
	}
}
