package gyre

import (
	"context"
	"errors"
	"fmt"
	"sync"
)

// execute runs body as the task, again and again if its retry policy says so,
// and returns the number of attempts.
func (t *task) execute(body func(*task) error) (int32, error) {
	if t.unit().retry == nil {
		return 1, t.try(body)
	}
	return t.retry(body)
}

func (t *task) retry(body func(*task) error) (attempts int32, err error) {
	defer catch(&err) // of the policy's If
	// On a thread the journal remembers finished calls.
	var memo *sync.Map
	if t.run.session == nil {
		if memo = t.memo(); memo == nil {
			memo = new(sync.Map)
		}
	}
	var failed *task
	var failure error
	err = t.unit().retry.Do(t.Context, func() error {
		if failed != nil {
			failed.emitEnd(&outcome{err: failure}, nil)
		}
		attempts++
		next := &task{Context: t.Context, place: t.place, attempt: attempts}
		next.more().memo = memo
		failed, failure = next, next.try(body)
		return failure
	})
	t.attempt = attempts
	return attempts, err
}

// memo returns where a retried task without a thread remembers its calls, or nil.
func (t *task) memo() *sync.Map {
	for {
		if extra := t.extra.Load(); extra != nil && extra.memo != nil {
			return extra.memo
		}
		if t.call == nil || t.call.caller == nil {
			return nil
		}
		t = t.call.caller
	}
}

// try makes one attempt.
func (t *task) try(body func(*task) error) error {
	if t.run.observer != nil || t.unit().timeout > 0 {
		return t.tryWatched(body)
	}
	return t.verdict(t.guard(body))
}

func (t *task) tryWatched(body func(*task) error) (err error) {
	defer catch(&err) // of the observer
	u := t.unit()
	if observe := t.run.observer; observe != nil && u.name != "" && t.node != t.run.prog.start {
		var end func(error)
		t.Context, end = observe(t.Context, TaskOp{Path: t.path(), Attempt: int(t.attempt)})
		defer func() { end(err) }()
	}
	err = errGoexit
	if u.timeout <= 0 {
		return t.verdict(t.guard(body))
	}
	late := fmt.Errorf("timed out after %v: %w", u.timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(t.Context, u.timeout, late)
	defer cancel()
	t.Context = ctx
	result := t.verdict(t.guard(body))
	if errors.Is(context.Cause(ctx), late) && recoverable(result) {
		return late
	}
	return result
}

func (t *task) guard(body func(*task) error) (err error) {
	defer t.flags.Or(flagEnded)
	defer catch(&err)
	return body(t)
}

// verdict makes a task that waits pause whatever it returned, and no other.
func (t *task) verdict(err error) error {
	switch {
	case t.is(flagPaused) && (err == nil || !t.is(flagOutranked)):
		return errPause
	case err == nil:
		return nil
	}
	if _, foreign := errors.AsType[*Paused](err); foreign || IsPause(err) {
		return fmt.Errorf("it returned a pause that is not its own: %s", err.Error())
	}
	return err
}

// verdictOf says whether any of a group of tasks waits, and returns its error: a failure outranks a drain,
// which outranks a pause.
func verdictOf(outcomes []outcome) (paused bool, err error) {
	const most = 10 // a batch may fail ten thousand times alike
	var failures []error
	for i := range outcomes {
		switch e := outcomes[i].err; {
		case e == nil:
		case IsPause(e):
			paused = true
		case errors.Is(e, ErrDrained):
			err = ErrDrained
		default:
			failures = append(failures, e)
		}
	}
	switch {
	case len(failures) == 1:
		err = failures[0]
	case len(failures) > most:
		err = errors.Join(append(failures[:most], fmt.Errorf("and %d more failures", len(failures)-most))...)
	case len(failures) > 1:
		err = errors.Join(failures...)
	case err == nil && paused:
		err = errPause
	}
	return paused, err
}
