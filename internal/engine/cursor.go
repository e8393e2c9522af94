package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A cursor is where a run stands: its state, the tasks of its next step, and
// what those have done so far. While a step's tasks run, each writes only its
// own outcome. All else changes between steps.
type cursor struct {
	env *env
	*stepBuffers
	// step is the number of the checkpoint that the cursor is at.
	step int
	// origin is the id of that checkpoint, or without a thread a random one.
	origin threadlog.ID
	// input holds the writes of the start task, when that is next.
	input []state.Write
	// recorder is nil without a thread.
	recorder *recorder
}

// A scheduledTask is a task as the planner holds it.
type scheduledTask = plan.Task[taskInput]

// A taskInput is what a scheduled task gets beside the state.
type taskInput struct {
	// sent is the input of a send, and otherwise nil.
	sent state.Ptr
	// stored is how a checkpoint holds a task that was sent or carried over.
	stored *threadlog.Task
}

func (c *cursor) init(e *env) {
	c.env = e
	c.stepBuffers = e.prog.takeBuffers()
	c.step = -1
	c.origin = randomID()
}

// release gives up the buffers of a cursor that will not be used again.
func (c *cursor) release() {
	c.env.prog.returnBuffers(c.stepBuffers)
	c.stepBuffers = nil
}

// startFresh gives the run a state with the defaults.
func (c *cursor) startFresh() (err error) {
	defer c.env.prog.Catch(&err)
	c.env.values = &values{prog: c.env.prog}
	if c.recorder != nil {
		c.env.values.storedForm = new(storedForm)
	}
	c.env.values.Init(c.env.prog.schema)
	return nil
}

// nodeOf returns the node of the i-th scheduled task.
func (c *cursor) nodeOf(i int) *node { return c.env.prog.nodes[c.planner.Tasks[i].Node] }

// addressOf returns the address of the i-th scheduled task on a thread.
func (c *cursor) addressOf(i int) []string {
	at := c.recorder.current
	return append(slices.Clip(at.Path), at.Key(i))
}

// idle reports whether no task is scheduled.
func (c *cursor) idle() bool { return len(c.planner.Tasks) == 0 }

// atInput reports whether the next step is the one that applies the input.
func (c *cursor) atInput() bool {
	return len(c.planner.Tasks) == 1 && c.planner.Tasks[0].Node == c.env.prog.start.index
}

// schedulesAny reports whether one of the named nodes runs in the next step.
func (c *cursor) schedulesAny(names []string) bool {
	if len(names) == 0 {
		return false
	}
	for i := range c.planner.Tasks {
		if slices.Contains(names, c.nodeOf(i).Name) {
			return true
		}
	}
	return false
}

// place makes t, which is new, the first attempt at the i-th scheduled task, and returns it.
func (c *cursor) place(ctx context.Context, i int, t *Task, view state.Ptr) *Task {
	t.Context = ctx
	t.site = &c.nodeOf(i).site
	t.env = c.env
	t.view = view
	t.step = int32(c.step + 1)
	t.key = int32(i)
	t.origin = c.origin
	if c.recorder == nil {
		return t
	}
	// A task that was carried over from an earlier checkpoint keeps its identity.
	stored := &c.recorder.current.Next[i]
	if stored.Key != 0 {
		t.key = int32(stored.Key - 1)
	}
	if !stored.Origin.IsZero() {
		t.origin = stored.Origin
	}
	return t
}

// resetOutcomes gives each scheduled task an empty outcome.
func (c *cursor) resetOutcomes() {
	n := len(c.planner.Tasks)
	if n > cap(c.outcomes) {
		c.outcomes = make([]outcome, n)
	}
	c.outcomes = c.outcomes[:n]
	for i := range c.outcomes {
		c.outcomes[i].reset()
	}
}

// finishedWrites lists the writes of the finished tasks, in task order.
func (c *cursor) finishedWrites() []state.Write {
	c.writes = slices.Grow(c.writes[:0], len(c.outcomes))
	for i := range c.outcomes {
		if !c.outcomes[i].done {
			continue
		}
		for _, w := range c.outcomes[i].writes {
			w.Task = int32(i)
			c.writes = append(c.writes, w)
		}
	}
	return c.writes
}

// stepWrote reports whether the step that is ending wrote to the state. A
// subgraph's first step counts, since it took the parent's values.
func (c *cursor) stepWrote() bool {
	if c.atInput() && c.env.link != nil {
		return true
	}
	return slices.ContainsFunc(c.outcomes, func(o outcome) bool { return len(o.writes) > 0 })
}

// stage works out the state after writes, and on a thread what they change.
func (c *cursor) stage(writes []state.Write) (err error) {
	defer c.env.prog.Catch(&err)
	return c.stageUnguarded(writes)
}

// stageUnguarded is stage for a caller that catches the panics of reducers itself.
func (c *cursor) stageUnguarded(writes []state.Write) error {
	var changes *[]state.Change
	if c.recorder != nil {
		changes = c.recorder.track(writes)
	}
	if err := c.env.values.Stage(writes, changes); err != nil {
		return fatalError{err}
	}
	return nil
}

// culprit returns the task whose write made staging the finished writes fail,
// and the node of another task that replaced the same field, if there is one.
func (c *cursor) culprit() (task int, rival *node) {
	refused := c.writes[c.env.values.Culprit]
	for _, w := range c.writes {
		replaces := w.Overwrite || w.Field.Reducer == state.Last
		if replaces && w.Field == refused.Field && w.Task != refused.Task {
			return int(refused.Task), c.nodeOf(int(w.Task))
		}
	}
	return int(refused.Task), nil
}

func isConflict(err error) bool { return errors.Is(err, state.ErrConflict) }

// apply changes a thread's state outside a step, for the next checkpoint.
// from says where that checkpoint finds the writes' values.
func (c *cursor) apply(writes []state.Write, from string) error {
	if len(writes) == 0 {
		return nil
	}
	if err := c.stage(writes); err != nil {
		return err
	}
	if f := c.env.values.CheckStep(); f != nil {
		return changedInPlace(f, "")
	}
	c.recorder.addEffects(from)
	c.env.values.Commit()
	c.env.values.ahead = true
	return nil
}

// commitStep makes a step's staged writes the state, plans the next step, and on a
// thread stores both. alone is the step's only task, if its result is not stored yet.
func (c *cursor) commitStep(alone *Task) error {
	v := c.env.values
	if f := v.CheckStep(); f != nil {
		return changedInPlace(f, c.stepName())
	}
	if c.recorder != nil {
		c.recorder.endStep(c.planner.Tasks)
	}
	c.planner.Retire()
	for i := range c.planner.Tasks {
		c.scheduleAfter(c.planner.Tasks[i].Node, i, &c.outcomes[i])
	}
	if c.env.link != nil {
		v.noteWritten(c.outcomes)
	}
	c.planner.Plan()
	v.Commit()
	if c.recorder == nil {
		c.step++
		return nil
	}
	return c.saveStep(alone)
}

// saveStep stores the checkpoint that ends a step.
func (c *cursor) saveStep(alone *Task) error {
	var notes []threadlog.Note
	if alone != nil {
		notes = c.recorder.resultOf(alone, &c.outcomes[0])
	}
	if c.endsQuietly() {
		return c.save(checkpoint.SourceLoop, notes) // closing the session stores it, together with the release
	}
	if err := c.nextCheckpoint(checkpoint.SourceLoop); err != nil {
		return err
	}
	if err := c.env.session.Step(c.env.host, c.recorder.host, c.recorder.current, notes); err != nil {
		return err
	}
	c.moveOn()
	return c.env.session.Err()
}

// endsQuietly reports whether the thread's run has no step left, and nobody to
// tell of the last one. A graph that reads posts must still hear of those, which a commit brings.
func (c *cursor) endsQuietly() bool {
	e := c.env
	return c.idle() && e.host == nil && !e.events.listening() && !e.prog.readsPosts
}

// noTask stands for the position of an outcome that no task of the step had.
const noTask = -1

// scheduleAfter plans what follows from a node's outcome, which is that of the
// i-th task of the step, or else i is noTask.
func (c *cursor) scheduleAfter(from, i int, o *outcome) {
	entriesReplaced := c.env.only != nil && from == c.env.prog.start.index
	if !entriesReplaced {
		c.planner.Finish(from)
	}
	if len(o.routes) > 1 {
		c.planner.Expect(len(o.routes))
	}
	for j := range o.routes {
		switch r := &o.routes[j]; {
		case r.parent: // it is that of a node which runs alone, in a test
		case r.input.IsNil():
			c.planner.Trigger(r.node.index, from)
		default:
			c.scheduleSend(from, r, i, j)
		}
	}
}

// scheduleSend plans the task for a send, which is the j-th route of the i-th task.
func (c *cursor) scheduleSend(from int, r *route, i, j int) {
	input := taskInput{sent: r.input}
	if c.recorder != nil {
		input.stored = c.recorder.sentTask(r.json, i, j)
	}
	c.planner.Send(r.node.index, from, input)
}

// scheduleStart schedules the start task with the input, in place of any other tasks.
func (c *cursor) scheduleStart(input []state.Write) {
	c.planner.Retire()
	c.planner.Tasks = append(c.planner.Tasks[:0], scheduledTask{Node: c.env.prog.start.index, By: plan.Several})
	c.input = input
}

// scheduleInput is scheduleStart, and on a thread queues a checkpoint for the input.
func (c *cursor) scheduleInput(input []state.Write) error {
	c.scheduleStart(input)
	if c.recorder == nil {
		return nil
	}
	if c.recorder.current == nil {
		c.step-- // a graph's first input has the step that a new cursor is at
	}
	return c.save(checkpoint.SourceInput, nil)
}

// save queues the next checkpoint, with the present state and schedule, and moves to it.
func (c *cursor) save(source checkpoint.Source, notes []threadlog.Note) error {
	if err := c.nextCheckpoint(source); err != nil {
		return err
	}
	r := c.recorder
	if err := c.env.session.Advance(c.env.host, r.host, r.current, notes, r.post); err != nil {
		return err
	}
	c.moveOn()
	return nil
}

func (c *cursor) nextCheckpoint(source checkpoint.Source) error {
	c.step++
	return c.recorder.next(c.step, source, &c.planner, c.input)
}

// moveOn moves to the checkpoint that the session has just taken.
func (c *cursor) moveOn() {
	c.recorder.taken()
	c.origin = c.recorder.current.ID
}
