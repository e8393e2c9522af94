package gyre

import (
	"context"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// invokeChild runs the graph as a call of a task. Like any call it is known by
// its name and input.
func (p *program) invokeChild(ctx context.Context, parent *task, writes []state.Write, config *runConfig, l *listener) (r *run, err error) {
	identity := ""
	var passed subgraph
	if parent.run.session != nil {
		if identity, passed.shared, writes, err = p.identify(parent.run.values, writes, config); err != nil {
			return nil, mistakef("graph %q: %w", p.name, err)
		}
	}
	host := parent.newCall(ctx, &unit{name: p.name, kind: GraphHop}, identity)
	if !host.isOnlyGraph(p) {
		return nil, mistakef("two graphs named %q are called with the same input, so a thread could not tell their results apart: name them with gyre.WithName", p.name)
	}
	err = host.try(func(host *task) error {
		r = p.newRun(host, host, config)
		if l != nil {
			l.skip = len(host.path())
			r.listen(*l)
		}
		return r.nest(true, func() error {
			passed.enter(r)
			return r.start(writes, config)
		})
	})
	host.settle(err)
	return r, err
}

// isOnlyGraph reports whether all the calls like t are of this graph.
func (t *task) isOnlyGraph(p *program) bool {
	like := t.call.like
	if like == nil {
		return true
	}
	extra := t.call.caller.more()
	extra.Lock()
	defer extra.Unlock()
	if like.graph == nil {
		like.graph = p
	}
	return like.graph == p
}

// identify returns the identity of a child on a thread. It splits the input into
// the lists that are passed on unchanged from the outer state, which need not be
// stored again, and the rest.
func (p *program) identify(outer *values, writes []state.Write, config *runConfig) (identity string, passed []sharedField, rest []state.Write, err error) {
	if len(p.unstorable) > 0 {
		return "", nil, nil, p.unstorable[0]
	}
	r := p.newRun(context.Background(), nil, &noOptions)
	if err := r.fresh(); err != nil {
		return "", nil, nil, err
	}
	var input []any
	for _, w := range writes {
		inner, f := w.Field, outer.Schema.Named(w.Field.Name)
		if f != nil && f.Name == inner.Name && f.Type == inner.Type && f.Reducer == inner.Reducer && f.IsList() && f.Reducer != state.Custom &&
			!f.Unsaved && inner.IsZero(inner.In(r.values.Current)) && f.Equal(w.Value, f.In(outer.Current)) {
			passed, input = append(passed, sharedField{inner, f}), append(input, f.Name)
			inner.Set(inner.In(r.values.Current), w.Value)
		} else {
			rest = append(rest, w)
		}
	}
	if writes, err = r.read(presetWrites(p.state, rest), config.input); err != nil {
		return "", nil, nil, err
	}
	for _, w := range writes {
		if !w.Field.Unsaved {
			input = append(input, []any{w.Field.Name, w.Field.Keyless(w.Value)})
		}
	}
	data, err := codec.Marshal(input)
	return identify(p.name, data), passed, rest, err
}
