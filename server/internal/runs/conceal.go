package runs

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// An error's text may quote anything that a node had in hand. So only a caller who
// may edit reads it. Others get an id, which the process logs with the text when it
// first shows it. What is stored stays whole.

// maxLoggedErrors bounds the memory of which ids were logged.
const maxLoggedErrors = 10_000

// errorIDs names errors. Its zero value is ready, and it is safe for concurrent use.
type errorIDs struct {
	mu     sync.Mutex
	logged map[uint64]bool
}

// errorSeed keeps anyone from finding a text by trying which has its id.
var errorSeed = maphash.MakeSeed()

// name returns the id of an error on a thread, and whether it is yet to be logged.
func (e *errorIDs) name(thread, text string) (id string, isNew bool) {
	hash := maphash.Comparable(errorSeed, [2]string{thread, text})
	e.mu.Lock()
	defer e.mu.Unlock()
	isNew = !e.logged[hash]
	if e.logged == nil || len(e.logged) >= maxLoggedErrors {
		e.logged = map[uint64]bool{}
	}
	e.logged[hash] = true
	return fmt.Sprintf("%016x", hash), isNew
}

// A concealer shows one caller the errors of one thread. It copies what it changes.
type concealer struct {
	client *Client
	thread string
}

func (c *Client) concealer(thread string) concealer { return concealer{client: c, thread: thread} }

func (c concealer) showsAll() bool { return c.client.caller.MayEdit() }

func (c concealer) text(text string) string {
	if text == "" || c.showsAll() {
		return text
	}
	s := c.client.service
	id, isNew := s.errorIDs.name(c.thread, text)
	if isNew {
		s.log.Warn("a user was shown an error's id", "error_id", id, "thread", c.thread, "error", text)
	}
	return "something went wrong (error id " + id + ")"
}

func (c concealer) outcome(o events.Outcome) events.Outcome {
	if o.Failure == nil || o.Failure.Kind == events.Withdrawn || c.showsAll() {
		return o
	}
	shown := events.Failure{Kind: o.Failure.Kind, Message: o.Failure.ForUser, ForUser: o.Failure.ForUser}
	if shown.Message == "" {
		shown.Message = c.text(o.Failure.Message)
		shown.ForUser = shown.Message // so that concealing it again changes nothing
	}
	o.Failure = &shown
	return o
}

// showRun conceals the error of a run that was just read.
func (c *Client) showRun(run *Run) *Run {
	run.Outcome = c.concealer(run.Thread).outcome(run.Outcome)
	return run
}

func (c concealer) snapshot(s Snapshot) Snapshot {
	if c.showsAll() {
		return s
	}
	s.Tasks = slices.Clone(s.Tasks)
	for i := range s.Tasks {
		task := &s.Tasks[i]
		task.Err = c.text(task.Err)
		if inner := Subgraph(*task); inner != nil {
			task.Subgraph = new(c.snapshot(*inner))
		}
	}
	return s
}

// visitor returns a function that passes visit each entry as the caller may see it.
func (c concealer) visitor(visit func(*events.Entry) error) func(*events.Entry) error {
	if c.showsAll() {
		return visit
	}
	return func(e *events.Entry) error { return visit(c.entry(e)) }
}

func (c concealer) entry(original *events.Entry) *events.Entry {
	if original.Outcome == nil && original.Result == nil && original.Call == nil && original.Position == nil {
		return original
	}
	e := *original
	if e.Outcome != nil {
		e.Outcome = new(c.outcome(*e.Outcome))
	}
	if e.Result != nil && e.Result.Error != nil {
		e.Result = new(*e.Result)
		e.Result.Error = new(c.text(*e.Result.Error))
	}
	if e.Call != nil {
		e.Call = new(*e.Call)
		e.Call.Error = c.text(e.Call.Error)
	}
	if e.Position != nil {
		e.Position = new(*e.Position)
		e.Position.Tasks = slices.Clone(e.Position.Tasks)
		for i := range e.Position.Tasks {
			task := &e.Position.Tasks[i]
			task.Error = c.text(task.Error)
		}
	}
	return &e
}

// ShowError returns the text of an error on a thread as the caller may see it.
func (c *Client) ShowError(thread, text string) string { return c.concealer(thread).text(text) }

// Conceal hides why a graph does not fit a thread, which may quote its state. Other errors stay as they are.
func (c *Client) Conceal(err error) error {
	if c.caller.MayEdit() || !fault.Is(err) || !errors.Is(err, gyre.ErrIncompatible) {
		return err
	}
	message := "the thread waits for a process whose graph fits it: " + c.ShowError("", err.Error())
	return &fault.Error{Kind: fault.KindOf(err), Message: message, Cause: gyre.ErrIncompatible}
}
