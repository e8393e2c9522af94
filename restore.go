package gyre

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// checkRenames refuses to go on with a step whose state seems to have had a
// field renamed, since its tasks would silently read zero.
func (r *run) checkRenames() error {
	v := r.values
	if v.missing == "" || !v.stale || len(r.planner.Tasks) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.unknown)) {
		if !slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, string(v.unknown[name])) {
			return fmt.Errorf("it holds the field %q, which the state lacks, and not %q: tag a renamed field `gyre:\"was=%[1]s\"`, or use gyre.Upgrade", name, v.missing)
		}
	}
	return nil
}

// open puts the run at the checkpoint of the graph at host. The tasks are yet
// to be restored.
func (r *run) open(host *threadlog.Progress) (err error) {
	c := host.Graph.Checkpoint
	r.log = &stepLog{host: host, address: c.Path, current: c}
	r.step, r.origin = c.Step, r.log.keep(c.ID)
	if r.values, err = r.prog.valuesOf(host.Graph); err != nil {
		return err
	}
	// Nodes and joins that no longer exist can have nothing to do.
	for _, name := range c.Held {
		if n := r.prog.named[name]; n != nil {
			r.planner.Hold(n.index)
		}
	}
	for _, join := range c.Joins {
		r.restoreJoin(join)
	}
	return nil
}

// restoreJoin refills the join that has the stored one's target and sources,
// or else the first with that target.
func (r *run) restoreJoin(stored threadlog.Join) {
	indexes := func(names []string) (found []int) {
		for _, name := range names {
			if n := r.prog.find(name); n != nil {
				found = append(found, n.index)
			}
		}
		return found
	}
	arrived, to := indexes(stored.Arrived), indexes([]string{stored.To})
	sources := slices.Sorted(slices.Values(append(indexes(stored.Missing), arrived...)))
	joins := r.prog.wiring.Joins
	leadsThere := func(j plan.Join) bool { return slices.Contains(to, j.To) }
	at := slices.IndexFunc(joins, func(j plan.Join) bool {
		return leadsThere(j) && slices.Equal(slices.Sorted(slices.Values(j.From)), sources)
	})
	if at < 0 {
		at = slices.IndexFunc(joins, leadsThere)
	}
	for _, from := range arrived {
		for _, source := range r.prog.wiring.Nodes[from].Sources {
			if source.Join == at {
				r.planner.Arrive(source)
			}
		}
	}
}

// restoreStep restores all that a thread needs in order to go on, and checks
// that it still fits the graph.
func (r *run) restoreStep() error {
	if err := errors.Join(r.restoreTasks(true), r.checkRenames()); err != nil || len(r.planner.Tasks) == 0 {
		return err
	}
	waiting := slices.Clone(r.log.current.Held)
	for _, join := range r.log.current.Joins {
		waiting = append(append(waiting, join.To), join.Arrived...)
	}
	for _, name := range waiting {
		if _, err := r.prog.storedNode(name); err != nil {
			return err
		}
	}
	return nil
}

// checkSubgraphs checks the unfinished subgraphs of a restored step, at any
// depth, so that nothing runs unless all of them can go on.
func (r *run) checkSubgraphs() error {
	for i := range r.outcomes {
		sub, host := r.prog.nodes[r.planner.Tasks[i].Node].subgraph, r.log.host.Find(r.log.current.Key(i))
		if sub == nil || r.outcomes[i].done || host == nil || host.Graph == nil {
			continue
		}
		t := &task{Context: r.ctx}
		r.place(t, i)
		inner := sub.newRun(t)
		err := inner.open(host)
		if err == nil {
			err = inner.restoreStep()
		}
		if err == nil {
			err = inner.checkSubgraphs()
		}
		if err != nil {
			return fmt.Errorf("subgraph %q: %w", t.node.name, err)
		}
	}
	return nil
}

// checkVersion refuses writes and sends from before an upgrade, which sees only whole states.
func (r *run) checkVersion() error {
	g, c := r.log.host.Graph, r.log.current
	if g.Version == r.prog.version {
		return nil
	}
	sent := slices.ContainsFunc(c.Next, func(t threadlog.Task) bool {
		n := r.prog.find(t.Node)
		return t.Value != nil && (n == nil || n.item == nil)
	})
	if sent || len(c.Input)+len(r.values.written) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(r.log.host.Children)), wrote) {
		return fmt.Errorf("its unfinished step holds writes or sends of state version %d, which cannot be upgraded: "+
			"finish it with the old graph, or go on from an earlier checkpoint with At", g.Version)
	}
	return nil
}

// wrote reports whether a task or its calls left writes or sends in the journal.
func wrote(p *threadlog.Progress) bool {
	if p.Result != nil {
		return len(p.Result.Writes) > 0 || slices.ContainsFunc(p.Result.Routes, func(r threadlog.Route) bool { return r.Input != nil })
	}
	return len(p.Provisional) > 0 || p.Graph == nil && slices.ContainsFunc(slices.Collect(maps.Values(p.Children)), wrote)
}

// restoreTasks schedules the checkpoint's tasks, with the outcomes of those that
// finished. A task that no longer fits the graph is an error if strict is set,
// and otherwise stands as an unfinished task of the start node.
func (r *run) restoreTasks(strict bool) error {
	if err := r.checkVersion(); err != nil {
		return err
	}
	c := r.log.current
	for i, saved := range c.Next {
		n, input, err := r.prog.decodeTask(saved.Node, saved.Value)
		if err != nil && strict {
			return err
		} else if err != nil {
			n, input = r.prog.start, state.Ptr{}
		}
		t := plan.Task[delivery]{Node: n.index, By: plan.Several, Sent: !input.IsNil(), Data: delivery{input: input}}
		if saved.By == "" && len(c.Ran) == 1 && saved.Origin.IsZero() {
			saved.By = c.Ran[0]
		}
		if by := r.prog.find(saved.By); by != nil {
			t.By = by.index
		}
		// What the task will be if it is carried over to another checkpoint.
		key, _ := strconv.Atoi(c.Key(i))
		if saved.Key, saved.From, saved.Index = key+1, "", 0; saved.Origin.IsZero() {
			saved.Origin = c.ID
		}
		t.Data.saved = &saved
		r.planner.Tasks = append(r.planner.Tasks, t)
	}
	r.resetOutcomes()
	return r.restoreOutcomes(strict)
}

func (r *run) restoreOutcomes(strict bool) (err error) {
	c := r.log.current
	if r.input, err = r.prog.decodeWrites(c.Input); err != nil && strict {
		return err
	}
	for i := range r.outcomes {
		if p := r.log.host.Find(c.Key(i)); p != nil && p.Result != nil {
			// Even a new turn must not drop what a finished task wrote.
			if err := r.outcomes[i].restore(p.Result, r); err != nil && (strict || len(r.outcomes[i].writes) < len(p.Result.Writes)) {
				return err
			}
		}
	}
	return nil
}
