package engine

import (
	"errors"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A function may go past a call that failed: it undoes its earlier work, or asks
// someone. If it then runs again, that call must fail again, or the function
// would take the other path on top of this one. So a failure is remembered as
// soon as its caller makes another call or asks, and is forgotten if the caller
// then fails with it.

// A failure is a call that has failed, as its caller knows it.
type failure struct {
	call *Task
	// cause is the call's own error, and returned the one that user code got for it.
	cause    error
	returned error
	// remembered is set once a later execution would get the failure again.
	remembered bool
}

// noteFailure tells the caller that the call t has failed with o's error, and
// that user code gets returned for that.
func (t *Task) noteFailure(o *outcome, returned error) {
	caller := t.caller
	// A call that was only stopped has not failed, and Once is defined to try again.
	counts := t.label != "" && t.unit != unnamed && recoverable(o.err) && caller.Err() == nil
	if !o.replayed {
		t.vacate()
	}
	if !counts {
		return
	}
	extra := caller.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	extra.failures = append(extra.failures, failure{call: t, cause: o.cause, returned: returned, remembered: o.replayed})
}

// goPastFailures remembers the failures of t's calls so far, but for those whose
// place a like call has taken as their retry.
func (t *Task) goPastFailures() error {
	extra := t.extra.Load()
	if extra == nil {
		return nil
	}
	passed := extra.passFailures()
	if len(passed) == 0 {
		return nil
	}
	if !t.env.onThread() {
		for _, f := range passed {
			t.memory().Store(f.call.memoryKey(), &remembered{failure: f.cause})
		}
		return nil
	}
	notes := make([]threadlog.Note, len(passed))
	for i, f := range passed {
		notes[i] = failureNote(f.call.address(), f.cause)
	}
	return t.env.session.Write(t, notes...)
}

// passFailures marks the new failures as remembered, and returns them.
func (e *taskExtra) passFailures() (passed []failure) {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.failures[:0]
	for _, f := range e.failures {
		if !f.remembered {
			if !f.call.like.occupy(f.call.occurrence) {
				continue
			}
			f.remembered = true
			passed = append(passed, f)
		}
		kept = append(kept, f)
	}
	e.failures = kept
	return passed
}

// reopenFailures forgets the remembered failures that the task has itself
// failed with, so that they are tried again when it next runs.
func (t *Task) reopenFailures(err error) error {
	extra := t.extra.Load()
	if extra == nil {
		return nil
	}
	extra.mu.Lock()
	failures := slices.Clone(extra.failures)
	extra.mu.Unlock()
	var notes []threadlog.Note
	for _, f := range failures {
		switch {
		case !f.remembered || !errors.Is(err, f.returned):
		case t.env.onThread():
			notes = append(notes, threadlog.Note{Kind: threadlog.Reopened, Path: f.call.address()})
		default:
			t.memory().Delete(f.call.memoryKey())
		}
	}
	if len(notes) == 0 {
		return nil
	}
	return t.env.session.Add(t, notes...)
}

// A storedError is an error as a thread keeps it: its message, and those of the errors that it wrapped.
type storedError struct {
	message string
	wrapped []string
}

func (e *storedError) Error() string { return e.message }

// Is matches the errors that had the same text. The engine's own are never among them.
func (e *storedError) Is(target error) bool {
	if target == errPause || target == ErrDrained {
		return false
	}
	text := storedMessage(target)
	return text == e.message || slices.Contains(e.wrapped, text)
}

// failureNote returns the note for a call that has failed.
func failureNote(address []string, err error) threadlog.Note {
	note := threadlog.Note{Kind: threadlog.Failed, Path: address, Error: storedMessage(err)}
	note.Value, _ = codec.Marshal(appendWrapped(nil, err)) // the texts are valid
	return note
}

// maxWrapped bounds how many of the errors within one are stored.
const maxWrapped = 32

// appendWrapped appends the messages of the errors that err wraps, at any depth.
func appendWrapped(messages []string, err error) []string {
	var wrapped []error
	switch err := err.(type) { //nolint:errorlint // this is the unwrapping
	case *storedError:
		return append(messages, err.wrapped...)
	case interface{ Unwrap() error }:
		wrapped = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		wrapped = err.Unwrap()
	}
	for _, inner := range wrapped {
		if inner != nil && len(messages) < maxWrapped {
			messages = appendWrapped(append(messages, storedMessage(inner)), inner)
		}
	}
	return messages
}

// errorOf is the inverse of failureNote.
func errorOf(note *threadlog.Note) error {
	err := &storedError{message: note.Error}
	_ = codec.Unmarshal(note.Value, &err.wrapped) // a node's failure has only its message
	return err
}
