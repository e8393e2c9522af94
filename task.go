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
//
// If the caller goes past a failure, by making another call or asking, that call
// fails in the same way when the caller runs again. [errors.Is] then matches the
// error by text. A failure that the caller returns or wraps is tried again.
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
	outputs, _, err := t.callAll(ctx, []I{input})
	if err != nil {
		return *new(O), err
	}
	return outputs[0], nil
}

// Map runs the task for all the inputs in parallel, and returns the outputs in
// the same order. If some fail or pause, the others still finish. If some fail,
// the error is a [*MapError], and the outputs of the others are returned with it.
func (t *Task[I, O]) Map(ctx context.Context, inputs []I) ([]O, error) {
	outputs, failures, err := t.callAll(ctx, inputs)
	if failures != nil {
		err = &MapError{Errs: failures, summary: err}
	}
	return outputs, err
}

func (t *Task[I, O]) callAll(ctx context.Context, inputs []I) (outputs []O, failures []error, err error) {
	from, err := engine.Caller(ctx, errorTypes{})
	if err != nil {
		return nil, nil, err
	}
	return t.function.Map(ctx, from, inputs)
}

// A MapError says which inputs of [Task.Map] have no output.
type MapError struct {
	// Errs has one entry for each input, which is nil if that has its output.
	Errs    []error
	summary error
}

// Error lists the first ten failures.
func (e *MapError) Error() string { return e.summary.Error() }

// Unwrap returns an error that wraps those failures.
func (e *MapError) Unwrap() error { return e.summary }
