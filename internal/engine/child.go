package engine

import (
	"context"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// RunningTask returns the task of a context if that is a part of a run and has
// not ended, and otherwise nil. A graph invoked with the context is its child.
func RunningTask(ctx context.Context) *Task {
	t := TaskOf(ctx)
	if t == nil || t.node.prog == nil || !t.Live() {
		return nil
	}
	return t
}

// InvokeChild is like [Program.Invoke], but runs the graph as a call of parent.
// Like any call it is known by its name and input.
func (p *Program) InvokeChild(ctx context.Context, parent *Task, input []state.Write, config *RunConfig) (StateRef, error) {
	name := p.config.Name
	in := childInput{writes: input}
	if parent.env.onThread() {
		if err := in.identify(p, parent.env.values, config.Updates); err != nil {
			return StateRef{}, Fatalf("graph %q: %w", name, err)
		}
	}
	host := parent.newCall(ctx, name, graphUnit, in.identity)
	if !host.claimFor(p) {
		return StateRef{}, Fatalf("two graphs named %q are called with the same input, so a thread could not tell their results apart: name them with gyre.WithName", name)
	}
	var final StateRef
	var o outcome
	err := parent.performOne(host, &o, func() {
		// Only a failure is remembered here, since the graph has a journal of its own.
		_, failed, err := recall[struct{}](host, &o)
		if !failed && err == nil {
			final, err = p.runChild(host, &in, config)
		}
		o.finish(err)
		o.cause = err
	})
	return final, err
}

func (p *Program) runChild(host *Task, in *childInput, config *RunConfig) (final StateRef, err error) {
	var r *run
	err = host.try(func(host *Task) error {
		r = p.newRun(host, host, config)
		return r.nest(true, func() ([]state.Write, error) {
			r.cursor.inherit(in.passedOn)
			return r.cursor.readInput(in.writes, config.Updates)
		})
	})
	if r != nil && r.env.values != nil {
		final = r.env.values.current()
	}
	return final, err
}

// claimFor reports whether all the calls like t are of the same graph.
func (t *Task) claimFor(p *Program) bool {
	like := t.like
	if like == nil {
		return true
	}
	extra := t.caller.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	if like.graph == nil {
		like.graph = p
	}
	return like.graph == p
}

// A childInput is the input of a graph that a task calls.
type childInput struct {
	writes []state.Write
	// passedOn holds the lists that come unchanged from the caller's state. On a
	// thread the child inherits them, so that they are not stored again.
	passedOn []sharedField
	identity string
}

// identify takes the lists that are passed on out of the writes, and works out
// the call's identity.
func (in *childInput) identify(p *Program, outer *values, updates []Body) error {
	if len(p.unstorable) > 0 {
		return p.unstorable[0]
	}
	// The updates are tried on a state that is then thrown away.
	trial := &p.newRun(context.Background(), nil, noOptions).cursor
	defer trial.release()
	if err := trial.startFresh(); err != nil {
		return err
	}
	fresh := trial.env.values.Current

	var described []any
	var rest []state.Write
	for _, w := range in.writes {
		source := passedOnFrom(outer, w)
		if source == nil || !w.Field.IsZero(w.Field.In(fresh)) {
			rest = append(rest, w)
			continue
		}
		in.passedOn = append(in.passedOn, sharedField{inner: w.Field, outer: source})
		described = append(described, source.Name)
		w.Field.Set(w.Field.In(fresh), w.Value)
	}
	in.writes = rest

	writes, err := trial.readInput(rest, updates)
	if err != nil {
		return err
	}
	for _, w := range writes {
		if !w.Field.Unsaved {
			described = append(described, []any{w.Field.Name, w.Field.Keyless(w.Value)})
		}
	}
	data, err := codec.Marshal(described)
	in.identity = identify(p.config.Name, data)
	return err
}

// passedOnFrom returns the outer state's list that a write passes on whole, or nil.
func passedOnFrom(outer *values, w state.Write) *state.Field {
	inner := w.Field
	f := outer.Schema.Named(inner.Name)
	switch {
	case f == nil || f.Name != inner.Name || f.Type != inner.Type || f.Reducer != inner.Reducer:
		return nil
	case !f.IsList() || f.Reducer == state.Custom || f.Unsaved:
		return nil
	case !f.Equal(w.Value, f.In(outer.Current)):
		return nil
	}
	return f
}
