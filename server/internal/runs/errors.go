package runs

import (
	"errors"
	"fmt"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// These are the causes of the faults that a front end may want to tell apart.
var (
	// ErrNoQuestion means that nobody waits for an answer.
	ErrNoQuestion = errors.New("no such question")
	// ErrNoGraph means that no graph has run on the thread, and none was named for it.
	ErrNoGraph = errors.New("the thread has no graph yet")
	// ErrRejected means that a request's [Strategy] was to give way to the thread's other runs.
	ErrRejected = errors.New("the thread is busy with another run")
	// ErrTaken means that the id for a new thread, assistant or run is in use.
	ErrTaken = errors.New("is taken")
)

func noGraph() error {
	return &fault.Error{Kind: fault.KindMalformed, Message: ErrNoGraph.Error(), Cause: ErrNoGraph}
}

func noQuestion(format string, args ...any) error {
	return &fault.Error{Kind: fault.KindConflict, Field: "Answers", Message: fmt.Sprintf(format, args...), Cause: ErrNoQuestion}
}

func notPending(question string) error {
	return noQuestion("interrupt %.80s is not pending: it is unknown, answered or past its deadline", question)
}

func taken(field, id string) error {
	return &fault.Error{Kind: fault.KindConflict, Field: field, Message: fmt.Sprintf("%q %v", id, ErrTaken), Cause: ErrTaken}
}

func rejected() error {
	return &fault.Error{Kind: fault.KindConflict, Message: ErrRejected.Error(), Cause: ErrRejected}
}

func busy() error { return fault.Conflict("the thread is busy with a run") }

// blame turns those of the engine's errors that a request caused into faults.
func blame(err error, checkpointID string) error {
	switch {
	case errors.Is(err, gyre.ErrNotFound):
		return fault.NotFound("checkpoint", checkpointID)
	case errors.Is(err, gyre.ErrIncompatible): // another process may have the release that fits
		return &fault.Error{Kind: fault.KindUnavailable, Message: err.Error(), Cause: gyre.ErrIncompatible}
	case errors.Is(err, gyre.ErrBusy):
		return busy()
	case errors.Is(err, gyre.ErrAmbiguous), errors.Is(err, gyre.ErrUnknownNode):
		return fault.Invalid("Node", "%v", err)
	case errors.Is(err, gyre.ErrInput), errors.Is(err, gyre.ErrReducer), errors.Is(err, gyre.ErrConflict), errors.Is(err, gyre.ErrRoute):
		return fault.Invalid("Values", "%v", err)
	}
	if failed, ok := errors.AsType[*gyre.NodeError](err); ok { // a router failed on the new state
		return fault.Invalid("Values", "%v", failed)
	}
	return err
}

// A BatchError says which of several orders was refused.
type BatchError struct {
	Index int
	Err   error
}

func (e *BatchError) Error() string { return fmt.Sprintf("run %d: %v", e.Index, e.Err) }
func (e *BatchError) Unwrap() error { return e.Err }
