package engine

import (
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// wake goes on with the tasks for which an answer, a signal or a deadline has
// come. Nobody has asked for the thread to be continued, so all other unfinished
// work stays as it is: what failed, was cancelled or is at a breakpoint.
func (t *turn) wake() error {
	r := t.run
	c := &r.cursor
	begun := t.begunByEarlierTry() // before a delivery marks more tasks as this run's
	if err := r.env.session.Deliver(); err != nil {
		return err
	}
	if c.idle() { // though a post may start a turn
		return nil
	}
	if !t.anyWoken() {
		t.untouched = true
		return errPause
	}
	if err := t.amend(); err != nil { // it only upgrades the state
		return err
	}
	r.waking = make([]execution, len(c.outcomes))
	for i := range r.waking {
		switch {
		case !t.isWoken(i) && !t.isLeftByEdit(i):
			r.waking[i] = held
		case begun[i]:
			r.waking[i] = repeated
		default:
			r.waking[i] = woken
		}
	}
	if err := r.env.events.values(nil, r.env.values.current()); err != nil {
		return err
	}
	r.resumed = true
	return r.loop(true)
}

func (t *turn) anyWoken() bool {
	for i := range t.run.cursor.outcomes {
		if t.isWoken(i) {
			return true
		}
	}
	return false
}

// isWoken reports whether something has come for the i-th task, in this call or
// in an earlier try of it.
func (t *turn) isWoken(i int) bool {
	c := &t.run.cursor
	session := c.env.session
	p := c.recorder.progressOf(i)
	if p == nil || p.Failure != nil {
		return false
	}
	return session.Woken(c.addressOf(i)) || t.isThisRuns(p)
}

// begunByEarlierTry marks the tasks that a try with this run's id was at when it ended.
func (t *turn) begunByEarlierTry() []bool {
	c := &t.run.cursor
	begun := make([]bool, len(c.outcomes))
	for i := range begun {
		begun[i] = t.isThisRuns(c.recorder.progressOf(i))
	}
	return begun
}

// isThisRuns reports whether this run wrote the latest note of a task, whose progress may be nil.
func (t *turn) isThisRuns(p *threadlog.Progress) bool {
	return p != nil && p.Run != "" && p.Run == t.run.env.session.RunID()
}

// isLeftByEdit reports whether an edit scheduled the i-th task beside one that
// waits. It runs along with that one, or the step would never end.
func (t *turn) isLeftByEdit(i int) bool {
	c := &t.run.cursor
	at := c.recorder.current
	isNew := at.Source == checkpoint.SourceUpdate && at.Next[i].Origin.IsZero() && c.recorder.progressOf(i) == nil
	return isNew && !slices.Contains(t.run.breakBefore, c.nodeOf(i).Name)
}

// heldFailure returns the errors of the tasks that waking has left failed, or nil.
// As in any step, they outrank a pause.
func (t *turn) heldFailure() error {
	c := &t.run.cursor
	var failures []error
	for i := range c.planner.Tasks {
		if p := c.recorder.progressOf(i); p != nil && p.Failure != nil {
			failures = append(failures, errorOf(p.Failure))
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return joinFailures(failures)
}
