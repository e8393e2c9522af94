package engine

import (
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Provisional stores the update that add enters, to be applied only if the task
// never finishes. It does nothing without a thread.
func (t *Task) Provisional(add Body) error {
	if !t.env.onThread() {
		return nil
	}
	var o outcome
	if err := add(Scope{task: t, outcome: &o}); err != nil {
		return err
	}
	if err := o.encode(t.env.prog); err != nil {
		return err
	}
	// It belongs to the task whose view it addresses.
	owner := t
	for owner.caller != nil && owner.caller.view == t.view {
		owner = owner.caller
	}
	return t.env.session.Write(t, threadlog.Note{Kind: threadlog.Provisional, Path: owner.address(), Writes: appendStored(nil, o.writes)})
}

// applyProvisional applies the provisional updates of the unfinished tasks that
// are being dropped.
func (c *cursor) applyProvisional(dropped func(i int) bool) error {
	for i := range c.planner.Tasks {
		if c.outcomes[i].done || !dropped(i) {
			continue
		}
		if err := c.applyProvisionalOf(c.nodeOf(i), c.recorder.progressOf(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *cursor) applyProvisionalOf(n *node, p *threadlog.Progress) error {
	updates, err := n.provisionalUpdates(p)
	for _, writes := range updates {
		// One that a reducer refuses would have failed its step as well.
		_ = c.apply(writes, fromNowhere)
	}
	return err
}

// provisionalUpdates returns, in order, the provisional updates of a task of
// the node, or of a call within one. Those of finished calls count too.
func (n *node) provisionalUpdates(p *threadlog.Progress) (updates [][]state.Write, err error) {
	switch {
	case p == nil:
		return nil, nil
	case p.Graph != nil && n.subgraph != nil:
		return n.subgraph.provisionalUpdates(p)
	case p.Graph != nil: // a graph that the node called, whose state is its own
		return nil, nil
	case p.Result != nil:
		writes, err := n.prog.decodeWrites(p.Result.Writes)
		return [][]state.Write{writes}, err
	}
	for _, key := range p.Keys() {
		inner, err := n.provisionalUpdates(p.Children[key])
		if err != nil {
			return nil, err
		}
		updates = append(updates, inner...)
	}
	writes, err := n.prog.decodeWrites(p.Provisional)
	return append(updates, writes), err
}

// provisionalUpdates returns what an unfinished subgraph would hand over if it
// ended now. It hands over nothing unless it made provisional updates, as an
// agent does: its finished tool calls must stay in the conversation.
func (s *subgraph) provisionalUpdates(host *threadlog.Progress) ([][]state.Write, error) {
	if !host.Graph.HadProvisional {
		return nil, nil
	}
	v, err := s.prog.valuesOf(host.Graph)
	if err != nil {
		return nil, err
	}
	updates, err := s.pendingUpdates(host)
	if err != nil {
		return nil, err
	}
	written := slices.Clip(v.written)
	final := v.Current
	for _, writes := range updates {
		if after, err := v.preview(final, writes); err == nil {
			written = append(written, writes...)
			final = after
		}
	}
	handed := outcome{writes: s.handOver(nil, written, final)}
	err = handed.encode(s.prog)
	return [][]state.Write{handed.writes}, err
}

// pendingUpdates returns the finished and the provisional updates of a subgraph's unfinished step.
func (s *subgraph) pendingUpdates(host *threadlog.Progress) (updates [][]state.Write, err error) {
	at := host.Graph.Checkpoint
	for i, stored := range at.Next {
		n := s.prog.find(stored.Node)
		if n == nil {
			continue
		}
		progress := host.Find(at.Key(i))
		if progress != nil && progress.Result != nil {
			progress = &threadlog.Progress{Result: progress.Result} // a subgraph that is done counts by its result
		}
		more, err := n.provisionalUpdates(progress)
		if err != nil {
			return nil, err
		}
		updates = append(updates, more...)
	}
	held, err := s.prog.decodeWrites(host.Graph.Held)
	return append(updates, held), err
}
