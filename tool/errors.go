package tool

import (
	"errors"

	"github.com/gyregraph/gyre"
)

// ErrArguments means that a tool did not run, since its arguments were not JSON
// or did not fit its schema.
var ErrArguments = errors.New("invalid arguments")

// Fatal marks an error that stops the run instead of going to the model, such
// as one that the model must not read. Continuing the thread repeats the call.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// StopsRun reports whether a tool's error is for the graph and not the model:
// it is [Fatal], a pause, a drain, a panic, or a question asked without a thread.
func StopsRun(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	_, panicked := errors.AsType[*gyre.PanicError](err)
	return fatal || panicked || gyre.IsPause(err) || errors.Is(err, gyre.ErrDrained) || errors.Is(err, gyre.ErrNoThread)
}
