package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file checks that a stored thread still fits its graph, which a release
// may have changed. All checks come before anything runs or is stored.

// incompatible marks an error as the refusal of a thread, unless it is nil or marked already.
func incompatible(err error) error {
	if err == nil || errors.Is(err, ErrIncompatible) {
		return err
	}
	return Fatalf("%w: %w", ErrIncompatible, err)
}

func renamedOrRetired(field string) string {
	return fmt.Sprintf("if it was renamed, tag it `gyre:\"was=%s\"`, and if it was removed, declare gyre.Retired(%[1]q)", field)
}

// restoreStep restores all that a thread needs in order to go on, and checks it.
// alsoRun names the nodes that the caller adds to the step.
func (c *cursor) restoreStep(alsoRun []string) error {
	tasksErr := c.restoreTasks(toRun)
	if err := errors.Join(tasksErr, c.checkRenames()); err != nil {
		return err
	}
	if c.idle() {
		return nil
	}
	at := c.recorder.current
	waiting := slices.Clone(at.Held)
	for _, join := range at.Joins {
		waiting = append(waiting, join.To)
		waiting = append(waiting, join.Arrived...)
	}
	for _, name := range waiting {
		if _, err := c.env.prog.storedNode(name); err != nil {
			return err
		}
	}
	return c.checkJoins(alsoRun)
}

// checkSubgraphs checks the unfinished subgraphs of a restored step, at any
// depth, so that nothing runs unless all of them can go on.
func (c *cursor) checkSubgraphs(ctx context.Context) error {
	for i := range c.outcomes {
		sub := c.nodeOf(i).subgraph
		host := c.recorder.progressOf(i)
		if sub == nil || c.outcomes[i].done || host == nil || host.Graph == nil {
			continue
		}
		inner, err := c.openSubgraph(ctx, i)
		if err == nil {
			err = inner.checkSubgraphs(ctx)
			inner.release()
		}
		if err != nil {
			return fmt.Errorf("subgraph %q: %w", c.nodeOf(i).Name, err)
		}
	}
	return nil
}

// openSubgraph returns a cursor at the step of the i-th task's unfinished subgraph.
func (c *cursor) openSubgraph(ctx context.Context, i int) (*cursor, error) {
	t := c.place(ctx, i, new(Task), state.Ptr{})
	inner := &t.node.subgraph.newRun(t, c.planner.Tasks[i].Data.sent).cursor
	if err := inner.open(c.recorder.progressOf(i)); err != nil {
		return nil, err
	}
	return inner, inner.restoreStep(nil)
}

// checkRenames refuses to go on with a step whose state seems to have had a
// field renamed, since its tasks would silently read zero. It seems so if a field
// that is gone holds a value that a new field could have.
func (c *cursor) checkRenames() error {
	v := c.env.values
	if len(v.missing) == 0 || !v.stale || c.idle() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.unknown)) {
		if isZeroJSON(v.unknown[name]) || slices.Contains(c.env.prog.config.Retired, name) {
			continue
		}
		for _, f := range v.missing {
			if couldHold(f, v.unknown[name]) {
				return fmt.Errorf("it holds the field %q, which the state lacks, and not %q: %s", name, f.Name, renamedOrRetired(name))
			}
		}
	}
	return nil
}

func couldHold(f *state.Field, value []byte) bool {
	decoded, err := f.Decode(value)
	return err == nil && !f.IsZero(decoded)
}

func isZeroJSON(data []byte) bool {
	return slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, string(data))
}

// checkVersion refuses writes and sends from before an upgrade, which sees only whole states.
func (c *cursor) checkVersion() error {
	p := c.env.prog
	host := c.recorder.host
	if host.Graph.Version == p.config.Version {
		return nil
	}
	at := c.recorder.current
	sendsState := slices.ContainsFunc(at.Next, func(t threadlog.Task) bool {
		n := p.find(t.Node)
		return t.Value != nil && (n == nil || !n.isWorker())
	})
	if sendsState || len(at.Input) > 0 || len(c.env.values.written) > 0 || anyChildWrote(host) {
		return fmt.Errorf("its unfinished step holds writes or sends of state version %d, which cannot be upgraded: "+
			"finish it with the old graph, or go on from an earlier checkpoint with At", host.Graph.Version)
	}
	return nil
}

func anyChildWrote(p *threadlog.Progress) bool {
	for _, child := range p.Children {
		if wrote(child) {
			return true
		}
	}
	return false
}

// wrote reports whether a task or its calls left writes or sends in the journal.
func wrote(p *threadlog.Progress) bool {
	if p.Result != nil {
		sent := slices.ContainsFunc(p.Result.Routes, func(r threadlog.Route) bool { return r.Input != nil })
		return sent || len(p.Result.Writes) > 0
	}
	return len(p.Provisional) > 0 || p.Graph == nil && anyChildWrote(p)
}
