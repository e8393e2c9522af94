package gyre

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Errors that a run or a thread may wrap. Test for them with [errors.Is].
var (
	// ErrStepLimit means that a run used up its [StepLimit]. A thread can be continued.
	ErrStepLimit = engine.ErrStepLimit
	// ErrConflict means that one step set or overwrote a field twice.
	ErrConflict = state.ErrConflict
	// ErrReducer means that a reducer refused a write.
	ErrReducer = state.ErrReducer
	// ErrRoute means that a node or router chose a destination that it does not have.
	ErrRoute = engine.ErrRoute
	// ErrInput means that the input, an answer or an option is wrong. Nothing was changed.
	ErrInput = engine.ErrInput
	// ErrUnknownNode means that an option, an edit or a stored thread names a node that the graph lacks.
	ErrUnknownNode = engine.ErrUnknownNode
	// ErrNoThread means that something needs a thread, or that the graph has no saver to keep one.
	ErrNoThread = engine.ErrNoThread
	// ErrNotFound means that a thread or checkpoint does not exist.
	ErrNotFound = checkpoint.ErrNotFound
	// ErrBusy means that another run holds the thread. See [WaitIfBusy].
	ErrBusy = checkpoint.ErrBusy
	// ErrNoQuestion means that an answer's question is unknown, answered or past its deadline.
	ErrNoQuestion = engine.ErrNoQuestion
	// ErrAmbiguous means that an edit could stand for several nodes. See [Thread.EditAs].
	ErrAmbiguous = engine.ErrAmbiguous
	// ErrIncompatible means that a stored thread does not fit this release of its
	// graph. Nothing was changed or used up, so another release can still take it.
	ErrIncompatible = engine.ErrIncompatible
	// ErrNoInbox means that the saver does not implement [checkpoint.Inbox].
	ErrNoInbox = threadlog.ErrNoInbox
	// ErrInboxFull means that a thread's inbox is at one of its limits. Nothing was stored.
	ErrInboxFull = checkpoint.ErrInboxFull
	// ErrDrained means that a run stopped between two steps. See [DrainOn].
	ErrDrained = engine.ErrDrained
)

// A NodeError says where a run failed.
type NodeError struct {
	// Path names the node, after the subgraphs that it is in: "research/search".
	Path string
	Step int
	Err  error
}

func (e *NodeError) Error() string {
	return fmt.Sprintf("node %q, step %d: %v", e.Path, e.Step, e.Err)
}

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }

// A PanicError is a panic in a node, task, router or reducer.
type PanicError struct {
	Value any
	// Stack is left out of the message, which may be stored or served.
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// A CompileError lists every fault of a graph.
type CompileError struct {
	Faults []Fault
}

// A Fault is one mistake in a graph.
type Fault struct {
	Kind    FaultKind
	Message string
}

// A FaultKind classifies a [Fault].
type FaultKind string

// The kinds of fault.
const (
	NoEntry       FaultKind = engine.NoEntry
	Unreachable   FaultKind = engine.Unreachable
	UnknownNode   FaultKind = engine.UnknownNode
	DuplicateNode FaultKind = engine.DuplicateNode
	ReservedName  FaultKind = engine.ReservedName
	BadEdge       FaultKind = engine.BadEdge
	BadState      FaultKind = engine.BadState
	BadOption     FaultKind = engine.BadOption
)

func (e *CompileError) Error() string {
	var b strings.Builder
	b.WriteString("the graph does not compile:")
	for _, fault := range e.Faults {
		b.WriteString("\n  - " + fault.Message)
	}
	return b.String()
}

// errorTypes makes this package's errors for the engine.
type errorTypes struct{}

func (errorTypes) Panic(value any, stack []byte) error {
	return &PanicError{Value: value, Stack: stack}
}

func (errorTypes) Locate(path string, step int, err error) error {
	inner, ok := err.(*NodeError) //nolint:errorlint // a node that wraps the error has made it its own
	if ok && strings.HasPrefix(inner.Path, path+"/") {
		return err
	}
	return &NodeError{Path: path, Step: step, Err: err}
}

func (errorTypes) Paused(at *engine.Snapshot) error {
	return &Paused{Questions: showQuestions(at.Questions), Signals: showSignalWaits(at.Signals), Next: at.Next, Due: at.Due}
}

func (errorTypes) IsPaused(err error) bool { return isPaused(err) }

func isPaused(err error) bool {
	_, paused := errors.AsType[*Paused](err)
	return paused
}
