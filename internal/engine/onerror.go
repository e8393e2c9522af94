package engine

import (
	"context"
	"errors"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// The keys under a node's address of its error handler, and of the error that
// the handler was given.
const (
	handlerKey = "on-error"
	causeKey   = "cause"
)

// produceOrHandle gets the update of a node that has an error handler.
func (n *nodeTask) produceOrHandle() error {
	ctx := n.task.Context // without the timeout that an attempt adds
	// A handler that has begun may have undone the node's work, or be owed an
	// answer. So the thread goes on in the handler, and the node does not run again.
	if cause := n.storedCause(); cause != nil {
		if err := n.task.restart(n.outcome); err != nil {
			return err
		}
		return n.handle(ctx, cause, false)
	}
	var err error
	if n.task.node.Cache != nil {
		err = n.produceCached()
	} else {
		err = n.produce()
	}
	if err == nil || !recoverable(err) || ctx.Err() != nil {
		return err
	}
	return n.handle(ctx, err, true)
}

// handle runs the error handler as a call, so that its questions and calls are
// told apart from the node's. fresh is set if the node has only just failed.
func (n *nodeTask) handle(ctx context.Context, cause error, fresh bool) error {
	// The node's own task has ended, and could make no call.
	host := n.task.again(ctx)
	host.extras().retries = n.task.Attempt() - 1
	host.flags.Store(n.task.flags.Load() & flagWoken)
	defer host.set(flagEnded)
	causeAddress := append(host.address(), causeKey)
	if fresh && host.env.onThread() {
		if err := host.env.session.Write(host, failureNote(causeAddress, cause)); err != nil {
			return err
		}
	}

	n.outcome.dropUpdate()
	handler := host.newCall(ctx, "", unnamed, handlerKey)
	if host.node.isWorker() {
		handler.extras().item = n.sent
	}
	err := handler.try(func(t *Task) error {
		return t.node.OnError(t.newScope(n.outcome, n.source()), cause)
	})

	// If the failure ends the run after all, continuing tries the node again.
	failed := err != nil && !IsPause(err) && ctx.Err() == nil
	if failed && host.env.onThread() && (fresh || errors.Is(err, cause)) {
		if lost := host.env.session.Add(host, threadlog.Note{Kind: threadlog.Reopened, Path: causeAddress}); lost != nil {
			return lost
		}
	}
	return err
}

// storedCause returns the error that the node's handler was given in an earlier execution, or nil.
func (n *nodeTask) storedCause() error {
	if !n.resumed {
		return nil
	}
	t := n.task
	switch stored, _ := t.env.session.Progress(t, append(t.address(), causeKey)); {
	case stored.Failure != nil:
		return errorOf(stored.Failure)
	case stored.Result != nil: // as format 1 has it
		err := new(storedError)
		_ = codec.Unmarshal(stored.Result.Value, &err.message)
		return err
	}
	return nil
}

// FailedItem returns the item of the worker whose error handler t is, or is within.
func FailedItem[T any](t *Task) (item T, ok bool) {
	for ; t != nil && t.caller != nil; t = t.caller {
		extra := t.extra.Load()
		if extra != nil && !extra.item.IsNil() && t.node.Item == reflect.TypeFor[T]() {
			return *state.As[T](extra.item), true
		}
	}
	return item, false
}
