package engine

import (
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// The results of calls are remembered in the journal on a thread. Without a
// thread only a retry can need them again, so a task that may be retried keeps
// them in memory.

// A remembered is a finished call in a retried task's memory.
type remembered struct {
	value   any
	update  outcome
	failure error // instead, if the call's caller went past that
}

// memory returns where the calls of a retried task without a thread are remembered, or nil.
func (t *Task) memory() *sync.Map {
	for {
		if extra := t.extra.Load(); extra != nil && extra.memory != nil {
			return extra.memory
		}
		if t.caller == nil {
			return nil
		}
		t = t.caller
	}
}

func (t *Task) memoryKey() string { return strings.Join(t.address(), "\x00") }

// Remembers reports whether the results of t's calls may be needed again.
func (t *Task) Remembers() bool { return t.env.onThread() || t.memory() != nil }

// recall returns the value of the call t, and puts its update in o, if it has finished
// before. If it failed and its caller went past that, the error is that failure.
func recall[T any](t *Task, o *outcome) (value T, found bool, err error) {
	switch {
	case t.label == "":
		return value, false, nil
	case t.env.onThread():
		return recallStored[T](t, o)
	}
	entry, found := t.memory().Load(t.memoryKey())
	if !found {
		return value, false, nil
	}
	earlier := entry.(*remembered)
	if earlier.failure != nil {
		o.replayed = true
		return value, true, earlier.failure
	}
	o.addUpdateOf(&earlier.update)
	value, _ = earlier.value.(T) // a nil interface stays nil
	return state.Clone(value), true, nil
}

func recallStored[T any](t *Task, o *outcome) (value T, found bool, err error) {
	p, err := t.progress()
	if p.Failure != nil {
		o.replayed = true
		return value, true, errorOf(p.Failure)
	}
	if p.Result == nil {
		return value, false, err
	}
	err = o.restore(p.Result, t.env)
	if err == nil && p.Result.Value != nil {
		err = codec.Unmarshal(p.Result.Value, &value)
	}
	if err != nil {
		return value, true, Fatalf("the stored result of %q: %w", t.fullName(), err)
	}
	return value, true, nil
}

// remember keeps the result of the call t, and returns the value as a later
// execution would get it.
func remember[T any](t *Task, o *outcome, value T) (T, error) {
	switch {
	case t.label == "":
		return value, nil
	case t.env.onThread():
		return rememberStored(t, o, value)
	}
	entry := &remembered{value: state.Clone(value)}
	entry.update.addUpdateOf(o)
	t.memory().Store(t.memoryKey(), entry)
	return value, nil
}

func rememberStored[T any](t *Task, o *outcome, value T) (readBack T, err error) {
	defer t.env.prog.Catch(&err)
	if err := o.encode(t.env.prog); err != nil {
		return readBack, err
	}
	note := threadlog.Note{Path: t.address()}
	o.fillResult(&note)
	if len(note.Writes) > 0 {
		note.Order = int(t.key) + 1
	}
	if !isNothing(value) {
		if note.Value, readBack, err = codec.RoundTrip(value); err != nil {
			return readBack, Fatalf("its result cannot be saved: %w", err)
		}
	}
	return readBack, t.env.session.Write(t.caller, note)
}

// isNothing reports whether a call's value is the empty struct, which is neither stored nor shown.
func isNothing(value any) bool {
	_, nothing := value.(struct{})
	return nothing
}
