package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/gyregraph/gyre/internal/journal"
)

// The errors that package gyre exports and documents under the same names.
var (
	ErrStepLimit    = errors.New("the step limit (recursion limit) was reached")
	ErrRoute        = errors.New("bad route")
	ErrInput        = errors.New("bad input")
	ErrUnknownNode  = errors.New("unknown node")
	ErrNoThread     = errors.New("this needs a thread: compile the graph with gyre.WithSaver and run it through Graph.Thread")
	ErrNoQuestion   = errors.New("no such question is waiting")
	ErrAmbiguous    = errors.New("several nodes wrote last, so the edit must name one")
	ErrIncompatible = errors.New("the thread does not fit this release of its graph")
	ErrDrained      = errors.New("the run was drained")
)

// ErrGoexit is the error of work that never returned. It is set before the work
// starts, and stands unless something replaces it.
var ErrGoexit = errors.New("its goroutine exited (runtime.Goexit)")

// ErrEntrypointInput means that an entrypoint's thread was given an ordinary update.
var ErrEntrypointInput = errors.New("an entrypoint has no state to update: give its thread what Entrypoint.Input returns")

// errPause is what a task that waits returns, and every task above it.
var errPause = errors.New("paused")

// IsPause reports whether err says that a task waits.
func IsPause(err error) bool { return errors.Is(err, errPause) }

// ErrorTypes makes the errors whose types package gyre declares.
type ErrorTypes interface {
	// Panic returns the error for a recovered panic.
	Panic(value any, stack []byte) error
	// Locate says in which node err happened, unless a node below it already did.
	Locate(path string, step int, err error) error
	// Paused returns the error of a thread's run that waits, and IsPaused knows it again.
	Paused(at *Snapshot) error
	IsPaused(err error) bool
}

// A fatalError is a fault in the program, which no retry or error handler may hide.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatalf returns an error that no retry or error handler gets to see.
func Fatalf(format string, args ...any) error { return fatalError{fmt.Errorf(format, args...)} }

// recoverable reports whether a retry or an error handler may deal with err.
func recoverable(err error) bool {
	_, fatal := errors.AsType[fatalError](err)
	_, unstored := errors.AsType[journal.StorageError](err)
	return !fatal && !unstored && !IsPause(err) && !errors.Is(err, ErrDrained)
}

// Catch turns a panic into an error when deferred. Every call into user code
// has one above it, and that includes reducers and JSON methods.
func (p *Program) Catch(err *error) { p.caught(recover(), err) }

// caught is Catch for a deferred function that has called recover itself.
func (p *Program) caught(panicked any, err *error) {
	if panicked != nil {
		*err = p.errors.Panic(panicked, debug.Stack())
	}
	if *err != nil {
		p.probe(err)
	}
}

// probe replaces an error whose own methods panic, as those of a nil pointer do.
func (p *Program) probe(err *error) {
	defer func() {
		if value := recover(); value != nil {
			*err = p.errors.Panic(fmt.Sprintf("the error %T: %v", *err, value), debug.Stack())
		}
	}()
	_ = errors.Is(*err, ErrGoexit)
	_ = (*err).Error()
}

// storedMessage returns as much of an error as a thread keeps.
func storedMessage(err error) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.8000s", err.Error()), "\uFFFD")
}
