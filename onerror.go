package gyre

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// causeKey is where a node's journal holds the error that its paused handler was given.
const causeKey = "cause"

// handle runs a node's error handler as a call, so that its questions and
// tasks are told apart from the node's.
func (r *run) handle(ctx context.Context, failed *task, o *outcome, sent state.Ptr, cause error) error {
	host := &task{Context: ctx, place: failed.place, attempt: failed.attempt}
	defer host.flags.Or(flagEnded)
	t := host.newCall(ctx, &unnamed, "on-error")
	t.view = r.prog.state.Alloc(1)
	source := r.source(t.node, sent)
	r.prog.state.View(t.view, source)
	o.writes, o.routes, o.exits = o.writes[:0], o.routes[:0], false
	err := t.try(func(t *task) error {
		update, err := t.node.onError(t, t.view, cause)
		if err != nil {
			return err
		}
		return o.take(update, t, source)
	})
	if !IsPause(err) {
		return err
	}
	message, saveErr := codec.Marshal(storedMessage(cause))
	if saveErr == nil {
		saveErr = r.session.write(host, threadlog.Note{Kind: threadlog.Done, Path: append(host.appendAddress(nil), causeKey), Value: message})
	}
	if saveErr != nil {
		return saveErr
	}
	return err
}

// pausedCause returns the error that a node's handler paused over, or nil.
// The answer is for the handler, so the node must not run again.
func (t *task) pausedCause() error {
	p, _ := t.progress()
	var message string
	if stored := p.Find(causeKey); stored == nil || stored.Result == nil || codec.Unmarshal(stored.Result.Value, &message) != nil {
		return nil
	}
	return errors.New(message)
}
