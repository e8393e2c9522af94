package gyre

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
)

// A Graph is a compiled graph with state S. It is safe for concurrent use.
type Graph[S any] struct {
	prog *program
	face *face[S]
}

// Hostable is a [Graph] or an [Entrypoint] of any type, as the server, the
// command line and parent graphs hold them.
type Hostable interface {
	Name() string
	JSON() *Graph[json.RawMessage]
}

func newGraph[S any](prog *program, json bool) *Graph[S] {
	return &Graph[S]{prog, prog.faces.pick(json).(*face[S])}
}

// Name returns the name given with [WithName], or "graph".
func (g *Graph[S]) Name() string { return g.prog.name }

// Saver returns the saver given with [WithSaver], or nil.
func (g *Graph[S]) Saver() checkpoint.Saver { return g.prog.saver }

// With compiles the graph again with more options, such as a saver.
func (g *Graph[S]) With(options ...CompileOption) (*Graph[S], error) {
	prog, err := compile(g.prog.blueprint, slices.Concat(g.prog.options, options))
	if err != nil {
		return nil, err
	}
	return newGraph[S](prog, g.face.json), nil
}

// JSON returns the same graph with JSON in place of each state, those of
// subgraphs included. Through it, private fields can be neither read nor
// written, and input is checked field by field.
func (g *Graph[S]) JSON() *Graph[json.RawMessage] { return newGraph[json.RawMessage](g.prog, true) }

// Schema describes the JSON of the state, without its private fields.
func (g *Graph[S]) Schema() *jsonschema.Schema { return g.prog.faces.output() }

// InputSchema describes the JSON of the input.
func (g *Graph[S]) InputSchema() *jsonschema.Schema { return g.prog.faces.input() }

// Input returns input for a [Thread] that writes values as [Graph.Invoke] would.
// The error wraps [ErrInput].
func (g *Graph[S]) Input(values S) (func(*S) Update, error) {
	writes, err := g.writes(values)
	if err != nil {
		return nil, err
	}
	return func(*S) Update { return presetWrites(g.prog.state, writes) }, nil
}

func (g *Graph[S]) writes(values S) ([]state.Write, error) {
	writes, err := g.face.writes(values)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return writes, nil
}

// presetWrites is an update for any graph with the same state type as schema.
func presetWrites(schema *state.Schema, writes []state.Write) Update {
	return updateFunc(func(o *outcome, t *task) error {
		own := t.run.prog.state
		if err := checkType("the input", schema.Type, own.Type); err != nil {
			return err
		}
		for _, w := range writes {
			var err error
			w.Field = own.Named(w.Field.Name)
			if w.Value, err = w.Field.Prepare(w.Value, w.Overwrite); err != nil {
				return err
			}
			o.writes = append(o.writes, w)
		}
		return nil
	})
}

// Invoke runs the graph once, without a thread, and returns its last state. The
// fields of input that are not zero are written to a fresh state, through
// their reducers; see also [Input].
//
// With the context of a node, task or tool, the graph runs as that one's
// child: it streams, pauses and resumes through it.
func (g *Graph[S]) Invoke(ctx context.Context, input S, options ...RunOption) (S, error) {
	writes, err := g.writes(input)
	if err != nil {
		return *new(S), err
	}
	return g.invoke(ctx, writes, options)
}

func (g *Graph[S]) invoke(ctx context.Context, writes []state.Write, options []RunOption) (S, error) {
	r, err := g.prog.invoke(ctx, writes, configureRun(options), nil)
	if r == nil || r.values == nil {
		return *new(S), err
	}
	how := handedOver
	if r.session != nil {
		how = copied
	}
	out, showErr := g.face.show(r.values.current(), how)
	if err == nil {
		err = showErr
	}
	return out, err
}

// Stream is like [Graph.Invoke], but yields events as they happen, and last
// the error if there is one. A slow reader slows the run. Leaving the loop
// stops the run and waits for it.
func (g *Graph[S]) Stream(ctx context.Context, input S, options ...RunOption) iter.Seq2[Event, error] {
	return g.stream(ctx, func() ([]state.Write, error) { return g.writes(input) }, options)
}

func (g *Graph[S]) stream(ctx context.Context, input func() ([]state.Write, error), options []RunOption) iter.Seq2[Event, error] {
	config := configureRun(options)
	return stream(ctx, config, g.face.json, func(ctx context.Context, l *listener) error {
		writes, err := input()
		if err != nil {
			return err
		}
		r, err := g.prog.invoke(ctx, writes, config, l)
		if err != nil {
			return err
		}
		return r.present(ResultEvents, r.parent, 0, func(p presenter) (any, error) { return p.result(r.values.current()) })
	})
}

// invoke runs the graph on no thread of its own.
func (p *program) invoke(ctx context.Context, writes []state.Write, config *runConfig, l *listener) (r *run, err error) {
	if config != &noOptions {
		if err := errors.Join(p.check(&config.controls)...); err != nil {
			return nil, err
		}
		if len(config.answers)+len(config.alsoRun) > 0 {
			return nil, fmt.Errorf("Answer or AlsoRun: %w", ErrNoThread)
		}
	}
	if parent := taskOf(ctx); parent != nil && parent.node.prog != nil && parent.live() {
		return p.invokeChild(ctx, parent, writes, config, l)
	}
	ctx, end := p.observe(ctx, config, "")
	err = errGoexit
	defer func() { end(err) }()
	r = p.newRun(ctx, nil, config)
	if l != nil {
		r.listen(*l)
	}
	if err := r.start(writes, config); err != nil {
		return r, err
	}
	err = r.loop(false)
	r.recycle()
	return r, err
}

// start gives a run a fresh state and schedules its input.
func (r *run) start(writes []state.Write, config *runConfig) (err error) {
	if r.values == nil {
		if err := r.fresh(); err != nil {
			return err
		}
	}
	if len(config.input)+len(writes) > 0 {
		if writes, err = r.read(presetWrites(r.prog.state, writes), config.input); err != nil {
			return err
		}
	}
	return r.begin(writes)
}
