package gyre

import (
	"context"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/engine"
)

// A Journal is a list of entries that lasts while a node or task is unfinished.
// It serves code that must remember what it did across a pause, a retry or a
// crash, as middleware that counts model calls does. It is safe for concurrent use.
type Journal[T any] struct {
	ctx context.Context
	key string

	mu      sync.Mutex
	updates Updates
}

// OpenJournal returns the running task's journal with this key, and the entries
// that earlier executions of the task added to it. A task opens each journal once.
func OpenJournal[T any](ctx context.Context, key string) (*Journal[T], []T, error) {
	journal := &Journal[T]{ctx: ctx, key: key}
	from := engine.TaskOf(ctx)
	if from == nil || !from.Remembers() {
		return journal, nil, nil
	}
	entries, updates, err := engine.RecallAll[T](from, key)
	if updates != nil {
		journal.updates = Updates{callUpdates{updates}}
	}
	return journal, entries, err
}

// Add stores an entry, even in a run that was cancelled. The update, which may
// be nil, addresses the task's view and is [Provisional]. Once the task has
// ended, Add does nothing.
func (j *Journal[T]) Add(entry T, update Update) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch from := engine.TaskOf(j.ctx); {
	case from == nil:
	case !from.Live():
		return nil
	case from.Remembers():
		give := func(context.Context) (T, Update, error) { return entry, update, nil }
		_, update, err = Once(context.WithoutCancel(j.ctx), j.key, give)
	}
	if err == nil && update != nil {
		j.updates = append(j.updates, update)
	}
	return err
}

// Updates returns the updates of all entries, those of earlier executions too. A
// task that finishes returns them, if they should count in that case as well.
func (j *Journal[T]) Updates() Updates {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.updates)
}

// Tally updates and returns a value that a server keeps for a user's thread, beside
// the state's field with this JSON name. The user can take the state back with a
// fork or a rollback, but not the tally, so it serves to count what a thread has cost.
//
// Updates of one tally run one at a time. The first gets a zero T, and so does every
// one where nothing is kept: without a server, and in a graph with a state of its own.
func Tally[T any](ctx context.Context, field string, update func(T) T) (T, error) {
	return engine.UpdateTally(engine.TaskOf(ctx), field, update)
}
