package engine

import (
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// open puts the cursor at the checkpoint of the graph at host. Its tasks are
// yet to be restored.
func (c *cursor) open(host *threadlog.Progress) (err error) {
	p := c.env.prog
	at := host.Graph.Checkpoint
	c.recorder = newRecorder(c.env, host)
	c.recorder.resumeAt(at)
	c.step = at.Step
	c.origin = at.ID
	if c.env.values, err = p.valuesOf(host.Graph); err != nil {
		return incompatible(err)
	}
	// Nodes and joins that no longer exist can have nothing to do.
	for _, name := range at.Held {
		if n := p.named[name]; n != nil {
			c.planner.Hold(n.index)
		}
	}
	for _, join := range at.Joins {
		c.restoreJoin(join)
	}
	return nil
}

// hasCheckpoint reports whether the cursor's thread holds anything yet.
func (c *cursor) hasCheckpoint() bool { return c.recorder.current != nil }

func (c *cursor) restoreJoin(stored threadlog.Join) {
	p := c.env.prog
	join := p.matchJoin(stored)
	for _, from := range p.indexes(stored.Arrived...) {
		for _, source := range p.wiring.Nodes[from].Sources {
			if source.Join == join {
				c.planner.Arrive(source)
			}
		}
	}
}

// matchJoin returns the index of the join that has the stored one's target and
// sources, or else of the first with that target, or else -1.
func (p *Program) matchJoin(stored threadlog.Join) int {
	to := p.indexes(stored.To)
	sources := p.indexes(slices.Concat(stored.Arrived, stored.Missing)...)
	slices.Sort(sources)
	leadsThere := func(j plan.Join) bool { return slices.Contains(to, j.To) }
	same := func(j plan.Join) bool {
		return leadsThere(j) && slices.Equal(slices.Sorted(slices.Values(j.From)), sources)
	}
	if at := slices.IndexFunc(p.wiring.Joins, same); at >= 0 {
		return at
	}
	return slices.IndexFunc(p.wiring.Joins, leadsThere)
}

// indexes returns the indexes of those named nodes that exist.
func (p *Program) indexes(names ...string) (found []int) {
	for _, name := range names {
		if n := p.find(name); n != nil {
			found = append(found, n.index)
		}
	}
	return found
}

// A strictness says what becomes of a stored task that no longer fits the graph.
type strictness bool

const (
	// toRun makes it an error.
	toRun strictness = true
	// toDrop lets it stand as an unfinished task of the start node, since a new
	// turn or an edit will drop it anyway.
	toDrop strictness = false
)

// restoreTasks schedules the checkpoint's tasks, with the outcomes of those that finished.
func (c *cursor) restoreTasks(strict strictness) error {
	if err := c.checkVersion(); err != nil {
		return err
	}
	p := c.env.prog
	for i, stored := range c.recorder.current.Next {
		n, sent, err := p.decodeTask(stored.Node, stored.Value)
		if err != nil {
			if strict {
				return err
			}
			n = p.start
			sent = state.Ptr{}
		}
		c.planner.Tasks = append(c.planner.Tasks, scheduledTask{
			Node: n.index,
			By:   c.scheduledBy(&stored),
			Sent: !sent.IsNil(),
			Data: taskInput{sent: sent, stored: c.carried(i)},
		})
	}
	return c.restoreOutcomes(strict)
}

// scheduledBy returns the index of the node that scheduled a stored task.
func (c *cursor) scheduledBy(stored *threadlog.Task) int {
	name := stored.By
	if ran := c.recorder.current.Ran; name == "" && len(ran) == 1 && stored.Origin.IsZero() {
		name = ran[0]
	}
	if by := c.env.prog.find(name); by != nil {
		return by.index
	}
	return plan.Several
}

// carried returns what the checkpoint's i-th task will be if it is carried over
// to another checkpoint: it keeps its address, and so its journal and its ids.
func (c *cursor) carried(i int) *threadlog.Task {
	at := c.recorder.current
	stored := at.Next[i]
	key, _ := strconv.Atoi(at.Key(i))
	stored.Key = key + 1
	stored.Payload = threadlog.Payload{Value: stored.Value}
	if stored.Origin.IsZero() {
		stored.Origin = at.ID
	}
	return &stored
}

// afresh returns a restored task as a new one, with its input but none of its progress.
func afresh(t scheduledTask) scheduledTask {
	t.Data.stored = &threadlog.Task{Payload: t.Data.stored.Payload}
	return t
}

// restoreOutcomes reads the input and the finished tasks' results from the journal.
func (c *cursor) restoreOutcomes(strict strictness) (err error) {
	c.resetOutcomes()
	c.input, err = c.env.prog.decodeWrites(c.recorder.current.Input)
	if err != nil && strict {
		return err
	}
	for i := range c.outcomes {
		progress := c.recorder.progressOf(i)
		if progress == nil || progress.Result == nil {
			continue
		}
		o := &c.outcomes[i]
		err := o.restore(progress.Result, c.env)
		// Even a new turn must not drop what a finished task wrote.
		lostWrites := o.writes == nil
		if err != nil && (strict == toRun || lostWrites) {
			return err
		}
	}
	return nil
}

// applyFinished applies the writes of an unfinished step's finished tasks, and
// reports whether they could be.
func (c *cursor) applyFinished() bool {
	if c.recorder.host.Graph.Rejected {
		return false
	}
	return c.apply(c.finishedWrites(), fromTasks) == nil
}
