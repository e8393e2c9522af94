package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file checks that a stored thread still fits its graph, which a release
// may have changed. All checks come before anything runs or is stored.

// restoreStep restores all that a thread needs in order to go on, and checks it.
func (c *cursor) restoreStep() error {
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
	return nil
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
		t := &Task{Context: ctx}
		c.place(t, i)
		if err := sub.check(t, host); err != nil {
			return fmt.Errorf("subgraph %q: %w", t.node.Name, err)
		}
	}
	return nil
}

func (s *subgraph) check(t *Task, host *threadlog.Progress) error {
	c := &s.newRun(t).cursor
	defer c.release()
	if err := c.open(host); err != nil {
		return err
	}
	if err := c.restoreStep(); err != nil {
		return err
	}
	return c.checkSubgraphs(t)
}

// checkRenames refuses to go on with a step whose state seems to have had a
// field renamed, since its tasks would silently read zero.
func (c *cursor) checkRenames() error {
	v := c.env.values
	if v.missing == "" || !v.stale || c.idle() {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(v.unknown)) {
		if !isZeroJSON(v.unknown[name]) {
			return fmt.Errorf("it holds the field %q, which the state lacks, and not %q: tag a renamed field `gyre:\"was=%[1]s\"`, or use gyre.Upgrade", name, v.missing)
		}
	}
	return nil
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
