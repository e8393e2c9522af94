package gyre

import (
	"context"
	"sync"

	"github.com/gyregraph/gyre/internal/engine"
)

// A Journal is a list of entries that lasts while a node or task is unfinished.
// It serves code that must remember what it did across a pause, a retry or a
// crash, as middleware that counts model calls does. It is safe for concurrent use.
type Journal[T any] struct {
	mu  sync.Mutex
	ctx context.Context
	key string
}

// OpenJournal returns the running task's journal with this key, and the entries
// that earlier executions of the task added to it. A task opens each journal once.
func OpenJournal[T any](ctx context.Context, key string) (*Journal[T], []T, error) {
	journal := &Journal[T]{ctx: context.WithoutCancel(ctx), key: key}
	from := engine.TaskOf(ctx)
	if from == nil || !from.Remembers() {
		return journal, nil, nil
	}
	entries, err := engine.RecallAll[T](from, key)
	return journal, entries, err
}

// Add stores an entry, even in a run that was cancelled. The update, which may
// be nil, addresses the task's view and is [Provisional].
func (j *Journal[T]) Add(entry T, update Update) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, _, err := Once(j.ctx, j.key, func(context.Context) (T, Update, error) { return entry, update, nil })
	return err
}
