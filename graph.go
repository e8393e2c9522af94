package gyre

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A Graph is a compiled graph with state S. It is safe for concurrent use.
type Graph[S any] struct {
	compiled  *compiled
	presenter *presenter[S]
}

// Hostable is a [Graph] or an [Entrypoint] of any type, as the server, the
// command line and parent graphs hold them.
type Hostable interface {
	Name() string
	JSON() *Graph[json.RawMessage]
}

func newGraph[S any](c *compiled, form form) *Graph[S] {
	return &Graph[S]{c, c.presenters.pick(form).(*presenter[S])}
}

// Name returns the name given with [WithName], or "graph".
func (g *Graph[S]) Name() string { return g.compiled.blueprint.Name }

// Saver returns the saver given with [WithSaver], or nil.
func (g *Graph[S]) Saver() checkpoint.Saver { return g.compiled.blueprint.Saver }

// With compiles the graph again with more options, such as a saver.
func (g *Graph[S]) With(options ...CompileOption) (*Graph[S], error) {
	c, err := compile(g.compiled.declaration, slices.Concat(g.compiled.options, options))
	if err != nil {
		return nil, err
	}
	return newGraph[S](c, g.presenter.form), nil
}

// JSON returns the same graph with JSON in place of each state, those of
// subgraphs included. Through it, private fields can be neither read nor
// written, and input is checked field by field.
func (g *Graph[S]) JSON() *Graph[json.RawMessage] {
	return newGraph[json.RawMessage](g.compiled, asJSON)
}

// Schema describes the JSON of the state, without its private fields.
func (g *Graph[S]) Schema() *jsonschema.Schema { return g.compiled.presenters.outputSchema() }

// InputSchema describes the JSON of the input.
func (g *Graph[S]) InputSchema() *jsonschema.Schema { return g.compiled.presenters.inputSchema() }

// Input returns input for a [Thread] that writes values as [Graph.Invoke] would.
// The error wraps [ErrInput].
func (g *Graph[S]) Input(values S) (func(*S) Update, error) {
	writes, err := g.writes(values)
	if err != nil {
		return nil, err
	}
	return func(*S) Update { return &preset{g.compiled.program.Schema(), writes} }, nil
}

func (g *Graph[S]) writes(values S) ([]state.Write, error) {
	writes, err := g.presenter.writes(values)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return writes, nil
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

func (g *Graph[S]) invoke(ctx context.Context, input []state.Write, options []RunOption) (S, error) {
	parent := engine.RunningTask(ctx)
	final, err := g.compiled.invoke(ctx, parent, input, configureRun(options))
	if final.IsNil() {
		return *new(S), err
	}
	mode := handedOver
	if parent != nil && parent.OnThread() {
		mode = copied // the thread's journal has the state too
	}
	out, showErr := g.presenter.show(final, mode)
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
	return g.compiled.stream(ctx, options, g.presenter.form, func(ctx context.Context, config *runConfig, sink *sink) error {
		writes, err := input()
		if err != nil {
			return err
		}
		parent := engine.RunningTask(ctx)
		if parent != nil {
			sink.depth = len(parent.Path()) + 1
		}
		final, err := g.compiled.invoke(ctx, parent, writes, config)
		if err != nil || config.modes&ResultEvents == 0 {
			return err
		}
		result, err := g.presenter.result(final)
		if err != nil {
			return engine.Fatalf("streaming the state: %w", err)
		}
		sink.sendResult(result)
		return nil
	})
}

// invoke runs the graph on no thread of its own, as a child of parent unless that is nil.
func (c *compiled) invoke(ctx context.Context, parent *engine.Task, input []state.Write, config *runConfig) (_ engine.StateRef, err error) {
	if err := c.program.CheckControls(&config.Controls); err != nil {
		return engine.StateRef{}, err
	}
	if len(config.Answers)+len(config.AlsoRun) > 0 || config.Wake {
		return engine.StateRef{}, fmt.Errorf("Answer, AlsoRun or Wake: %w", ErrNoThread)
	}
	if parent != nil {
		return c.program.InvokeChild(ctx, parent, input, &config.RunConfig)
	}
	ctx, end := c.observeRun(ctx, config, "")
	err = engine.ErrGoexit
	defer func() { end(err) }()
	return c.program.Invoke(ctx, input, &config.RunConfig)
}
