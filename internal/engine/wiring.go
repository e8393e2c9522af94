package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/plan"
)

// A wirer compiles a blueprint's edges, joins and routers. In its methods, what
// describes the declaration at hand, for faults.
type wirer struct {
	*compiler
	// anywhere holds the choices of the routers that list no targets.
	anywhere targets
}

func (c *compiler) compileWiring() {
	p := c.prog
	w := &wirer{compiler: c}
	p.wiring.Nodes = make([]plan.Node, len(p.nodes))
	for _, n := range p.nodes {
		p.wiring.Nodes[n.index].Deferred = n.Deferred
		if len(n.To) > 0 {
			n.targets = w.targets(fmt.Sprintf("To on node %q", n.Name), n, n.To, true)
		}
	}
	for _, spec := range c.blueprint.Edges {
		w.addEdge(spec)
	}
	for _, n := range p.wiring.Nodes {
		slices.Sort(n.Edges) // as the planner would at every step
	}
	for _, spec := range c.blueprint.Joins {
		w.addJoin(spec)
	}
	for _, spec := range c.blueprint.Routers {
		w.addRouter(spec)
	}
	w.checkReach()
}

func (w *wirer) addEdge(spec EdgeSpec) {
	what := fmt.Sprintf("the edge from %q to %q", spec.From, spec.To)
	from := w.source(what, spec.From)
	to := w.target(what, from, spec.To, false)
	if from != nil && to != nil {
		wired := &w.prog.wiring.Nodes[from.index]
		wired.Edges = append(wired.Edges, to.index)
	}
}

func (w *wirer) addJoin(spec JoinSpec) {
	what := fmt.Sprintf("the join to %q", spec.To)
	if len(spec.From) == 0 {
		w.fault(BadEdge, "%s has no sources", what)
	}
	wiring := &w.prog.wiring
	to := w.target(what, nil, spec.To, false)
	var sources []int
	for _, name := range slices.Compact(slices.Sorted(slices.Values(spec.From))) {
		from := w.source(what, name)
		if from == nil || to == nil {
			continue
		}
		wired := &wiring.Nodes[from.index]
		wired.Sources = append(wired.Sources, plan.Source{Join: len(wiring.Joins), Index: len(sources)})
		sources = append(sources, from.index)
		from.leads = append(from.leads, to.index)
	}
	if len(sources) > 0 {
		wiring.Joins = append(wiring.Joins, plan.Join{From: sources, To: to.index})
	}
}

func (w *wirer) addRouter(spec RouterSpec) {
	what := fmt.Sprintf("the router after %q", spec.From)
	from := w.source(what, spec.From)
	choices := w.targets(what, from, spec.Targets, spec.FanOut != nil)
	switch {
	case spec.Pick == nil && spec.FanOut == nil:
		w.fault(BadEdge, "%s is nil", what)
	case spec.Labels != nil:
		if len(spec.Labels) == 0 {
			w.fault(BadEdge, "%s has no routes", what)
		}
		choices = byLabel(spec, choices)
	case len(spec.Targets) == 0 && from != nil:
		from.leadsAnywhere = true
		choices = w.allTargets()
	}
	if from != nil {
		from.routers = append(from.routers, router{spec, choices})
	}
}

func byLabel(spec RouterSpec, byName targets) targets {
	choices := targets{}
	for i, label := range spec.Labels {
		choices[label] = byName[spec.Targets[i]]
	}
	return choices
}

func (w *wirer) allTargets() targets {
	if w.anywhere == nil {
		w.anywhere = targets{End: nil}
		maps.Copy(w.anywhere, w.prog.named)
	}
	return w.anywhere
}

// find returns the node with this present name, or nil after a fault.
func (w *wirer) find(what, name string) *node {
	n := w.prog.named[name]
	if n == nil || n.Name != name {
		w.fault(UnknownNode, "%s names the %v", what, w.prog.unknownNode(name))
		return nil
	}
	return n
}

// source returns the node that an edge leaves, or nil after a fault.
func (w *wirer) source(what, name string) *node {
	switch name {
	case Start:
		return w.prog.start
	case End:
		w.fault(BadEdge, "%s leaves End", what)
		return nil
	}
	return w.find(what, name)
}

// target returns the node that from leads to, or nil for End and after a fault.
func (w *wirer) target(what string, from *node, name string, canSend bool) *node {
	switch name {
	case Start:
		w.fault(BadEdge, "%s leads to Start", what)
		return nil
	case End:
		return nil
	}
	to := w.find(what, name)
	if to == nil {
		return nil
	}
	if to.isWorker() && !canSend {
		w.fault(BadEdge, "%s leads to the worker %q, which only its Send can reach", what, name)
	}
	if from != nil {
		from.leads = append(from.leads, to.index)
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

// checkReach reports the nodes that no run can come to.
func (w *wirer) checkReach() {
	start := w.prog.start
	hasEdge := slices.ContainsFunc(w.blueprint.Edges, func(e EdgeSpec) bool { return e.From == Start })
	if !hasEdge && len(start.routers) == 0 && len(start.leads) == 0 {
		w.fault(NoEntry, "the graph has no entry: add an edge from gyre.Start")
		return
	}
	reached := w.prog.reachableFrom([]int{start.index})
	for _, n := range w.prog.nodes {
		if !reached[n.index] {
			w.fault(Unreachable, "nothing leads to node %q: add an edge, or declare it with gyre.To on the node that goes there", n.Name)
		}
	}
}

// reachableFrom marks the nodes that a run may come to from the queued ones.
func (p *Program) reachableFrom(queue []int) []bool {
	reached := make([]bool, len(p.nodes))
	for ; len(queue) > 0; queue = queue[1:] {
		n := p.nodes[queue[0]]
		if n.leadsAnywhere {
			return slices.Repeat([]bool{true}, len(p.nodes))
		}
		if !reached[n.index] {
			reached[n.index] = true
			queue = append(queue, n.leads...)
		}
	}
	return reached
}
