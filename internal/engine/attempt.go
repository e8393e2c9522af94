package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// execute runs body as the task, again and again if its retry policy says so,
// and returns the number of attempts.
func (t *Task) execute(body func(*Task) error) (attempts int32, err error) {
	switch u := t.unit; {
	case u.Retry != nil:
		return t.retry(body)
	case u.Timeout > 0 || t.env.observer != nil:
		return 1, t.try(body)
	}
	return 1, t.guard(body)
}

// retry gives each attempt a task of its own, since an earlier one has ended.
func (t *Task) retry(body func(*Task) error) (attempts int32, err error) {
	defer t.env.prog.Catch(&err) // the policy has user code too
	memory := t.memory()
	if memory == nil && !t.env.onThread() {
		memory = new(sync.Map)
	}
	var attempt *Task
	var failure error
	err = t.unit.Retry.Do(t.Context, func() error {
		if attempt != nil {
			t.env.events.taskEnded(attempt, &outcome{err: failure}, nil)
			t.noteRetry(failure)
		}
		attempt = t.again(t.Context)
		attempt.flags.Store(t.flags.Load() & flagWoken)
		attempt.extras().retries = int(attempts)
		attempt.extras().memory = memory
		attempts++
		failure = attempt.try(body)
		if attempt.has(flagUncacheable) {
			t.set(flagUncacheable)
		}
		return failure
	})
	t.extras().retries = int(attempts) - 1
	return attempts, err
}

// noteRetry keeps the error of an attempt for whoever looks into the thread. It costs no
// commit of its own, and a session that has failed says so at the task's next write.
func (t *Task) noteRetry(failure error) {
	if t.env.onThread() {
		_ = t.env.session.Add(t, threadlog.Note{Kind: threadlog.Retried, Path: t.address(), Error: storedMessage(failure)})
	}
}

// try makes one attempt.
func (t *Task) try(body func(*Task) error) error {
	if t.env.observer != nil && t.isVisible() {
		return t.tryObserved(body)
	}
	return t.tryInTime(body)
}

func (t *Task) tryObserved(body func(*Task) error) (err error) {
	defer t.env.prog.Catch(&err) // the observer is user code
	ctx, end := t.env.observer.StartTask(t.Context, t)
	t.Context = ctx
	err = ErrGoexit
	defer func() { end(err) }()
	return t.tryInTime(body)
}

func (t *Task) tryInTime(body func(*Task) error) error {
	if timeout := t.unit.Timeout; timeout > 0 {
		return t.tryWithTimeout(body)
	}
	return t.guard(body)
}

func (t *Task) tryWithTimeout(body func(*Task) error) error {
	timeout := t.unit.Timeout
	late := fmt.Errorf("timed out after %v: %w", timeout, context.DeadlineExceeded)
	ctx, cancel := context.WithTimeoutCause(t.Context, timeout, late)
	defer cancel()
	t.Context = ctx
	err := t.guard(body)
	if errors.Is(context.Cause(ctx), late) && recoverable(err) {
		return late
	}
	return err
}

// guard runs body, ends the task however that goes, and returns its verdict.
func (t *Task) guard(body func(*Task) error) (err error) {
	defer func() {
		t.set(flagEnded)
		if err != nil || t.has(flagPaused) {
			t.env.prog.caught(recover(), &err)
			err = t.verdict(err)
		}
	}()
	err = ErrGoexit // unless body returns
	err = body(t)
	if err == nil || t.has(flagPaused) && !t.has(flagOutranked) {
		return err
	}
	if lost := t.reopenFailures(err); lost != nil {
		return lost
	}
	return err
}

// verdict makes a task that waits pause whatever it returned, and lets no other
// task pause.
func (t *Task) verdict(err error) error {
	switch {
	case isChangeInPlace(err): // that is the engine's finding, not what the task returned
		return err
	case t.has(flagPaused) && (err == nil || !t.has(flagOutranked)):
		return errPause
	case IsPause(err) || t.env.prog.errors.IsPaused(err):
		return fmt.Errorf("it returned a pause that is not its own: %s", err.Error())
	}
	return err
}

// restart clears away what an earlier execution of a task with a view left behind.
func (t *Task) restart(o *outcome) error {
	o.reset()
	o.err = ErrGoexit
	if t.Attempt() > 1 {
		t.view = t.env.prog.schema.Alloc(1)
	}
	if !t.env.onThread() {
		return nil
	}
	p, err := t.progress()
	if err != nil {
		return err
	}
	if p.Failure == nil && !p.Cancelled && len(p.Provisional) == 0 {
		return nil
	}
	return t.env.session.Add(t, threadlog.Note{Kind: threadlog.Restarted, Path: t.address()})
}
