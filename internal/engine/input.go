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
	return c.readInputOn(c.env.values.Current, writes, updates)
}

// readInputOn is readInput with updates that are made on a view of source.
func (c *cursor) readInputOn(source state.Ptr, writes []state.Write, updates []Body) ([]state.Write, error) {
	if len(writes)+len(updates) == 0 {
		return nil, nil
	}
	o := new(outcome)
	if err := c.collectInput(o, source, writes, updates); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return o.writes, nil
}

func (c *cursor) collectInput(o *outcome, source state.Ptr, writes []state.Write, updates []Body) (err error) {
	p := c.env.prog
	defer p.Catch(&err)
	o.reset()
	if err := o.addWrites(p.schema, writes); err != nil {
		return err
	}
	for _, update := range updates {
		t := c.taskFor(p.start)
		if err := update(t.newScope(o, source)); err != nil {
			return err
		}
	}
	if len(o.routes) > 0 {
		return errors.New("it cannot route: use gyre.AlsoRun")
	}
	for i := range o.writes {
		if err := o.writes[i].Filter(); err != nil {
			return err
		}
	}
	if c.recorder != nil {
		return o.encode(p)
	}
	return nil
}

// taskFor returns a task for an update that a caller makes in a node's name.
func (c *cursor) taskFor(n *node) *Task {
	return &Task{place: place{env: c.env, site: &n.site}}
}

// applyEdit applies a caller's writes to a thread outside a step. The next
// checkpoint holds them, and by as their author.
func (c *cursor) applyEdit(writes []state.Write, by string) error {
	if err := c.apply(writes, threadlog.FromEdit); err != nil {
		return err
	}
	c.recorder.edit = appendStored(nil, writes)
	c.recorder.by = by
	return nil
}
