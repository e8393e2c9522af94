package gyre

import (
	"context"

	"github.com/gyregraph/gyre/internal/engine"
)

// An Observer is told when an operation starts. It returns the context for the
// operation, derived from ctx, and a function to call when it ends. The op is a
// [RunOp], a [TaskOp], or one that packages chat and agent define. Package
// otelgyre has an Observer for OpenTelemetry.
type Observer func(ctx context.Context, op any) (context.Context, func(error))

// A RunOp is one call of Invoke or Stream. A pause ends it with a [*Paused].
type RunOp struct{ Graph, Thread, RunID string }

// A TaskOp is one attempt at a node or task. See [IsPause] for its error.
type TaskOp struct {
	Path    Path
	Attempt int
	Group   string // of a node with the option [Group]
}

// WithObserver reports runs, those of subgraphs and tasks included, to observer.
func WithObserver(observer Observer) Option {
	return controlOption(func(c *engine.Controls) {
		c.Observer = nil
		if observer != nil {
			c.Observer = taskObserver(observer)
		}
	})
}

// Record keeps each model and tool call with its thread, those of subgraphs and
// sub-agents too. Package record reads them, and package gyretest replays them.
// They are encrypted, pruned, exported and deleted with the thread.
func Record() Option {
	return controlOption(func(c *engine.Controls) { c.Record = true })
}

// Observed returns the observer of the run that ctx belongs to, or nil.
func Observed(ctx context.Context) Observer {
	t := engine.TaskOf(ctx)
	if t == nil {
		return nil
	}
	observer, _ := t.Observer().(taskObserver)
	return Observer(observer)
}

// A taskObserver is an Observer as the engine calls it.
type taskObserver Observer

func (o taskObserver) StartTask(ctx context.Context, t *engine.Task) (context.Context, func(error)) {
	return o(ctx, TaskOp{Path: pathOf(t), Attempt: t.Attempt(), Group: t.Group()})
}

// observeRun starts the operation of a run, if anyone observes it.
func (c *compiled) observeRun(ctx context.Context, config *runConfig, thread string) (context.Context, func(error)) {
	observer, ok := config.Observer.(taskObserver)
	if !ok {
		observer, ok = c.blueprint.Observer.(taskObserver)
	}
	if !ok {
		return ctx, func(error) {}
	}
	return observer(ctx, RunOp{Graph: c.blueprint.Name, Thread: thread, RunID: config.RunID})
}
