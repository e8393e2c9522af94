package engine

import (
	"fmt"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// amend stores the answers, the updates and the added nodes with which a thread
// is continued, all or none.
func (t *turn) amend() error {
	c := &t.run.cursor
	session := c.env.session
	by, at := t.author()
	var answers []threadlog.Note
	if len(t.config.Answers) > 0 {
		var err error
		if answers, err = c.env.prog.answerNotes(c.recorder.host, t.config.Answers, by, at); err != nil {
			return err
		}
	}
	writes, err := c.readInput(nil, t.config.Updates)
	if err != nil {
		return err
	}
	amends := len(writes) > 0 && !t.forks && len(c.recorder.host.Children) > 0
	// An update for an agent that waits in a subgraph must reach that agent.
	var reader *cursor
	if !t.forks {
		if reader, err = c.readerOf(t.run.ctx, writes); err != nil {
			return err
		}
	}
	if reader != nil {
		defer reader.release()
		if err := reader.stageEdit(appendStored(nil, writes), by); err != nil {
			return err
		}
		writes = nil
	}
	// A step can only store effects on a state with the graph's present fields.
	upgrades := c.env.values.stale && !c.idle()
	needsCheckpoint := t.forks || upgrades || len(t.config.AlsoRun) > 0 || len(t.config.Updates) > 0 && reader == nil
	if needsCheckpoint {
		if err := t.reschedule(writes, by); err != nil {
			return err
		}
	}
	if len(answers) > 0 {
		if err := session.Answer(answers); err != nil {
			return err
		}
	}
	if amends {
		if err := session.Add(nil, threadlog.Note{Kind: threadlog.Amended}); err != nil {
			return err
		}
	}
	if reader != nil {
		reader.keepAll()
		if err := reader.saveEdit(); err != nil {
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
func (t *turn) reschedule(writes []state.Write, by string) error {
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
	if err := c.applyEdit(writes, by); err != nil {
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
