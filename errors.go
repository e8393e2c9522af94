package gyre

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/state"
)

// Errors that a run or a thread may wrap. Test for them with [errors.Is].
var (
	// ErrStepLimit means that a run used up its [StepLimit]. A thread can be continued.
	ErrStepLimit = errors.New("the step limit (recursion limit) was reached")
	// ErrConflict means that one step set or overwrote a field twice.
	ErrConflict = state.ErrConflict
	// ErrReducer means that a reducer refused a write.
	ErrReducer = state.ErrReducer
	// ErrRoute means that a node or router chose a destination that it does not have.
	ErrRoute = errors.New("bad route")
	// ErrInput means that the input, an answer or an option is wrong. Nothing was changed.
	ErrInput = errors.New("bad input")
	// ErrUnknownNode means that an option, an edit or a stored thread names a node that the graph lacks.
	ErrUnknownNode = errors.New("unknown node")
	// ErrNoThread means that something needs a thread, or that the graph has no saver to keep one.
	ErrNoThread = errors.New("this needs a thread: compile the graph with gyre.WithSaver and run it through Graph.Thread")
	// ErrNotFound means that a thread or checkpoint does not exist.
	ErrNotFound = checkpoint.ErrNotFound
	// ErrBusy means that another run holds the thread. See [WaitIfBusy].
	ErrBusy = checkpoint.ErrBusy
	// ErrNoQuestion means that an answer's question is unknown, answered or past its deadline.
	ErrNoQuestion = errors.New("no such question is waiting")
	// ErrAmbiguous means that an edit could stand for several nodes. See [Thread.EditAs].
	ErrAmbiguous = errors.New("several nodes wrote last, so the edit must name one")
	// ErrDrained means that a run stopped between two steps. See [DrainOn].
	ErrDrained = errors.New("the run was drained")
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

// catch, deferred, turns a panic into an error.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
	if *err != nil {
		probe(err)
	}
}

func guarded(fn func() error) (err error) {
	defer catch(&err)
	return fn()
}

// probe replaces an error whose own methods panic, as those of a nil pointer do.
func probe(err *error) {
	defer func() {
		if value := recover(); value != nil {
			*err = &PanicError{Value: fmt.Sprintf("the error %T: %v", *err, value), Stack: debug.Stack()}
		}
	}()
	_, _ = errors.Is(*err, errGoexit), (*err).Error()
}

var errGoexit = errors.New("its goroutine exited (runtime.Goexit)")

// storedMessage returns as much of an error as a thread keeps.
func storedMessage(err error) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.8000s", err.Error()), "\uFFFD")
}

// A mistake is a fault in the program, which no retry or error handler may hide.
type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

func mistakef(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// recoverable reports whether a retry or an error handler may deal with err.
func recoverable(err error) bool {
	_, mistaken := errors.AsType[mistake](err)
	return !mistaken && !IsPause(err) && !errors.Is(err, ErrDrained)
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
	NoEntry       FaultKind = "no_entry"
	Unreachable   FaultKind = "unreachable"
	UnknownNode   FaultKind = "unknown_node"
	DuplicateNode FaultKind = "duplicate_node"
	ReservedName  FaultKind = "reserved_name"
	BadEdge       FaultKind = "bad_edge"
	BadState      FaultKind = "bad_state"
	BadOption     FaultKind = "bad_option"
)

func (e *CompileError) Error() string {
	var b strings.Builder
	b.WriteString("the graph does not compile:")
	for _, fault := range e.Faults {
		b.WriteString("\n  - " + fault.Message)
	}
	return b.String()
}
