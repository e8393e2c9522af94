package engine

import (
	"context"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// Subtasks are parts of a node's work that each make an update.
type Subtasks interface {
	Len() int
	// Identity returns the name of the i-th subtask, and a key that tells it from others of that name.
	Identity(i int) (name, key string)
	// Waits reports whether the i-th subtask comes after all those before it.
	Waits(i int) bool
	// Run is the [Body] of the i-th subtask.
	Run(i int, s Scope) error
}

// CallUpdates holds the updates of finished calls, for their caller to pass on.
type CallUpdates struct {
	env      *env
	outcomes []outcome
	// only backs outcomes if there is one call, as in most rounds of tools.
	only [1]outcome
}

func newCallUpdates(e *env, calls int) *CallUpdates {
	u := &CallUpdates{env: e}
	u.outcomes = slices.Grow(u.only[:0], calls)[:calls]
	return u
}

// AddTo enters the updates in a scope, in the order of the calls.
func (u *CallUpdates) AddTo(s Scope) error {
	if s.task.env != u.env {
		return Fatalf("an update from Split or Once belongs to the node that called it")
	}
	for i := range u.outcomes {
		s.outcome.addUpdateOf(&u.outcomes[i])
	}
	return nil
}

// Split runs subtasks for a state of the given type as calls of t, each with a
// view of its own. A subtask that waits begins a new batch. Those of a batch run
// in parallel, on the state that the batches before have left.
func (t *Task) Split(ctx context.Context, typ reflect.Type, subtasks Subtasks) (*CallUpdates, error) {
	schema := t.env.prog.schema
	if schema == nil {
		return nil, Fatalf("Split needs the context of a node")
	}
	if err := CheckType("Split", typ, schema.Type); err != nil {
		return nil, err
	}
	updates := newCallUpdates(t.env, subtasks.Len())
	outcomes := updates.outcomes
	source := t.view
	for start := 0; start < len(outcomes); {
		end := start + 1
		for end < len(outcomes) && !subtasks.Waits(end) {
			end++
		}
		batch := outcomes[start:end]
		if err := t.runBatch(ctx, subtasks, start, batch, source); err != nil {
			return nil, err
		}
		dropReplaced(outcomes[:start], batch)
		if end < len(outcomes) {
			var err error
			source, err = t.env.values.preview(source, writesOf(batch))
			if err != nil {
				return nil, err
			}
		}
		start = end
	}
	return updates, nil
}

// runBatch runs one subtask for each outcome, from the subtask first on.
func (t *Task) runBatch(ctx context.Context, subtasks Subtasks, first int, outcomes []outcome, source state.Ptr) error {
	// Most rounds of tools have one call, which needs nothing that lets calls run in parallel.
	if len(outcomes) == 1 {
		call := t.newSubtask(ctx, subtasks, first)
		if err := t.goPastFailures(); err != nil {
			return err
		}
		call.runSubtask(subtasks, first, &outcomes[0], source)
		return call.returnAlone(&outcomes[0])
	}
	calls := make([]*Task, len(outcomes))
	for i := range calls {
		calls[i] = t.newSubtask(ctx, subtasks, first+i)
	}
	return t.performAll(ctx, calls, outcomes, func(call *Task, i int) {
		call.runSubtask(subtasks, first+i, &outcomes[i], source)
	})
}

func (t *Task) newSubtask(ctx context.Context, subtasks Subtasks, i int) *Task {
	name, key := subtasks.Identity(i)
	identity := ""
	if t.Remembers() {
		identity = identify(name, []byte(key))
	}
	return t.newCall(ctx, name, subtaskUnit, identity)
}

// runSubtask performs the call t as the i-th subtask, and leaves its update or error in o.
func (t *Task) runSubtask(subtasks Subtasks, i int, o *outcome, source state.Ptr) {
	o.reset()
	if _, over := beginCall[struct{}](t, o); over {
		return
	}
	var err error
	o.attempts, err = t.execute(func(attempt *Task) error {
		if err := attempt.restart(o); err != nil {
			return err
		}
		attempt.env.events.callStarted(attempt, nil)
		return subtasks.Run(i, attempt.newScope(o, source))
	})
	_, _ = endCall(t, o, struct{}{}, err)
}

func writesOf(outcomes []outcome) []state.Write {
	var writes []state.Write
	for i := range outcomes {
		writes = append(writes, outcomes[i].writes...)
	}
	return writes
}

// dropReplaced drops the earlier writes to the fields that a later batch has
// replaced. That batch saw them, so the two do not conflict.
func dropReplaced(earlier, later []outcome) {
	if len(earlier) == 0 {
		return
	}
	for _, w := range writesOf(later) {
		if !w.Overwrite && w.Field.Reducer != state.Last {
			continue
		}
		isReplaced := func(old state.Write) bool { return old.Field == w.Field }
		for i := range earlier {
			// The task's memo may share the array.
			earlier[i].writes = slices.DeleteFunc(slices.Clone(earlier[i].writes), isReplaced)
		}
	}
}

// Once calls body as an unnamed call of from, which must remember its calls,
// unless it has finished before. The body's update addresses from's own view.
// The updates are nil if it made none.
func Once[T any](ctx context.Context, from *Task, key string, body func(Scope) (T, error)) (T, *CallUpdates, error) {
	updates := newCallUpdates(from.env, 1)
	o := &updates.outcomes[0]
	call := from.newOnce(ctx, key)
	var value T
	err := from.performOne(call, o, func() {
		value, _ = perform(call, o, func(t *Task) (T, error) { return body(Scope{task: t, outcome: o}) })
	})
	if err != nil || !o.hasUpdate() {
		return value, nil, err
	}
	return value, updates, nil
}

// RecallAll returns the values that [Once] stored under a key in earlier executions
// of from, and their updates, or nil. The next call with that key comes after them.
func RecallAll[T any](from *Task, key string) (values []T, updates *CallUpdates, err error) {
	for {
		t := from.newOnce(from, key)
		var o outcome
		value, found, err := recall[T](t, &o)
		if err != nil || !found {
			t.vacate()
			return values, updates, err
		}
		values = append(values, value)
		if updates == nil {
			updates = newCallUpdates(from.env, 1)
		}
		updates.outcomes[0].addUpdateOf(&o)
	}
}

func (t *Task) newOnce(ctx context.Context, key string) *Task {
	return t.newCall(ctx, "", unnamed, identify("", []byte(key)))
}
