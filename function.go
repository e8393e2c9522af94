package gyre

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// A Task is a function whose result is stored. When the node, entrypoint or
// tool that calls it runs again, after a pause, a retry or a crash, a call that
// had finished returns its result at once.
//
// A call is known by the task's name, its input and how many like it came
// before, so calls may change their order. One that follows a failed call like
// it counts as its retry.
type Task[I, O any] struct {
	unit
	fn func(context.Context, I) (O, error)
	// misused is a mistake in the options, and unstorable one in the types.
	misused, unstorable error
}

// NewTask returns a task. On a thread, JSON must hold its input and output.
func NewTask[I, O any](name string, fn func(ctx context.Context, input I) (O, error), options ...TaskOption) *Task[I, O] {
	t := &Task[I, O]{unit: unit{name: name, kind: TaskHop}, fn: fn}
	for _, option := range options {
		option.configureTask(&t.unit)
	}
	if t.misused = t.check(reflect.TypeFor[I]()); name == "" {
		t.misused = errors.New("it needs a name")
	}
	t.unstorable = errors.Join(codec.Storable(reflect.TypeFor[I]()), codec.Storable(reflect.TypeFor[O]()))
	return t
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
	from, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	calls := make([]*task, len(inputs))
	for i := range inputs {
		identity, err := t.identify(from, &inputs[i])
		if err != nil {
			return nil, mistakef("task %q: %w", t.name, err)
		}
		calls[i] = from.newCall(ctx, &t.unit, identity)
	}
	outputs, outcomes := make([]O, len(inputs)), make([]outcome, len(inputs))
	err = from.performAll(ctx, outcomes, func(ctx context.Context, i int) {
		var err error
		calls[i].Context = ctx
		outputs[i], err = perform(calls[i], &outcomes[i], func(call *task) (O, error) { return t.attempt(call, inputs[i]) })
		switch {
		case err == nil || IsPause(err):
		case len(inputs) > 1:
			outcomes[i].err = fmt.Errorf("task %q, input %d: %w", t.name, i, err)
		default:
			outcomes[i].err = fmt.Errorf("task %q: %w", t.name, err)
		}
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

func (t *Task[I, O]) identify(from *task, input *I) (string, error) {
	stored := from.run.session != nil || t.cache != nil
	switch {
	case t.misused != nil:
		return "", t.misused
	case t.unstorable != nil && stored:
		return "", fmt.Errorf("it cannot be saved: %w", t.unstorable)
	case t.unstorable != nil || !from.remembers():
		return "", nil
	}
	data, err := codec.Marshal(input)
	switch {
	case err == nil:
		return identify(t.name, data), nil
	case stored:
		return "", fmt.Errorf("its input cannot be saved: %w", err)
	}
	return "", nil
}

func (t *Task[I, O]) attempt(call *task, input I) (output O, err error) {
	if call.run.modes&TaskEvents != 0 {
		call.emit(TaskEvents, TaskStart{Input: state.Clone(input)})
	}
	if t.cache == nil {
		return t.fn(call, input)
	}
	return t.cached(call, input)
}

func (t *Task[I, O]) cached(call *task, input I) (output O, err error) {
	key, err := t.cacheKey(call, state.Of(&input), func() (any, error) { return input, nil })
	if err != nil {
		return output, err
	}
	if note := t.cache.get(key); note != nil {
		err = codec.Unmarshal(note.Value, &output)
		return output, err
	}
	resumed := call.hasPast()
	if output, err = t.fn(call, input); err != nil || resumed || call.is(flagAsked) {
		return output, err
	}
	data, output, err := codec.RoundTrip(output)
	if err != nil {
		return output, mistakef("its result cannot be cached: %w", err)
	}
	t.cache.putValue(key, data)
	return output, nil
}
