package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A turn sets a run going from a stored checkpoint: with new input, or with the
// step that is unfinished there.
type turn struct {
	run    *run
	config *RunConfig
	// forks is set if the checkpoint is an earlier one, whose tasks run afresh.
	forks bool
	// sent is when the call began, if it may have waited since.
	sent time.Time
	// untouched is set if the turn only woke the thread, and found nothing to do.
	untouched bool
}

// begin gives the thread new input. It drops the pending tasks, but keeps what
// they had finished.
func (t *turn) begin(input Body) error {
	c := &t.run.cursor
	if c.hasCheckpoint() {
		if err := t.checkNothingAskedSince(); err != nil {
			return err
		}
		if err := c.restoreTasks(toDrop); err != nil {
			return incompatible(err)
		}
		c.applyFinished()
		if err := c.applyProvisional(func(int) bool { return true }); err != nil {
			return incompatible(err)
		}
		if err := c.applyHeld(); err != nil {
			return incompatible(err)
		}
	}
	if err := c.applyEarlierPosts(); err != nil {
		return err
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

// checkNothingAskedSince refuses to drop a question that the caller cannot have seen.
func (t *turn) checkNothingAskedSince() error {
	if t.sent.IsZero() {
		return nil
	}
	unseen := waitsAt(t.run.cursor.recorder.host, func(q *threadlog.Question) bool { return q.Asked.After(t.sent) })
	if len(unseen) > 0 {
		return fmt.Errorf("%w: %q began to wait while this call did, so the input was not taken", checkpoint.ErrBusy, unseen[0].Task)
	}
	return nil
}

// resume goes on with the checkpoint's step.
func (t *turn) resume() error {
	r := t.run
	c := &r.cursor
	if err := t.restore(); err != nil {
		return incompatible(err)
	}
	// Continuing passes a breakpoint, but repeating a call must not: the first
	// time, it may have stopped there.
	repeated := t.isRepeated()
	at := c.recorder.current
	justArrived := repeated && at.Source == checkpoint.SourceLoop && len(c.recorder.host.Children) == 0
	if justArrived && r.holdsAnythingBack() && r.breaksAfterAny(at.Ran) {
		return errPause
	}
	if t.config.Wake && !repeated {
		return t.wake()
	}
	if err := t.amend(); err != nil {
		return err
	}
	if r.env.host == nil {
		if err := r.env.session.Deliver(); err != nil {
			return err
		}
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
	if err := c.restoreStep(t.config.AlsoRun); err != nil {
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

// conclude shows the state that the run ended in with err, and returns the
// error for its caller.
func (t *turn) conclude(err error, show func(StateRef) error) error {
	if err == nil {
		err = t.run.applyLastPosts()
	}
	if IsPause(err) && t.config.Wake {
		err = cmp.Or(t.heldFailure(), err)
	}
	if err != nil && !IsPause(err) && t.run.ctx.Err() != nil {
		_ = t.markCancelled() // closing the session reports a failure
	}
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
	// An update may have changed which tasks a node calls, and so which questions it asks.
	if t.run.midStep {
		if err := e.session.WithdrawUnreached(); err != nil {
			return err
		}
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

// markCancelled notes the tasks that were cut off, so that waking the thread
// leaves them alone. Where nothing waits, nothing will wake it.
func (t *turn) markCancelled() error {
	c := &t.run.cursor
	if !t.run.midStep || len(waitsAt(c.recorder.host, anyWait)) == 0 {
		return nil
	}
	var notes []threadlog.Note
	for i := range c.outcomes {
		if o := &c.outcomes[i]; !o.done && !IsPause(o.err) {
			notes = append(notes, threadlog.Note{Kind: threadlog.Cancelled, Path: c.addressOf(i)})
		}
	}
	return c.env.session.Add(nil, notes...)
}
