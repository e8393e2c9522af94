package gyre

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An inputFunc is a caller's update, to be made on a view of the state.
type inputFunc func(schema *state.Schema, view state.Ptr) Update

// eraseInput adapts an update of a graph's state. The S of a JSON graph or an
// entrypoint is not the state, and their updates have no use for a view.
func eraseInput[S any](update func(*S) Update) inputFunc {
	return func(schema *state.Schema, view state.Ptr) Update {
		if update == nil {
			return nil
		}
		if s, ok := state.Cast[S](schema, view); ok {
			return update(s)
		}
		switch u := update(new(S)).(type) {
		case nil, updateFunc:
			return u
		}
		return updateFunc(func(_ *outcome, t *task) error {
			if t.run.prog.blueprint.entrypoint {
				return errFlowInput
			}
			return checkType("the update", reflect.TypeFor[S](), schema.Type)
		})
	}
}

// read turns a caller's updates into writes to the current state.
func (r *run) read(first Update, inputs []inputFunc) ([]state.Write, error) {
	in := &struct {
		task
		outcome
	}{task: task{place: place{run: r, node: r.prog.start}}}
	o := &in.outcome
	o.reset()
	err := r.readInto(o, &in.task, first, inputs)
	if err == nil && len(o.routes) > 0 {
		err = errors.New("it cannot route: use gyre.AlsoRun")
	}
	if err == nil && r.log != nil {
		err = o.encode()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return o.writes, nil
}

func (r *run) readInto(o *outcome, t *task, first Update, inputs []inputFunc) (err error) {
	defer catch(&err)
	if err := o.add(first, t); err != nil {
		return err
	}
	for _, input := range inputs {
		t.view = r.prog.state.Alloc(1)
		r.prog.state.View(t.view, r.values.Current)
		if err := o.take(input(r.prog.state, t.view), t, r.values.Current); err != nil {
			return err
		}
	}
	return nil
}

// begin schedules the start task with the input, in place of any other tasks.
func (r *run) begin(input []state.Write) error {
	r.planner.Retire()
	r.planner.Tasks = append(r.planner.Tasks[:0], plan.Task[delivery]{Node: r.prog.start.index, By: plan.Several})
	if r.input = input; r.log == nil {
		return nil
	}
	if r.log.current != nil {
		r.step++
	}
	// It is stored together with the first step, unless someone is told of it.
	if err := r.save(checkpoint.SourceInput, nil); err != nil || r.modes&CheckpointEvents == 0 {
		return err
	}
	if err := r.session.flush(); err != nil {
		return err
	}
	return r.emitCheckpoint(false)
}

// newTurn gives an open thread new input. It drops the pending tasks, but
// keeps what they had finished.
func (r *run) newTurn(inputs []inputFunc) error {
	if r.log.current != nil {
		if err := r.restoreTasks(false); err != nil {
			return err
		}
		r.applyFinished()
		if err := r.applyProvisional(func(int) bool { return true }); err != nil {
			return err
		}
	}
	input, err := r.read(nil, inputs)
	if err != nil {
		return err
	}
	if r.prog.blueprint.entrypoint && len(input) == 0 { // it would run again on the last turn's input
		return fmt.Errorf("%w: %w", ErrInput, errFlowInput)
	}
	// Input that cannot be applied must not cost the thread its questions.
	if len(r.planner.Tasks) > 0 {
		if _, err := r.values.preview(r.values.Current, input); err != nil {
			return fmt.Errorf("%w: %w", ErrInput, err)
		}
	}
	if err := r.begin(input); err != nil {
		return err
	}
	return r.loop(false)
}

// applyFinished applies the writes of an unfinished step's finished tasks, and
// reports whether they could be.
func (r *run) applyFinished() bool {
	return !r.log.host.Graph.Rejected && r.apply(r.gather(), fromTasks) == nil
}

// apply changes the state outside a step, for the next checkpoint.
func (r *run) apply(writes []state.Write, from string) error {
	if len(writes) == 0 {
		return nil
	}
	if err := guarded(func() error { return r.stage(writes) }); err != nil {
		return err
	}
	r.log.addEffects(from)
	r.values.Commit()
	r.values.unsaved = true
	return nil
}

// proceed continues from the run's checkpoint, or with fork replays it.
func (r *run) proceed(config *runConfig, fork bool) error {
	if err := r.restoreStep(); err != nil {
		return mistake{err}
	}
	if r.link == nil { // else the graph around it has done so
		if err := r.checkSubgraphs(); err != nil {
			return mistake{err}
		}
	}
	g, c := r.log.host.Graph, r.log.current
	// A run that is repeated must stop at the breakpoints that it has not passed.
	repeated := r.session.runID != "" && (g.Run == r.session.runID || g.Run == "" && r.session.rejoins)
	arrived := repeated && c.Source == checkpoint.SourceLoop && len(r.log.host.Children) == 0
	if arrived && (r.parent != nil || len(c.Next) > 0) && slices.ContainsFunc(c.Ran, func(name string) bool { return slices.Contains(r.after, name) }) {
		return errPause
	}
	if err := r.amend(config, fork); err != nil {
		return err
	}
	if !repeated {
		if err := r.emitValues(r.values.current()); err != nil {
			return err
		}
	}
	r.resumed = true
	return r.loop(!arrived)
}

// amend stores the answers, the update and the added nodes with which a thread
// is continued, all or none.
func (r *run) amend(config *runConfig, fork bool) error {
	var answers []threadlog.Note
	if r.parent == nil {
		var err error
		if answers, err = answersFor(r.log.host, config.answers); err != nil {
			return err
		}
	}
	changes := fork || len(config.input)+len(config.alsoRun) > 0 || r.values.stale && len(r.planner.Tasks) > 0
	if changes {
		if err := r.reschedule(config, fork); err != nil {
			return err
		}
	}
	if len(answers) > 0 {
		if err := r.session.add(nil, answers...); err != nil {
			return err
		}
	}
	if changes {
		source := checkpoint.SourceUpdate
		if fork {
			source = checkpoint.SourceFork
		}
		r.step++
		if err := r.save(source, nil); err != nil {
			return err
		}
		r.resetOutcomes()
		if err := r.restoreOutcomes(true); err != nil {
			return err
		}
	}
	if err := r.session.flush(); err != nil || !changes {
		return err
	}
	return r.emitCheckpoint(false)
}

// reschedule applies a continued run's update, and plans its step anew with the
// added nodes. The tasks keep their progress unless this is a fork.
func (r *run) reschedule(config *runConfig, fork bool) error {
	for _, t := range r.planner.Tasks {
		if fork {
			t.Data.saved = &threadlog.Task{Payload: t.Data.saved.Payload}
		}
		if t.Node == r.prog.start.index && len(config.alsoRun) > 0 {
			return fmt.Errorf("%w: AlsoRun must wait until the thread's input is applied", ErrInput)
		}
		r.planner.Keep(t)
	}
	for _, name := range config.alsoRun {
		n, err := r.prog.lookup(name)
		if err != nil {
			return err
		}
		if n == r.prog.start || n.item != nil {
			return fmt.Errorf("%w: AlsoRun cannot start %q", ErrInput, name)
		}
		r.planner.Trigger(n.index, plan.Several)
	}
	if err := r.applyEdit(config.input); err != nil {
		return err
	}
	// Input that waits must still be the only task.
	if r.scheduled([]string{Start}) {
		r.planner.PlanKept()
	} else {
		r.planner.Plan()
	}
	return nil
}

// applyEdit applies a caller's updates outside a step.
func (r *run) applyEdit(inputs []inputFunc) error {
	writes, err := r.read(nil, inputs)
	if err != nil {
		return err
	}
	r.log.draft().Edit = appendSaved(nil, writes)
	return r.apply(writes, threadlog.FromEdit)
}
