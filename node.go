package gyre

import (
	"context"
	"errors"
	"strings"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// place makes t the i-th task of the current step.
func (r *run) place(t *task, i int) {
	t.run, t.node = r, r.prog.nodes[r.planner.Tasks[i].Node]
	t.origin, t.step, t.key, t.attempt = r.origin, int32(r.step+1), int32(i), 1
	if r.log != nil {
		saved := &r.log.current.Next[i]
		if saved.Key != 0 {
			t.key = int32(saved.Key - 1)
		}
		if !saved.Origin.IsZero() {
			t.origin = new(saved.Origin)
		}
	}
}

// runTask runs the i-th task of the current step, and leaves its outcome.
func (r *run) runTask(ctx context.Context, t *task, i int, view state.Ptr, solo bool) {
	o := &r.outcomes[i]
	r.place(t, i)
	t.Context, t.view = ctx, view
	if o.err = ctx.Err(); o.err != nil {
		return
	}
	o.err = errGoexit // stands if nothing below returns
	err := r.runNode(t, o, r.planner.Tasks[i].Data.input)
	if err == nil {
		err = r.finishNode(t, o, solo)
	}
	if o.done, o.err = err == nil, err; !solo || !o.done || o.exits && r.link != nil {
		r.report(t, o)
	}
}

// runNode fills in the outcome from the node's cache, its body or its error handler.
func (r *run) runNode(t *task, o *outcome, sent state.Ptr) (err error) {
	n := t.node
	if n == r.prog.start {
		o.writes = append(o.writes, r.input...)
		return nil
	}
	ctx := t.Context // without the timeout that an attempt adds
	if n.onError != nil && r.resumed {
		if cause := t.pausedCause(); cause != nil {
			if err := t.restart(o); err != nil {
				return err
			}
			return r.handle(ctx, t, o, sent, cause)
		}
	}
	var key cacheKey
	if n.cache != nil {
		if key, err = r.recallNode(t, o, sent); o.done || err != nil {
			return err
		}
	}
	asked := n.cache != nil && t.hasPast()
	o.attempts, err = t.execute(func(t *task) error {
		err := r.attemptNode(t, o, sent)
		asked = asked || t.is(flagAsked)
		return err
	})
	switch {
	case err == nil && n.cache != nil && !asked:
		return n.cache.putOutcome(key, o)
	case err != nil && n.onError != nil && recoverable(err) && ctx.Err() == nil:
		return r.handle(ctx, t, o, sent, err)
	}
	return err
}

// source returns the state that a task of node n reads.
func (r *run) source(n *node, sent state.Ptr) state.Ptr {
	if sent.IsNil() || n.item != nil || n.subgraph != nil {
		return r.values.Current
	}
	return sent
}

func (r *run) attemptNode(t *task, o *outcome, sent state.Ptr) error {
	if t.attempt > 1 || r.resumed {
		if err := t.restart(o); err != nil {
			return err
		}
	}
	source := r.source(t.node, sent)
	if r.modes&TaskEvents != 0 {
		t.emitNodeStart(source, sent)
	}
	if t.node.subgraph != nil {
		return t.node.subgraph.run(t, o, sent)
	}
	r.prog.state.View(t.view, source)
	update, err := t.node.run(t, t.view, sent)
	if err != nil {
		return err
	}
	return o.take(update, t, source)
}

// restart clears away what an earlier execution of a task with a view left behind.
func (t *task) restart(o *outcome) error {
	o.reset()
	o.err = errGoexit
	if t.attempt > 1 {
		t.view = t.run.prog.state.Alloc(1)
	}
	s := t.run.session
	if s == nil {
		return nil
	}
	if p, err := t.progress(); p.Failure == nil && len(p.Provisional) == 0 {
		return err
	}
	return s.add(t, threadlog.Note{Kind: threadlog.Restarted, Path: t.appendAddress(nil)})
}

// finishNode encodes a node's update, stages it if the node is alone in its
// step, and adds the choices of its routers.
func (r *run) finishNode(t *task, o *outcome, solo bool) (err error) {
	defer catch(&err)
	if r.log != nil {
		if err := o.encode(); err != nil {
			return err
		}
	}
	after, routed := r.values.Current, len(t.node.branches) > 0 && !o.exits
	if solo {
		err, after = r.stage(o.writes), r.values.Staged
	} else if routed && len(o.writes) > 0 {
		after, err = r.values.preview(after, o.writes)
	}
	switch {
	case err != nil:
		return err
	case r.only != nil && t.node == r.prog.start:
		err = o.route(r.only, t, r.prog.named, "")
	case routed && solo:
		err = o.follow(t, r.views.New(r.prog.state), after)
	case routed:
		err = o.follow(t, r.prog.state.Alloc(1), after)
	default:
		return nil
	}
	if err == nil && r.log != nil {
		err = o.encode()
	}
	return err
}

// preview returns a state with writes applied. It is safe for parallel tasks to call.
func (v *values) preview(before state.Ptr, writes []state.Write) (after state.Ptr, err error) {
	defer catch(&err)
	if after, err = v.Preview(before, writes); err != nil {
		err = mistake{err}
	}
	return after, err
}

// report stores and announces how a task ended.
func (r *run) report(t *task, o *outcome) {
	stopped := !o.done && (r.ctx.Err() != nil || IsPause(o.err) || errors.Is(o.err, ErrDrained))
	if !o.done && !IsPause(o.err) {
		o.err = t.locate(o.err)
	}
	if r.session != nil && !stopped {
		if err := r.session.write(r.parent, t.notes(o)...); err != nil {
			o.done, o.err = false, err
		}
	}
	if r.modes != 0 {
		t.emitEnd(o, nil)
	}
}

// locate says in which node err happened, unless a subgraph's node already did.
func (t *task) locate(err error) error {
	if inner, ok := err.(*NodeError); ok && strings.HasPrefix(inner.Path, t.name()+"/") { //nolint:errorlint // wrapping would hide it
		return err
	}
	return &NodeError{Path: t.name(), Step: int(t.step), Err: err}
}

// notes returns what the journal keeps of how a node's task ended.
func (t *task) notes(o *outcome) []threadlog.Note {
	note := threadlog.Note{Kind: threadlog.Failed, Path: t.appendAddress(nil)}
	if o.done {
		o.fill(&note)
		return []threadlog.Note{note}
	}
	if note.Error = storedMessage(o.err); o.attempts > 1 {
		note.Attempts = int(o.attempts)
	}
	if !recoverable(o.err) && (errors.Is(o.err, ErrConflict) || errors.Is(o.err, ErrReducer)) {
		return []threadlog.Note{note, {Kind: threadlog.Rejected, Path: t.run.log.address}}
	}
	return []threadlog.Note{note}
}
