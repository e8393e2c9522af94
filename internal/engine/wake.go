package engine

import (
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/journal"
)

// wake goes on with the tasks for which an answer, a signal or a deadline has
// come. Nobody has asked for the thread to be continued, so all other unfinished
// work stays as it is: what failed, was cancelled or is at a breakpoint.
func (t *turn) wake() error {
	r := t.run
	c := &r.cursor
	if err := r.env.session.Deliver(); err != nil {
		return err
	}
	if c.idle() { // though a post may start a turn
		return nil
	}
	if !slices.ContainsFunc(t.wakeable(), func(w wakeability) bool { return w == wakeable }) {
		t.ending = journal.Untouched
		return errPause
	}
	if err := t.amend(); err != nil { // it only upgrades the state
		return err
	}
	r.woken = make([]bool, len(c.outcomes))
	for i, w := range t.wakeable() {
		r.woken[i] = w == wakeable || w == leftByEdit
		if w == stalled {
			t.ending = journal.Stalled
		}
	}
	if err := r.env.events.values(nil, r.env.values.current()); err != nil {
		return err
	}
	r.resumed = true
	return r.loop(true)
}

// A wakeability says what waking a thread means for one task of its step.
type wakeability uint8

const (
	stays    wakeability = iota // it is done, or still waits for something
	wakeable                    // something has come for it
	// leftByEdit is a task that an edit scheduled beside one that waits for a
	// moment. It runs along with that one, or the step would never end.
	leftByEdit
	stalled // it waits for someone to continue the thread
)

func (t *turn) wakeable() []wakeability {
	c := &t.run.cursor
	session := c.env.session
	at := c.recorder.current
	all := make([]wakeability, len(c.outcomes))
	for i := range all {
		p := c.recorder.progressOf(i)
		switch {
		case c.outcomes[i].done:
		case p == nil && at.Source == checkpoint.SourceUpdate && at.Next[i].Origin.IsZero() && !slices.Contains(t.run.breakBefore, c.nodeOf(i).Name):
			all[i] = leftByEdit
		case p == nil || p.Failure != nil:
			all[i] = stalled
		case session.Woken(c.addressOf(i)):
			all[i] = wakeable
		case p.Run != "" && p.Run == session.RunID(): // an earlier try of this call woke it
			all[i] = wakeable
		case len(waitsAt(p, anyWait)) == 0:
			all[i] = stalled
		}
	}
	return all
}
