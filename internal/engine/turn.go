package engine

import (
	"fmt"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A turn sets a run going from a stored checkpoint: with new input, or with the
// step that is unfinished there.
type turn struct {
	run    *run
	config *RunConfig
	// forks is set if the checkpoint is an earlier one, whose tasks run afresh.
	forks bool
}

// begin gives the thread new input. It drops the pending tasks, but keeps what
// they had finished.
func (t *turn) begin(input Body) error {
	c := &t.run.cursor
	if c.hasCheckpoint() {
		if err := c.restoreTasks(toDrop); err != nil {
			return err
		}
		c.applyFinished()
		if err := c.applyProvisional(func(int) bool { return true }); err != nil {
			return err
		}
	}
	writes, err := c.readInput(nil, append([]Body{input}, t.config.Updates...))
	if err != nil {
		return err
	}
	if c.env.prog.entrypoint && len(writes) == 0 { // it would run again on the last turn's input
		return fmt.Errorf("%w: %w", ErrInput, ErrEntrypointInput)
	}
	// Input that cannot be applied must not cost the thread its questions.
	if !c.idle() {
		if _, err := c.env.values.preview(c.env.values.Current, writes); err != nil {
			return fmt.Errorf("%w: %w", ErrInput, err)
		}
	}
	return t.run.start(writes)
}

// resume goes on with the checkpoint's step.
func (t *turn) resume() error {
	r := t.run
	c := &r.cursor
	if err := t.restore(); err != nil {
		return fatalError{err}
	}
	// Continuing passes a breakpoint, but repeating a call must not: the first
	// time, it may have stopped there.
	repeated := t.isRepeated()
	at := c.recorder.current
	justArrived := repeated && at.Source == checkpoint.SourceLoop && len(c.recorder.host.Children) == 0
	if justArrived && r.holdsAnythingBack() && r.breaksAfterAny(at.Ran) {
		return errPause
	}
	if err := t.amend(); err != nil {
		return err
	}
	if !repeated {
		if err := r.env.events.values(r.env.host, r.env.values.current()); err != nil {
			return err
		}
	}
	r.resumed = true
	return r.loop(!justArrived)
}

func (t *turn) restore() error {
	c := &t.run.cursor
	if err := c.restoreStep(); err != nil {
		return err
	}
	if c.env.link != nil { // the graph around it has checked all within
		return nil
	}
	return c.checkSubgraphs(t.run.ctx)
}

// isRepeated reports whether the checkpoint was saved by an earlier try of the same call.
func (t *turn) isRepeated() bool {
	e := &t.run.env
	savedBy := t.run.cursor.recorder.host.Graph.Run
	if savedBy == "" {
		return e.rejoins
	}
	return savedBy == e.session.RunID()
}

// amend stores the answers, the updates and the added nodes with which a thread
// is continued, all or none.
func (t *turn) amend() error {
	c := &t.run.cursor
	session := c.env.session
	var answers []threadlog.Note
	if c.env.host == nil {
		var err error
		if answers, err = c.env.prog.answerNotes(c.recorder.host, t.config.Answers); err != nil {
			return err
		}
	}
	// A step can only store effects on a state with the graph's present fields.
	upgrades := c.env.values.stale && !c.idle()
	needsCheckpoint := t.forks || upgrades || len(t.config.Updates)+len(t.config.AlsoRun) > 0
	if needsCheckpoint {
		if err := t.reschedule(); err != nil {
			return err
		}
	}
	if len(answers) > 0 {
		if err := session.Add(nil, answers...); err != nil {
			return err
		}
	}
	if !needsCheckpoint {
		return session.Flush()
	}
	return t.saveAmended()
}

// reschedule applies the caller's updates, and plans the step anew with the added
// nodes. Its tasks keep their progress, unless the turn forks.
func (t *turn) reschedule() error {
	c := &t.run.cursor
	if c.atInput() && len(t.config.AlsoRun) > 0 {
		return fmt.Errorf("%w: AlsoRun must wait until the thread's input is applied", ErrInput)
	}
	for _, task := range c.planner.Tasks {
		if t.forks {
			task = afresh(task)
		}
		c.planner.Keep(task)
	}
	for _, name := range t.config.AlsoRun {
		n, err := c.env.prog.lookup(name)
		if err != nil {
			return err
		}
		if n.isStart() || n.isWorker() {
			return fmt.Errorf("%w: AlsoRun cannot start %q", ErrInput, name)
		}
		c.planner.Trigger(n.index, plan.Several)
	}
	if err := c.applyUpdates(t.config.Updates); err != nil {
		return err
	}
	if c.atInput() {
		c.planner.PlanKept() // input that waits must still be the only task
	} else {
		c.planner.Plan()
	}
	return nil
}

func (t *turn) saveAmended() error {
	c := &t.run.cursor
	source := checkpoint.SourceUpdate
	if t.forks {
		source = checkpoint.SourceFork
	}
	if err := c.save(source, nil); err != nil {
		return err
	}
	if err := c.restoreOutcomes(toRun); err != nil {
		return err
	}
	if err := c.env.session.Flush(); err != nil {
		return err
	}
	return t.run.emitCheckpoint()
}

// conclude shows the state that the run ended in with err, and returns the
// error for its caller.
func (t *turn) conclude(err error, show func(StateRef) error) error {
	v := t.run.env.values
	switch {
	case err == nil:
		return show(v.current())
	case IsPause(err):
		return t.concludePaused(show)
	case !v.ahead && v.Spoiled() == nil:
		_ = show(v.current()) // the run's own error matters more
	}
	return err
}

// concludePaused stores the pause, and shows the state with the finished tasks' writes.
func (t *turn) concludePaused(show func(StateRef) error) error {
	e := &t.run.env
	if err := e.session.WithdrawUnreached(); err != nil {
		return err
	}
	if err := e.session.Flush(); err != nil {
		return err
	}
	at, err := t.run.cursor.snapshot(asHead)
	if err != nil {
		return err
	}
	if len(at.finished) > 0 {
		if err := e.events.values(nil, at.State); err != nil {
			return err
		}
	}
	if err := show(at.State); err != nil {
		return err
	}
	return e.prog.errors.Paused(at)
}
