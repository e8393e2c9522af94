package runs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A conclusion is how a run ended, and how it left its thread.
type conclusion struct {
	outcome events.Outcome
	thread  summary
}

// A summary is what the ledger keeps of a thread's state.
type summary struct {
	status ledger.ThreadStatus
	due    time.Time
	state  json.RawMessage
	terms  []ledger.Term // never nil, so that it replaces the stored ones
}

func summarize(s *Snapshot) summary {
	sum := summary{status: ledger.ThreadIdle, due: s.Due, state: rawjson.OrEmpty(s.State)}
	sum.terms = append([]ledger.Term{}, rawjson.Members(s.State).Terms()...)
	if slices.ContainsFunc(s.Tasks, func(task gyre.TaskState) bool { return task.Err != "" }) {
		sum.status = ledger.ThreadError
	} else if len(s.Next) > 0 {
		sum.status = ledger.ThreadInterrupted
	}
	return sum
}

// apply notes the summary on a locked thread. sequel is the request to start when it is due.
func (sum *summary) apply(t *ledger.Thread, sequel []byte, now time.Time) {
	t.Status = sum.status
	t.ValueTerms = sum.terms
	t.StateUpdated = now
	t.ClearTimer()
	if !sum.due.IsZero() && !t.Deleted && len(sequel) > 0 {
		t.Due = sum.due
		t.Sequel = sequel
	}
}

// conclude works out what the error that ended a run, or none, means.
func (a *attempt) conclude(ctx context.Context, ending error) (*conclusion, error) {
	head, err := a.head(ctx)
	if err != nil {
		return nil, err
	}
	c := &conclusion{
		outcome: events.Outcome{Status: ledger.RunSuccess, Checkpoint: head.ID},
		thread:  summarize(&head),
	}
	_, paused := errors.AsType[*gyre.Paused](ending)
	switch {
	case ending == nil:
		return c, nil
	case paused:
		c.outcome.Paused = true
		c.outcome.Questions = events.QuestionsOf(head.Questions)
		locateQuestions(c.outcome.Questions, nil, &head)
		c.thread.status = ledger.ThreadInterrupted
		return c, nil
	case errors.Is(ending, errCancelled):
		c.outcome.Status = ledger.RunInterrupted
		waits := len(head.Questions) > 0 || !head.Due.IsZero()
		if a.run.Cancel != ledger.Rollback && !waits {
			c.thread.status = ledger.ThreadIdle
		}
	default:
		a.logFailure(ending)
		c.outcome.Status = ledger.RunError
		c.outcome.Failure = events.FailureOf(ending)
		changedNothing := errors.Is(ending, gyre.ErrNoQuestion) || errors.Is(ending, gyre.ErrInput)
		if !changedNothing {
			c.thread.status = ledger.ThreadError
		}
	}
	if a.request.Timer && !c.thread.due.After(a.run.Created) {
		c.thread.due = time.Time{} // it fired, and is not to fire again
	}
	return c, nil
}

// head reads where the thread stands. State that can't be understood counts as
// none, so that a run on it can still end; a failing database does not.
func (a *attempt) head(ctx context.Context) (Snapshot, error) {
	var head Snapshot
	if graph := a.service.catalog.Graph(a.run.Graph); graph != nil {
		head, _ = graph.Thread(a.run.Thread).State(a.loan.into(ctx))
	}
	return head, a.loan.storageError()
}

// locateQuestions gives each question the namespace of the subgraph that asks it.
func locateQuestions(questions []events.Question, namespace []string, s *Snapshot) {
	for _, task := range s.Tasks {
		for i := range questions {
			if slices.ContainsFunc(task.Questions, func(q gyre.Question) bool { return q.ID == questions[i].ID }) {
				questions[i].Namespace = namespace
			}
		}
		if inner := Subgraph(task); inner != nil {
			locateQuestions(questions, append(slices.Clip(namespace), events.Segment(task.Node, task.ID)), inner)
		}
	}
}

func (a *attempt) logFailure(err error) {
	attrs := []any{"thread", a.run.Thread, "run", a.run.ID, "graph", a.run.Graph, "error", err}
	if panicked, ok := errors.AsType[*gyre.PanicError](err); ok {
		attrs = append(attrs, "stack", string(panicked.Stack))
	}
	a.service.log.Warn("a run failed", attrs...)
}
