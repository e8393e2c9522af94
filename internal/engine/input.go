package engine

import (
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// readInput turns a caller's input into checked writes to the current state:
// first the given writes, and then those of each update. The error wraps [ErrInput].
func (c *cursor) readInput(writes []state.Write, updates []Body) ([]state.Write, error) {
	if len(writes)+len(updates) == 0 {
		return nil, nil
	}
	o := new(outcome)
	if err := c.collectInput(o, writes, updates); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return o.writes, nil
}

func (c *cursor) collectInput(o *outcome, writes []state.Write, updates []Body) (err error) {
	p := c.env.prog
	defer p.Catch(&err)
	o.reset()
	if err := o.addWrites(p.schema, writes); err != nil {
		return err
	}
	for _, update := range updates {
		t := c.taskFor(p.start)
		if err := update(t.newScope(o, c.env.values.Current)); err != nil {
			return err
		}
	}
	if len(o.routes) > 0 {
		return errors.New("it cannot route: use gyre.AlsoRun")
	}
	if c.recorder != nil {
		return o.encode(p)
	}
	return nil
}

// taskFor returns a task for an update that a caller makes in a node's name.
func (c *cursor) taskFor(n *node) *Task {
	return &Task{place: place{env: c.env, node: n}}
}

// applyUpdates applies a caller's updates to a thread outside a step. The next
// checkpoint holds their writes.
func (c *cursor) applyUpdates(updates []Body) error {
	writes, err := c.readInput(nil, updates)
	if err != nil {
		return err
	}
	c.recorder.edit = appendStored(nil, writes)
	return c.apply(writes, threadlog.FromEdit)
}
