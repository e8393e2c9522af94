package gyre

import (
	"context"
	"reflect"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A Subtask is a part of a node's work that updates the state, such as a tool call.
type Subtask[S any] struct {
	// Name appears in paths. With Key it identifies the subtask when its node
	// runs again.
	Name, Key string
	Run       NodeFunc[S]

	// Wait holds this subtask, and those after it, until all before it have
	// finished. They then see what those wrote, and may set the same fields.
	Wait bool
}

// Split runs subtasks of a node in parallel, and returns their updates in order
// for the node to return. Each has its own view, questions and [TaskID]. If
// some fail or pause, the others still finish, but for those that wait.
//
// A finished subtask is not run again, and until its node finishes its update
// is [Provisional].
func Split[S any](ctx context.Context, subtasks ...Subtask[S]) (Update, error) {
	from, err := engine.Caller(ctx, errorTypes{})
	if err != nil {
		return nil, err
	}
	updates, err := from.Split(ctx, reflect.TypeFor[S](), subtaskList[S](subtasks))
	if err != nil {
		return nil, err
	}
	return callUpdates{updates}, nil
}

// A subtaskList implements [engine.Subtasks].
type subtaskList[S any] []Subtask[S]

func (l subtaskList[S]) Len() int { return len(l) }

func (l subtaskList[S]) Identity(i int) (name, key string) { return l[i].Name, l[i].Key }

func (l subtaskList[S]) Waits(i int) bool { return l[i].Wait }

func (l subtaskList[S]) Run(i int, s engine.Scope) error {
	update, err := l[i].Run(s.Context(), state.As[S](s.View()))
	return take(s, update, err)
}

// callUpdates is the update of finished calls, for their caller to return.
type callUpdates struct{ updates *engine.CallUpdates }

func (u callUpdates) addTo(s engine.Scope) error { return u.updates.AddTo(s) }

// Once calls fn and stores its value and its update, which addresses the
// caller's view. When the caller runs again, it gets both without calling fn.
// Calls are told apart by key and by how many with that key succeeded before.
//
// It serves middleware, which must not repeat the call that it wraps. Unlike a
// [Task], it appears in no path or event. Its update is [Provisional].
func Once[T any](ctx context.Context, key string, fn func(context.Context) (T, Update, error)) (T, Update, error) {
	from := engine.TaskOf(ctx)
	if from == nil || !from.Remembers() {
		return fn(ctx)
	}
	// What fn returns with an error may matter, as a partial reply does.
	var value T
	var update Update
	stored, updates, err := engine.Once(ctx, from, key, func(s engine.Scope) (_ T, err error) {
		value, update, err = fn(s.Context())
		if err != nil {
			return value, err
		}
		return value, addUpdate(s, update)
	})
	switch {
	case err != nil:
		return value, update, err
	case updates == nil:
		return stored, nil, nil
	}
	return stored, callUpdates{updates}, nil
}

// Provisional stores an update that counts only if the running node or subtask
// never finishes, such as the tokens that a model has shown so far. A new turn
// on the thread applies it before its input. Continuing the thread discards it
// and runs the node again.
//
// It works after ctx has ended, and does nothing without a thread.
func Provisional(ctx context.Context, update Update) error {
	t := engine.TaskOf(ctx)
	if t == nil {
		return nil
	}
	return t.Provisional(func(s engine.Scope) error { return addUpdate(s, update) })
}
