package gyre

import (
	"context"

	"github.com/gyregraph/gyre/internal/engine"
)

// A Task is a function whose result is stored. When the node, entrypoint or
// tool that calls it runs again, after a pause, a retry or a crash, a call that
// had finished returns its result at once.
//
// A call is known by the task's name, its input and how many like it came
// before, so calls may change their order. One that follows a failed call like
// it counts as its retry.
type Task[I, O any] struct{ function *engine.Function[I, O] }

// NewTask returns a task. On a thread, JSON must hold its input and output.
func NewTask[I, O any](name string, fn func(ctx context.Context, input I) (O, error), options ...TaskOption) *Task[I, O] {
	unit := engine.Unit{Name: name}
	for _, option := range options {
		option.configureTask(&unit)
	}
	return &Task[I, O]{engine.NewFunction(unit, fn)}
}

// Call runs the task and waits for it. It may be called from several goroutines.
func (t *Task[I, O]) Call(ctx context.Context, input I) (O, error) {
	outputs, err := t.Map(ctx, []I{input})
	if err != nil {
		return *new(O), err
	}
	return outputs[0], nil
}

// Map runs the task for all the inputs in parallel, and returns the outputs in
// the same order. If some fail or pause, the others still finish.
func (t *Task[I, O]) Map(ctx context.Context, inputs []I) ([]O, error) {
	from, err := engine.Caller(ctx, errorTypes{})
	if err != nil {
		return nil, err
	}
	return t.function.Map(ctx, from, inputs)
}
