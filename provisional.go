package gyre

import (
	"context"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Provisional stores an update that counts only if the running node or subtask
// never finishes, such as the tokens that a model has shown so far. A new turn
// on the thread applies it before its input. Continuing the thread discards it
// and runs the node again.
//
// It works after ctx has ended, and does nothing without a thread.
func Provisional(ctx context.Context, update Update) error {
	t := taskOf(ctx)
	if t == nil || t.run.session == nil {
		return nil
	}
	var o outcome
	if err := o.add(update, t); err != nil {
		return err
	}
	if err := o.encode(); err != nil {
		return err
	}
	// It belongs to the task whose view it addresses.
	owner := t
	for owner.call != nil && owner.call.caller.view == t.view {
		owner = owner.call.caller
	}
	return t.run.session.write(t, threadlog.Note{Kind: threadlog.Provisional, Path: owner.appendAddress(nil), Writes: appendSaved(nil, o.writes)})
}

// applyProvisional applies the provisional updates of the unfinished tasks that
// are being dropped.
func (r *run) applyProvisional(dropped func(i int) bool) error {
	for i, t := range r.planner.Tasks {
		if r.outcomes[i].done || !dropped(i) {
			continue
		}
		updates, err := r.prog.nodes[t.Node].provisional(r.log.host.Find(r.log.current.Key(i)))
		if err != nil {
			return err
		}
		for _, writes := range updates {
			// One that a reducer refuses would have failed its step as well.
			_ = r.apply(writes, fromNowhere)
		}
	}
	return nil
}

// provisional returns the provisional updates of an unfinished task of node n.
func (n *node) provisional(p *threadlog.Progress) (updates [][]state.Write, err error) {
	switch {
	case p == nil:
		return nil, nil
	case p.Graph != nil && n.subgraph != nil:
		return n.subgraph.provisional(p)
	case p.Graph != nil: // a graph that the node called, whose state is its own
		return nil, nil
	case p.Result != nil:
		writes, err := n.prog.decodeWrites(p.Result.Writes)
		return [][]state.Write{writes}, err
	}
	for _, key := range p.Keys() {
		inner, err := n.provisional(p.Children[key])
		if err != nil {
			return nil, err
		}
		updates = append(updates, inner...)
	}
	writes, err := n.prog.decodeWrites(p.Provisional)
	return append(updates, writes), err
}

// provisional returns what an unfinished subgraph would hand over if it ended
// now. It hands over nothing unless it made provisional updates, as an agent
// does: its finished tool calls must stay in the conversation.
func (s *subgraph) provisional(host *threadlog.Progress) ([][]state.Write, error) {
	if !host.Graph.HadProvisional {
		return nil, nil
	}
	v, err := s.prog.valuesOf(host.Graph)
	if err != nil {
		return nil, err
	}
	written, final := v.written, v.Current
	c := host.Graph.Checkpoint
	for i, saved := range c.Next {
		n := s.prog.find(saved.Node)
		if n == nil {
			continue
		}
		progress := host.Find(c.Key(i))
		if progress != nil && progress.Result != nil {
			progress = &threadlog.Progress{Result: progress.Result}
		}
		updates, err := n.provisional(progress)
		if err != nil {
			return nil, err
		}
		for _, writes := range updates {
			if after, err := v.preview(final, writes); err == nil {
				written, final = append(written[:len(written):len(written)], writes...), after
			}
		}
	}
	handed := outcome{writes: s.handOver(nil, written, final)}
	return [][]state.Write{handed.writes}, handed.encode()
}
