package gyre

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Prune deletes all but the newest keep checkpoints, and frees their space.
// The state and the pending tasks stay as they are.
func (t *Thread[S]) Prune(ctx context.Context, keep int) error {
	if err := t.checkWhole(); err != nil {
		return err
	}
	return threadlog.Prune(ctx, t.saver(), t.thread.ID, keep)
}

// Copy makes a new thread with the same history.
func (t *Thread[S]) Copy(ctx context.Context, to string) error {
	if err := t.checkWhole(); err != nil {
		return err
	}
	return threadlog.Copy(ctx, t.saver(), t.thread.ID, to)
}

// Export writes the thread's whole history, private fields included, as lines of JSON.
func (t *Thread[S]) Export(ctx context.Context, w io.Writer) error {
	if err := t.checkWhole(); err != nil {
		return err
	}
	return threadlog.Export(ctx, t.saver(), t.thread.ID, w)
}

// Import creates the thread from what [Thread.Export] wrote, all or nothing.
func (t *Thread[S]) Import(ctx context.Context, r io.Reader) error {
	if err := t.checkWhole(); err != nil {
		return err
	}
	return threadlog.Import(ctx, t.saver(), t.thread.ID, r)
}

// Delete removes the thread, with a server's runs on it, and frees its space.
func (t *Thread[S]) Delete(ctx context.Context) error {
	if err := t.checkWhole(); err != nil {
		return err
	}
	defer t.Evict()
	return threadlog.Delete(ctx, t.saver(), t.thread.ID)
}

// Evict drops the thread from the graph's cache in this process, so that the next
// call loads it as after a restart. It serves tests, and code that deletes a thread
// without the graph and must not keep its text in memory.
func (t *Thread[S]) Evict() { t.thread.Evict() }

// Expire deletes the threads in saver, of whatever graph, that were last
// updated before a moment, and returns how many. It spares those in use: one that
// is busy, waits for an answer, for a signal or at a breakpoint, is due later, or has a
// server's cron. To be rid of such a thread, call [Thread.Delete].
func Expire(ctx context.Context, saver checkpoint.Saver, before time.Time) (int, error) {
	return threadlog.Expire(ctx, saver, before)
}

// checkWhole guards the calls that act on all of a thread's history.
func (t *Thread[S]) checkWhole() error {
	if t.thread.At != "" {
		return t.describe(fmt.Errorf("%w: this call acts on the whole thread, not At a checkpoint", ErrInput))
	}
	return t.describe(t.thread.Check())
}

func (t *Thread[S]) saver() checkpoint.Saver { return t.compiled.blueprint.Saver }
