package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// DefaultStepLimit is the step limit of a graph that sets none.
const DefaultStepLimit = 1000

// A run is one call of one graph, and takes its steps. A subgraph has a run of
// its own. Only the goroutine that made a run calls its methods.
type run struct {
	ctx    context.Context
	env    env
	cursor cursor

	stepLimit   int
	breakBefore []string
	breakAfter  []string

	// waking says how each task of a resumed step runs, if the run is only to wake some.
	waking []execution
	// resumed is set during a step that an earlier run had begun.
	resumed bool
	// midStep is set from when a step's tasks start until it is committed.
	midStep bool
	// exited is set once a task has left the subgraph for its parent.
	exited bool

	tasks taskBatch
	views state.Views
}

// newRun prepares a run in host, which may be nil. Its cursor has no state yet.
func (p *Program) newRun(ctx context.Context, host *Task, config *RunConfig) *run {
	r := &run{ctx: ctx}
	r.env.configure(p, host, config)
	r.cursor.init(&r.env)
	r.stepLimit = tighter(r.env.stepBound, cmp.Or(r.env.stepLimit, p.config.StepLimit, DefaultStepLimit))
	r.breakBefore = config.breakpoints(p.config.BreakBefore, config.BreakBefore)
	r.breakAfter = config.breakpoints(p.config.BreakAfter, config.BreakAfter)
	return r
}

// Invoke runs the graph without a thread, on a fresh state with the input
// written to it. It returns the last state, if there was one, even with an error.
func (p *Program) Invoke(ctx context.Context, input []state.Write, config *RunConfig) (StateRef, error) {
	r := p.newRun(ctx, nil, config)
	if err := r.cursor.startFresh(); err != nil {
		return StateRef{}, err
	}
	input, err := r.cursor.readInput(input, config.Updates)
	if err == nil {
		err = r.start(input)
	}
	r.cursor.release()
	return r.env.values.current(), err
}

// start schedules the input in place of any other tasks, and takes steps from there.
func (r *run) start(input []state.Write) error {
	if err := r.cursor.scheduleInput(input); err != nil {
		return err
	}
	// The input's checkpoint is stored together with the first step, unless
	// someone is to be told of it.
	if r.env.onThread() && r.env.events.wants(CheckpointEvents) {
		if err := r.env.session.Flush(); err != nil {
			return err
		}
		if err := r.emitCheckpoint(); err != nil {
			return err
		}
	}
	return r.loop(false)
}

// loop takes steps until none is left, or something stops the run. If
// passBreakpoint is set, a breakpoint before the first step does not hold it.
func (r *run) loop(passBreakpoint bool) error {
	if err := r.cursor.endHold(); err != nil {
		return err
	}
	err := r.takeSteps(passBreakpoint)
	return r.env.values.checked(err)
}

func (r *run) takeSteps(passBreakpoint bool) error {
	c := &r.cursor
	for steps := 0; ; passBreakpoint = false {
		// The step that applies the input does not count, and is never drained.
		isInput := c.atInput()
		switch {
		case steps >= r.stepLimit:
			return r.stepLimitError()
		case c.idle():
			r.env.events.unjoined(r.env.host, c)
			return nil
		case !passBreakpoint && c.schedulesAny(r.breakBefore):
			return r.breakpoint()
		case r.ctx.Err() != nil:
			return r.cancelError(nil)
		case !isInput && r.env.drained():
			return ErrDrained
		}

		if !isInput && r.env.onThread() && r.env.session.MayHavePosts() {
			if err := r.applyPostsBeforeStep(); err != nil {
				return err
			}
		}
		breaksAfter := c.schedulesAny(r.breakAfter)
		if err := r.takeStep(); err != nil {
			return err
		}
		if !isInput {
			steps++
		}
		switch {
		case r.exited, r.env.only != nil && !isInput:
			return nil
		case breaksAfter && r.holdsAnythingBack():
			return r.breakpoint()
		case breaksAfter:
			r.env.events.unjoined(r.env.host, c)
			return nil
		}
	}
}

// holdsAnythingBack reports whether a pause here would keep anything from running.
func (r *run) holdsAnythingBack() bool { return r.env.host != nil || !r.cursor.idle() }

// breaksAfterAny reports whether one of the nodes has a breakpoint after it.
func (r *run) breaksAfterAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(r.breakAfter, name) })
}

func (r *run) breakpoint() error {
	if !r.env.onThread() {
		return Fatalf("a breakpoint: %w", ErrNoThread)
	}
	if err := r.cursor.hold(); err != nil {
		return err
	}
	return errPause
}

func (r *run) stepLimitError() error {
	return fmt.Errorf("%w after %d steps of %q: end the loop, or raise gyre.StepLimit", ErrStepLimit, r.stepLimit, r.env.prog.config.Name)
}

// cancelError returns the error of a run whose context has ended. It includes
// the cause, and what the tasks reported, which may be nil.
func (r *run) cancelError(reported error) error {
	err := r.ctx.Err()
	if cause := context.Cause(r.ctx); !errors.Is(cause, err) {
		err = fmt.Errorf("%w: %w", err, cause)
	} else if errors.Is(reported, err) {
		return reported
	}
	if reported == nil || !recoverable(reported) {
		return err
	}
	return fmt.Errorf("%w: %w", err, reported)
}

// emitCheckpoint announces the checkpoint that the cursor is at, if it is on a thread.
func (r *run) emitCheckpoint() error {
	if !r.env.onThread() || !r.env.events.wants(CheckpointEvents) {
		return nil
	}
	snapshot, err := r.cursor.snapshot(asSaved)
	if err != nil {
		return err
	}
	return r.env.events.checkpoint(r.env.host, snapshot)
}
