package engine

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// A Function is a function whose calls are tasks, known by its name and their input.
type Function[I, O any] struct {
	unit Unit
	fn   func(context.Context, I) (O, error)
	// misused is a mistake in the options, and unstorable one in the types.
	// Each call reports them, since a Function is made where no error can be returned.
	misused    error
	unstorable error
}

// NewFunction returns a function that runs as unit says.
func NewFunction[I, O any](unit Unit, fn func(context.Context, I) (O, error)) *Function[I, O] {
	f := &Function[I, O]{unit: unit, fn: fn}
	f.unit.Kind = CallKind
	f.misused = unit.check(reflect.TypeFor[I]())
	if unit.Name == "" {
		f.misused = errors.New("it needs a name")
	}
	f.unstorable = errors.Join(codec.Storable(reflect.TypeFor[I]()), codec.Storable(reflect.TypeFor[O]()))
	return f
}

// Map calls the function for all the inputs in parallel, as calls of from. If
// any fails, it also returns the failure of each, or nil for one that has its output.
func (f *Function[I, O]) Map(ctx context.Context, from *Task, inputs []I) (outputs []O, failures []error, err error) {
	calls := make([]*Task, len(inputs))
	for i := range inputs {
		identity, err := f.identify(from, &inputs[i])
		if err != nil {
			return nil, nil, Fatalf("task %q: %w", f.unit.Name, err)
		}
		calls[i] = from.newCall(ctx, f.unit.Name, &f.unit, identity)
	}
	outputs = make([]O, len(inputs))
	outcomes := make([]outcome, len(inputs))
	err = from.performAll(ctx, calls, outcomes, func(call *Task, i int) {
		output, err := perform(call, &outcomes[i], func(t *Task) (O, error) { return f.attempt(t, inputs[i]) })
		outputs[i] = output
		outcomes[i].err = f.describe(err, i, len(inputs))
	})
	switch {
	case err == nil:
		return outputs, nil, nil
	case !recoverable(err):
		return nil, nil, err
	}
	failures = make([]error, len(inputs))
	for i := range outcomes {
		failures[i] = outcomes[i].err
	}
	return outputs, failures, err
}

// describe names the function in the failure of the i-th of n calls.
func (f *Function[I, O]) describe(err error, i, n int) error {
	switch {
	case err == nil || IsPause(err):
		return err
	case n > 1:
		return fmt.Errorf("task %q, input %d: %w", f.unit.Name, i, err)
	}
	return fmt.Errorf("task %q: %w", f.unit.Name, err)
}

// identify returns the identity of a call, or nothing if it will not be remembered.
// An input without JSON is a mistake only where the result must be stored.
func (f *Function[I, O]) identify(from *Task, input *I) (string, error) {
	mustStore := from.env.onThread() || f.unit.Cache != nil
	switch {
	case f.misused != nil:
		return "", f.misused
	case f.unstorable != nil && mustStore:
		return "", fmt.Errorf("it cannot be saved: %w", f.unstorable)
	case f.unstorable != nil || !from.Remembers():
		return "", nil
	}
	data, err := codec.Marshal(input)
	switch {
	case err == nil:
		return identify(f.unit.Name, data), nil
	case mustStore:
		return "", fmt.Errorf("its input cannot be saved: %w", err)
	}
	return "", nil
}

func (f *Function[I, O]) attempt(t *Task, input I) (O, error) {
	if t.env.events.wants(TaskEvents) {
		t.env.events.callStarted(t, state.Clone(input))
	}
	if f.unit.Cache != nil {
		return callCached(t, input, f.fn)
	}
	return f.fn(t, input)
}
