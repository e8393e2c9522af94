package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Each base holds the shape of the graph that stored it. While a release rolls
// out, old and new processes take turns on a thread, and each learns from that
// shape what the other has changed.

func (p *Program) encodeShape() []byte {
	var shape threadlog.Shape
	for _, f := range p.schema.Fields {
		for _, former := range f.Former {
			if shape.Renamed == nil {
				shape.Renamed = map[string]string{}
			}
			shape.Renamed[former] = f.Name
		}
	}
	for _, wired := range p.wiring.Joins {
		join := threadlog.Join{To: p.nodes[wired.To].Name}
		for _, from := range wired.From {
			join.Missing = append(join.Missing, p.nodes[from].Name)
		}
		shape.Joins = append(shape.Joins, join)
	}
	data, _ := codec.Marshal(shape) // its names are valid text
	return data
}

// adoptShape compares the shape that a state was stored with, which may be
// unknown, to the program's. A field that a later release has renamed gets its
// old name back, so that this one neither reads it as empty nor stores a second copy.
func (v *values) adoptShape(data json.RawMessage, stored map[string]json.RawMessage) error {
	p := v.prog
	if data == nil || bytes.Equal(data, p.shape) {
		return nil
	}
	var shape threadlog.Shape
	if err := codec.Unmarshal(data, &shape); err != nil {
		return err
	}
	v.stale = true
	v.storedJoins = &shape.Joins
	for former, present := range shape.Renamed {
		renamedLater := p.schema.Named(former) != nil && p.schema.Named(present) == nil
		if renamedLater && stored[present] != nil {
			stored[former] = stored[present]
			delete(stored, present)
		}
	}
	return nil
}

// checkJoins refuses to go on with a turn that a release has made unable to
// finish: it has given a join a new source, and the turn is already past that node.
func (c *cursor) checkJoins(alsoRun []string) error {
	p := c.env.prog
	at := c.recorder.current
	known := at.Joins // format 1 tells only of those that are half filled
	knowsAll := c.env.values.storedJoins != nil
	if knowsAll {
		known = *c.env.values.storedJoins
	}
	if !knowsAll && len(known) == 0 {
		return nil
	}
	coming := c.reachable(alsoRun)
	for i, join := range p.wiring.Joins {
		former, existed := p.formerSources(i, known)
		if !existed && !knowsAll {
			continue
		}
		expected := func(from int) bool { return coming[from] || c.planner.HasArrived(i, from) }
		if !slices.ContainsFunc(join.From, expected) {
			continue // this turn has nothing to do with it
		}
		for _, from := range join.From {
			if !expected(from) && !slices.Contains(former, from) {
				return fmt.Errorf("the join to %q has the new source %q, which this turn will not come to: "+
					"finish it with the old graph, or continue with gyre.AlsoRun(%[2]q)", p.nodes[join.To].Name, p.nodes[from].Name)
			}
		}
	}
	return nil
}

// formerSources returns the sources that the i-th join had in the known joins,
// and whether it was among them.
func (p *Program) formerSources(i int, known []threadlog.Join) (sources []int, existed bool) {
	for _, join := range known {
		if p.matchJoin(join) == i {
			sources = append(sources, p.indexes(slices.Concat(join.Arrived, join.Missing)...)...)
			existed = true
		}
	}
	return sources, existed
}

// reachable marks the nodes that may still run in this turn, if the named ones are added to its step.
func (c *cursor) reachable(alsoRun []string) []bool {
	p := c.env.prog
	queue := slices.Concat(p.indexes(alsoRun...), c.planner.Held)
	for _, task := range c.planner.Tasks {
		queue = append(queue, task.Node)
	}
	return p.reachableFrom(queue)
}
