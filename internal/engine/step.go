package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// takeStep runs the scheduled tasks, applies their updates together, plans the
// next step and saves it.
func (r *run) takeStep() error {
	c := &r.cursor
	r.midStep = true
	var how []execution
	if r.resumed { // the outcomes of its finished tasks were restored
		how = r.resumption()
	} else {
		c.resetOutcomes()
	}
	r.env.values.Watch()
	var alone *Task
	if len(c.outcomes) == 1 && !c.outcomes[0].done && how == nil {
		alone = r.runAlone()
	} else {
		r.runParallel(how)
	}
	r.resumed = false

	// A task that is alone has staged its own writes, for its routers to see.
	if alone == nil {
		if err := r.stageAll(); err != nil {
			return err
		}
	}
	if r.env.link != nil && slices.ContainsFunc(c.outcomes, func(o outcome) bool { return o.exits }) {
		r.exited = true // the parent takes the staged writes
		return nil
	}
	return r.commit(alone)
}

// runAlone runs the only task of a step on this goroutine. It returns the task
// if that is done, and so has yet to be stored and announced.
func (r *run) runAlone() *Task {
	t := r.cursor.place(r.ctx, 0, r.tasks.next(), r.views.New(r.env.prog.schema))
	n := r.nodeTask(0, t)
	n.alone = true
	began := r.env.mark()
	n.execute()
	if n.outcome.done {
		return t
	}
	// Its answer may have come already. Within a subgraph, the graph around it sees to that.
	if r.env.host == nil && IsPause(n.outcome.err) {
		r.group().awaitAlone(r.ctx, began)
	}
	return nil
}

// runParallel runs the unfinished tasks of a step, and waits for all of them.
// Unless it is nil, how says how each of them runs.
func (r *run) runParallel(how []execution) {
	schema := r.env.prog.schema
	outcomes := r.cursor.outcomes
	if r.env.onThread() {
		r.group().run(r.ctx, how)
	} else {
		tasks := make([]Task, len(outcomes))
		views := schema.Alloc(len(outcomes))
		parallel(r.ctx, len(outcomes), r.env.pools, func(ctx context.Context, i int) {
			t := r.cursor.place(ctx, i, &tasks[i], schema.Nth(views, i))
			r.nodeTask(i, t).execute()
		})
	}
	// A task that ended its goroutine could not report that itself.
	for i := range outcomes {
		if outcomes[i].err == ErrGoexit { //nolint:errorlint // a wrapped one was reported
			r.endedTask(i).report()
		}
	}
}

// group returns the step as a group on a thread.
func (r *run) group() *group {
	return &group{
		env:       &r.env,
		outermost: r.env.host == nil,
		outcomes:  r.cursor.outcomes,
		address:   r.cursor.addressOf,
		execute: func(ctx context.Context, i int, how execution) {
			t := r.cursor.place(ctx, i, new(Task), r.env.prog.schema.Alloc(1))
			if how == woken {
				t.set(flagWoken)
			}
			n := r.nodeTask(i, t)
			n.resumed = n.resumed || how != scheduled
			n.execute()
		},
	}
}

// endedTask stands for the i-th task of the step when that has run, to report on it.
func (r *run) endedTask(i int) *nodeTask {
	return r.nodeTask(i, r.cursor.place(r.ctx, i, new(Task), state.Ptr{}))
}

// resumption says how each task of a resumed step runs. It is nil if all are simply scheduled.
func (r *run) resumption() []execution {
	switch {
	case r.env.host == nil:
		return r.waking
	case r.env.host.isWoken():
		return r.group().onlyWoken()
	}
	return nil
}

// stageAll stages the writes of all the tasks, unless one is unfinished.
func (r *run) stageAll() error {
	c := &r.cursor
	if err := groupError(c.outcomes); err != nil {
		if r.ctx.Err() != nil {
			return r.cancelError(err)
		}
		return err
	}
	if err := c.stage(c.finishedWrites()); err != nil {
		return r.reject(err)
	}
	return nil
}

// reject fails the task whose write could not be staged. It runs again if the
// thread is continued, while the others' results are kept but not shown.
func (r *run) reject(err error) error {
	c := &r.cursor
	culprit, rival := c.culprit()
	if rival != nil && isConflict(err) {
		err = Fatalf("%w (node %q wrote it too)", err, rival.Name)
	}
	n := r.endedTask(culprit)
	n.outcome.finish(n.task.locate(err))
	if r.env.onThread() {
		if err := n.store(); err != nil {
			return err
		}
	}
	return n.outcome.err
}

// commit ends a step whose writes are staged, and announces it once it is stored.
// alone is the step's only task if that has just run, and otherwise nil.
func (r *run) commit(alone *Task) error {
	c := &r.cursor
	events := &r.env.events
	r.midStep = false
	showsValues := events.wants(ValueEvents) && c.stepWrote()
	if err := c.commitStep(alone); err != nil {
		return err
	}
	if !events.listening() {
		return nil
	}
	if alone != nil {
		events.taskEnded(alone, &c.outcomes[0], nil)
	}
	if err := r.emitCheckpoint(); err != nil {
		return err
	}
	if showsValues {
		return events.values(r.env.host, r.env.values.current())
	}
	return nil
}

// groupError returns the error of tasks that ran together. A failure outranks a
// drain, which outranks a pause.
func groupError(outcomes []outcome) error {
	var failures []error
	var stop error
	for i := range outcomes {
		switch err := outcomes[i].err; {
		case err == nil:
		case IsPause(err):
			if stop == nil {
				stop = errPause
			}
		case errors.Is(err, ErrDrained):
			stop = ErrDrained
		default:
			failures = append(failures, err)
		}
	}
	if len(failures) == 0 {
		return stop
	}
	return joinFailures(failures)
}

// A taskBatch hands out tasks that were never used, since user code may keep
// one. It allocates several at a time, for a measured gain: see [taskBatch.next].
type taskBatch struct {
	free []Task
	made int
}

// Batches grow with the run, so that a short one leaves few tasks unused.
const (
	minTaskBatch = 6
	maxTaskBatch = 32
)

// next returns a zero task. Allocating each by itself makes a loop of empty
// steps over a tenth slower.
func (b *taskBatch) next() *Task {
	if len(b.free) == 0 {
		b.free = make([]Task, min(max(minTaskBatch, b.made), maxTaskBatch))
		b.made += len(b.free)
	}
	t := &b.free[0]
	b.free = b.free[1:]
	return t
}
