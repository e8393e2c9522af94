package engine

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// The keys under a node's address of its error handler, and of the error that
// the handler was given, if it paused.
const (
	handlerKey = "on-error"
	causeKey   = "cause"
)

// produceOrHandle gets the update of a node that has an error handler.
func (n *nodeTask) produceOrHandle() error {
	ctx := n.task.Context // without the timeout that an attempt adds
	// A handler that paused is owed its answer, so the node must not run again.
	if cause := n.pausedCause(); cause != nil {
		if err := n.task.restart(n.outcome); err != nil {
			return err
		}
		return n.handle(ctx, cause)
	}
	err := n.produceOwn()
	if err == nil || !recoverable(err) || ctx.Err() != nil {
		return err
	}
	return n.handle(ctx, err)
}

// handle runs the error handler as a call, so that its questions and calls are
// told apart from the node's.
func (n *nodeTask) handle(ctx context.Context, cause error) error {
	// The node's own task has ended, and could make no call.
	host := &Task{Context: ctx, place: n.task.place, attempt: n.task.attempt}
	defer host.set(flagEnded)
	n.outcome.dropUpdate()
	err := host.newCall(ctx, unnamed, handlerKey).try(func(t *Task) error {
		return t.node.OnError(t.newScope(n.outcome, n.source()), cause)
	})
	if IsPause(err) {
		if err := host.storeCause(cause); err != nil {
			return err
		}
	}
	return err
}

func (t *Task) storeCause(cause error) error {
	message, err := codec.Marshal(storedMessage(cause))
	if err != nil {
		return err
	}
	return t.env.session.Write(t, threadlog.Note{Kind: threadlog.Done, Path: append(t.address(), causeKey), Value: message})
}

// pausedCause returns the error that the node's handler paused over, or nil.
func (n *nodeTask) pausedCause() error {
	if !n.run.resumed {
		return nil
	}
	t := n.task
	stored, _ := t.env.session.Progress(t, append(t.address(), causeKey))
	var message string
	if stored.Result == nil || codec.Unmarshal(stored.Result.Value, &message) != nil {
		return nil
	}
	return errors.New(message)
}
