package engine

import "github.com/gyregraph/gyre/internal/threadlog"

// A step that a breakpoint holds back has surely not begun, which can't be said
// of one that is found unfinished after a crash. So the thread stores the OnSkip
// updates of its nodes at the breakpoint, and voids them before the step begins.

// hold stores what a new turn applies if it drops the step that is scheduled.
func (c *cursor) hold() error {
	var updates []Body
	for i := range c.planner.Tasks {
		if n := c.nodeOf(i); n.OnSkip != nil && c.recorder.progressOf(i) == nil {
			updates = append(updates, n.OnSkip)
		}
	}
	hasOwnState := c.env.host != nil && c.env.link == nil
	if len(updates) == 0 || hasOwnState {
		return nil
	}
	writes, err := c.readInput(nil, updates)
	if err != nil {
		return err
	}
	return c.noteHeld(appendStored(nil, writes))
}

// endHold voids what hold has stored, if it has.
func (c *cursor) endHold() error {
	if c.recorder == nil || !c.hasCheckpoint() || len(c.recorder.host.Graph.Held) == 0 {
		return nil
	}
	return c.noteHeld(nil)
}

func (c *cursor) noteHeld(writes []threadlog.Write) error {
	return c.env.session.Write(nil, threadlog.Note{Kind: threadlog.Held, Path: c.recorder.current.Path, Writes: writes})
}

// applyHeld applies what hold has stored, for a new turn.
func (c *cursor) applyHeld() error {
	writes, err := c.env.prog.decodeWrites(c.recorder.host.Graph.Held)
	if len(writes) > 0 {
		_ = c.apply(writes, fromNowhere) // as for a provisional update
	}
	return err
}
