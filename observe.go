package gyre

import "context"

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
}

// WithObserver reports runs, those of subgraphs and tasks included, to observer.
func WithObserver(observer Observer) Option {
	return controlOption(func(c *controls) { c.observer = observer })
}

// Observed returns the observer of the run that ctx belongs to, or nil.
func Observed(ctx context.Context) Observer {
	if t := taskOf(ctx); t != nil {
		return t.run.observer
	}
	return nil
}

// observe starts the operation of a run, if anyone observes it.
func (p *program) observe(ctx context.Context, config *runConfig, thread string) (context.Context, func(error)) {
	observer := config.observer
	if observer == nil {
		observer = p.observer
	}
	if observer == nil {
		return ctx, func(error) {}
	}
	return observer(ctx, RunOp{Graph: p.name, Thread: thread, RunID: config.runID})
}
