package gyre

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// takeStep runs the scheduled tasks, applies their updates together, plans the
// next step and saves it.
func (r *run) takeStep() error {
	n := len(r.planner.Tasks)
	if !r.resumed { // else the finished tasks' outcomes were restored
		r.resetOutcomes()
	}
	// The task of a step of one stages its own writes, for its routers to see,
	// and is stored together with the checkpoint.
	var solo *task
	if n == 1 && !r.outcomes[0].done {
		solo = r.newTask()
		r.runTask(r.ctx, solo, 0, r.views.New(r.prog.state), true)
	} else {
		r.runAll()
	}
	r.resumed = false
	if solo == nil || !r.outcomes[0].done {
		if err := r.stageAll(); err != nil {
			return err
		}
	}
	for i := range r.outcomes {
		r.exited = r.exited || r.outcomes[i].exits
	}
	if r.exited = r.exited && r.link != nil; r.exited {
		return nil
	}
	return r.commit(solo)
}

// newTask returns a task that was never used. Like views, tasks are allocated
// several at a time.
func (r *run) newTask() *task {
	if r.used == len(r.tasks) {
		r.tasks, r.used = make([]task, min(max(4, 2*len(r.tasks)), 32)), 0
	}
	r.used++
	return &r.tasks[r.used-1]
}

func (r *run) resetOutcomes() {
	n := len(r.planner.Tasks)
	if n > cap(r.outcomes) {
		r.outcomes = make([]outcome, n)
	}
	r.outcomes = r.outcomes[:n]
	for i := range r.outcomes {
		r.outcomes[i].reset()
	}
}

func (r *run) runAll() {
	n := len(r.outcomes)
	tasks, views := make([]task, n), r.prog.state.Alloc(n)
	parallel(r.ctx, n, r.pools, func(ctx context.Context, i int) {
		if !r.outcomes[i].done {
			r.runTask(ctx, &tasks[i], i, r.prog.state.Nth(views, i), false)
		}
	})
	for i := range r.outcomes {
		if o := &r.outcomes[i]; o.err == errGoexit { //nolint:errorlint // a wrapped one was reported
			r.report(&tasks[i], o)
		}
	}
}

// stageAll stages the writes of all the tasks, unless one is unfinished.
func (r *run) stageAll() error {
	if _, err := verdictOf(r.outcomes); err != nil {
		if r.ctx.Err() != nil {
			return r.cancelled(err)
		}
		return err
	}
	err := guarded(func() error { return r.stage(r.gather()) })
	if err != nil {
		err = r.reject(int(r.writes[r.values.Culprit].Task), err)
	}
	return err
}

// gather lists the writes of the finished tasks in task order.
func (r *run) gather() []state.Write {
	r.writes = slices.Grow(r.writes[:0], len(r.outcomes))
	for i := range r.outcomes {
		if o := &r.outcomes[i]; o.done {
			for _, w := range o.writes {
				w.Task = int32(i)
				r.writes = append(r.writes, w)
			}
		}
	}
	return r.writes
}

// stage works out the state after writes, and on a thread what changes.
func (r *run) stage(writes []state.Write) error {
	var changes *[]state.Change
	if r.log != nil {
		r.log.staged, r.log.changes, changes = writes, r.log.changes[:0], &r.log.changes
	}
	if err := r.values.Stage(writes, changes); err != nil {
		return mistake{err}
	}
	return nil
}

// reject fails the task whose write could not be applied. It will run again if
// the thread is continued, while the others' results are kept but not shown.
func (r *run) reject(i int, err error) error {
	t := new(task)
	r.place(t, i)
	if errors.Is(err, ErrConflict) {
		err = r.nameRival(err, i)
	}
	o := &r.outcomes[i]
	o.done, o.err = false, t.locate(err)
	if r.session != nil {
		if err := r.session.write(r.parent, t.notes(o)...); err != nil {
			return err
		}
	}
	return o.err
}

func (r *run) nameRival(conflict error, culprit int) error {
	field := r.writes[r.values.Culprit].Field
	for _, w := range r.writes {
		if w.Field == field && int(w.Task) != culprit && (w.Overwrite || field.Reducer == state.Last) {
			return mistakef("%w (node %q wrote it too)", conflict, r.prog.nodes[r.planner.Tasks[w.Task].Node].name)
		}
	}
	return conflict
}

// commit ends a step whose writes are staged.
func (r *run) commit(solo *task) error {
	first := r.prog.nodes[r.planner.Tasks[0].Node]
	wrote := first == r.prog.start && r.link != nil // it took the parent's values
	if r.log != nil {
		r.log.ran(r)
	}
	r.planner.Retire()
	for i := range r.planner.Tasks {
		o := &r.outcomes[i]
		wrote = wrote || len(o.writes) > 0
		r.schedule(r.planner.Tasks[i].Node, i, o)
		if r.link != nil {
			r.values.written = append(r.values.written, o.writes...)
		}
	}
	r.planner.Plan()
	r.values.Commit()
	r.step++
	if r.log != nil {
		if err := r.saveStep(solo); err != nil {
			return err
		}
	}
	if r.modes == 0 {
		return nil
	}
	if solo != nil {
		solo.emitEnd(&r.outcomes[0], nil)
	}
	return r.emitCheckpoint(wrote)
}

// schedule plans what follows from the outcome of a node's task, the i-th of
// its step or else -1.
func (r *run) schedule(from, i int, o *outcome) {
	if r.only == nil || from != r.prog.start.index {
		r.planner.Finish(from)
	}
	if len(o.routes) > 1 {
		r.planner.Expect(len(o.routes))
	}
	for j := range o.routes {
		c := &o.routes[j]
		if c.parent { // of a node that runs alone, in a test
			continue
		}
		if c.input.IsNil() {
			r.planner.Trigger(c.node.index, from)
			continue
		}
		d := delivery{input: c.input}
		if r.log != nil {
			d.saved = &threadlog.Task{Payload: threadlog.Payload{Value: c.json}}
			if i >= 0 {
				d.saved.From, d.saved.Index = r.log.current.Key(i), j
			}
		}
		r.planner.Send(c.node.index, from, d)
	}
}
