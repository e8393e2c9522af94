// Package plan decides what runs next. It is a pure state machine on node
// indexes, with no I/O, goroutines or user types.
package plan

import (
	"cmp"
	"slices"
)

// A Graph is the fixed wiring. Its nodes are in task order.
type Graph struct {
	Nodes []Node
	Joins []Join
}

// A Node is one node's fixed wiring.
type Node struct {
	Edges    []int
	Sources  []Source // the joins that wait for this node
	Deferred bool
}

// A Source is one place in one join's From.
type Source struct{ Join, Index int }

// A Join triggers To once all of From have finished.
type Join struct {
	From []int
	To   int
}

// Several stands in Task.By for a task that no single node scheduled.
const Several = -1

// A Task is one execution of a node.
type Task[P any] struct {
	Node int
	By   int // the node that scheduled it
	// Data is the caller's: what was passed to Send or Keep.
	Data P
	Sent bool

	kept bool
}

// An Open join has had some of its sources finish.
type Open struct {
	Join    int
	Arrived []bool // parallel to the join's From
	missing int
}

// A Planner holds one run's schedule. Between two steps the caller calls
// Retire, then reports what each task did in task order, then calls Plan.
type Planner[P any] struct {
	Graph *Graph
	// Tasks is the next step: those triggered by name in node order, then the
	// sent ones in the order they were sent.
	Tasks []Task[P]
	// Held lists the deferred nodes that wait for all else to end.
	Held []int
	Open []Open

	named, sent []Task[P]
}

// Reset empties the planner, and keeps its arrays.
func (p *Planner[P]) Reset() {
	for _, tasks := range []*[]Task[P]{&p.Tasks, &p.named, &p.sent} {
		clear((*tasks)[:cap(*tasks)])
		*tasks = (*tasks)[:0]
	}
	p.Held = p.Held[:0]
	p.Open = nil
}

// Retire takes the current tasks off the schedule, and empties each full join
// whose target was among them.
func (p *Planner[P]) Retire() {
	for i := 0; i < len(p.Tasks) && len(p.Open) > 0; i++ {
		if !p.Tasks[i].Sent {
			p.Consume(p.Tasks[i].Node)
		}
	}
}

// Consume empties the full joins that lead to a node.
func (p *Planner[P]) Consume(node int) {
	p.Open = slices.DeleteFunc(p.Open, func(o Open) bool { return o.missing == 0 && p.Graph.Joins[o.Join].To == node })
}

// Finish follows the edges and joins of a node that has finished.
func (p *Planner[P]) Finish(node int) {
	n := &p.Graph.Nodes[node]
	for _, to := range n.Edges {
		p.Trigger(to, node)
	}
	for _, source := range n.Sources {
		p.Arrive(source)
	}
}

// Arrive notes that one source of a join has finished.
func (p *Planner[P]) Arrive(source Source) {
	at, found := slices.BinarySearchFunc(p.Open, source.Join, func(o Open, join int) int { return cmp.Compare(o.Join, join) })
	if !found {
		n := len(p.Graph.Joins[source.Join].From)
		p.Open = slices.Insert(p.Open, at, Open{Join: source.Join, Arrived: make([]bool, n), missing: n})
	}
	if open := &p.Open[at]; !open.Arrived[source.Index] {
		open.Arrived[source.Index] = true
		open.missing--
	}
}

// Completes reports whether a join lacks this source and no other.
func (p *Planner[P]) Completes(source Source) bool {
	for _, open := range p.Open {
		if open.Join == source.Join {
			return open.missing == 1 && !open.Arrived[source.Index]
		}
	}
	return len(p.Graph.Joins[source.Join].From) == 1
}

// HasArrived reports whether a node has finished as a source of a join.
func (p *Planner[P]) HasArrived(join, node int) bool {
	for _, open := range p.Open {
		if open.Join == join {
			return open.Arrived[slices.Index(p.Graph.Joins[join].From, node)]
		}
	}
	return false
}

// Trigger schedules a node by name.
func (p *Planner[P]) Trigger(node, by int) {
	if p.Graph.Nodes[node].Deferred {
		p.Hold(node)
		return
	}
	if last := len(p.named) - 1; last >= 0 && p.named[last].Node == node {
		p.named[last].absorb(Task[P]{By: by})
		return
	}
	p.named = append(p.named, Task[P]{Node: node, By: by})
}

// Hold schedules a node for when nothing else is left.
func (p *Planner[P]) Hold(node int) {
	if at, found := slices.BinarySearch(p.Held, node); !found {
		p.Held = slices.Insert(p.Held, at, node)
	}
}

// Expect makes room for n more sends.
func (p *Planner[P]) Expect(n int) { p.sent = slices.Grow(p.sent, n) }

// Send schedules a task of its own, which is never held.
func (p *Planner[P]) Send(node, by int, data P) {
	p.sent = append(p.sent, Task[P]{Node: node, By: by, Sent: true, Data: data})
}

// Keep carries a task over from an earlier schedule.
func (p *Planner[P]) Keep(task Task[P]) {
	task.kept = true
	if task.Sent {
		p.sent = append(p.sent, task)
	} else {
		p.named = append(p.named, task)
	}
}

// absorb merges another trigger of the same node into t.
func (t *Task[P]) absorb(other Task[P]) {
	if other.kept {
		t.Data = other.Data
	}
	if t.By != other.By {
		t.By = Several
	}
}

// Plan works out the next step's tasks. It reuses the array of the last ones.
func (p *Planner[P]) Plan() {
	for _, open := range p.Open {
		if open.missing == 0 && !p.keeps(p.Graph.Joins[open.Join].To) {
			p.Trigger(p.Graph.Joins[open.Join].To, Several)
		}
	}
	if len(p.named)+len(p.sent) == 0 {
		for _, node := range p.Held {
			p.named = append(p.named, Task[P]{Node: node, By: Several})
		}
		p.Held = p.Held[:0]
	}
	p.PlanKept()
}

// PlanKept is like Plan, but leaves full joins and held nodes for later.
func (p *Planner[P]) PlanKept() {
	for i := 1; i < len(p.named); i++ {
		if p.named[i-1].Node >= p.named[i].Node {
			p.mergeNamed()
			break
		}
	}
	// The arrays change places, so that a wide fan-out need not be copied.
	switch {
	case len(p.sent) == 0:
		p.Tasks, p.named = p.named, p.Tasks[:0]
	case len(p.named) == 0:
		p.Tasks, p.sent = p.sent, p.Tasks[:0]
	default:
		p.Tasks, p.named = append(p.named, p.sent...), p.Tasks[:0]
		p.sent = p.sent[:0]
	}
}

// keeps reports whether a deferred node was carried over already released.
func (p *Planner[P]) keeps(node int) bool {
	return p.Graph.Nodes[node].Deferred && slices.ContainsFunc(p.named, func(t Task[P]) bool { return t.Node == node })
}

func (p *Planner[P]) mergeNamed() {
	slices.SortFunc(p.named, func(a, b Task[P]) int { return cmp.Compare(a.Node, b.Node) })
	merged := p.named[:1]
	for _, task := range p.named[1:] {
		if last := &merged[len(merged)-1]; last.Node == task.Node {
			last.absorb(task)
		} else {
			merged = append(merged, task)
		}
	}
	p.named = merged
}
