package gyre

import (
	"context"
	"reflect"

	"github.com/gyregraph/gyre/internal/state"
)

// A Subtask is a part of a node's work that updates the state, such as a tool call.
type Subtask[S any] struct {
	// Name appears in paths. With Key it identifies the subtask when its node
	// runs again.
	Name, Key string
	Run       NodeFunc[S]
}

// Split runs subtasks of a node in parallel, and returns their updates in order
// for the node to return. Each has its own view, questions and [TaskID]. If
// some fail or pause, the others still finish.
//
// A finished subtask is not run again, and until its node finishes its update
// is [Provisional].
func Split[S any](ctx context.Context, subtasks ...Subtask[S]) (Update, error) {
	from, err := caller(ctx)
	if err != nil {
		return nil, err
	}
	schema := from.run.prog.state
	if schema == nil {
		return nil, mistakef("Split needs the context of a node")
	}
	if err := checkType("Split", reflect.TypeFor[S](), schema.Type); err != nil {
		return nil, err
	}
	type part struct {
		unit
		call *task
	}
	parts, outcomes, remembers := make([]part, len(subtasks)), make([]outcome, len(subtasks)), from.remembers()
	for i, subtask := range subtasks {
		identity := ""
		if remembers {
			identity = identify(subtask.Name, []byte(subtask.Key))
		}
		parts[i].unit = unit{name: subtask.Name, kind: TaskHop}
		parts[i].call = from.newCall(ctx, &parts[i].unit, identity)
		outcomes[i].reset()
	}
	err = from.performAll(ctx, outcomes, func(ctx context.Context, i int) {
		o := &outcomes[i]
		parts[i].call.Context = ctx
		_, _ = perform(parts[i].call, o, func(t *task) (none struct{}, err error) {
			if err := t.restart(o); err != nil {
				return none, err
			}
			if t.run.modes&TaskEvents != 0 {
				t.emit(TaskEvents, TaskStart{})
			}
			t.view = schema.Alloc(1)
			schema.View(t.view, from.view)
			update, err := subtasks[i].Run(t, state.As[S](t.view))
			if err != nil {
				return none, err
			}
			return none, o.take(update, t, from.view)
		})
	})
	if err != nil {
		return nil, err
	}
	return asUpdate(from.run, outcomes), nil
}

// Once calls fn and stores its value and its update, which addresses the
// caller's view. When the caller runs again, it gets both without calling fn.
// Calls are told apart by key and by how many with that key succeeded before.
//
// It serves middleware, which must not repeat the call that it wraps. Unlike a
// [Task], it appears in no path or event. Its update is [Provisional].
func Once[T any](ctx context.Context, key string, fn func(context.Context) (T, Update, error)) (T, Update, error) {
	from := taskOf(ctx)
	if from == nil || !from.remembers() {
		return fn(ctx)
	}
	call, outcomes := from.newCall(ctx, &unnamed, identify("", []byte(key))), make([]outcome, 1)
	// What fn returns with an error may matter, as a partial reply does.
	var value T
	var update Update
	stored, err := perform(call, &outcomes[0], func(t *task) (_ T, err error) {
		if value, update, err = fn(t); err != nil {
			return value, err
		}
		return value, outcomes[0].add(update, t)
	})
	if err != nil {
		return value, update, err
	}
	if len(outcomes[0].writes)+len(outcomes[0].routes) == 0 && !outcomes[0].exits {
		return stored, nil, nil
	}
	return stored, asUpdate(from.run, outcomes), nil
}
