package runs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// A conclusion is how a run ended, and how it left its thread.
type conclusion struct {
	wire.Outcome
	standing
}

// A standing is what the ledger keeps of a thread's state.
type standing struct {
	status ledger.ThreadStatus
	due    time.Time
	state  json.RawMessage
	terms  []ledger.Term
}

func stand(status ledger.ThreadStatus, due time.Time, state json.RawMessage) standing {
	var values wire.Object
	_ = codec.Unmarshal(state, &values) // an entrypoint's result may be no object, and then matches no search
	return standing{status, due, state, append([]ledger.Term{}, values.Terms()...)}
}

// standingOf sums up a snapshot.
func standingOf(s *wire.Snapshot) standing {
	status := ledger.ThreadIdle
	if slices.ContainsFunc(s.Tasks, func(task gyre.TaskState) bool { return task.Err != "" }) {
		status = ledger.ThreadError
	} else if len(s.Next) > 0 {
		status = ledger.ThreadInterrupted
	}
	return stand(status, s.Due, wire.Values(s))
}

func (st *standing) apply(t *ledger.Thread, sequel []byte, now time.Time) {
	t.Status, t.ValueTerms, t.StateUpdated = st.status, st.terms, now
	if t.Due, t.Sequel = st.due, sequel; t.Due.IsZero() || t.Deleted || len(sequel) == 0 {
		t.Due, t.Sequel = time.Time{}, nil
	}
}

// conclude works out what the error from a run, or none, means.
func (a *attempt) conclude(ctx context.Context, cause error) (*conclusion, error) {
	c := &conclusion{Outcome: wire.Outcome{Status: ledger.RunSuccess, Checkpoint: a.checkpoint}}
	if cause == nil && a.checkpoint != "" {
		c.standing = stand(ledger.ThreadIdle, time.Time{}, a.state)
		return c, nil
	}
	head, err := a.head(ctx)
	if err != nil {
		return nil, err
	}
	c.Checkpoint, c.standing = head.ID, standingOf(&head)

	_, c.Paused = errors.AsType[*gyre.Paused](cause)
	switch {
	case cause == nil:
		return c, nil
	case c.Paused:
		c.status, c.Interrupts = ledger.ThreadInterrupted, locate(nil, &head, wire.Interrupts(head.Questions))
		return c, nil
	case errors.Is(cause, errCancelled):
		c.Status = ledger.RunInterrupted
		if a.run.Cancel != ledger.Rollback && len(head.Questions) == 0 && head.Due.IsZero() {
			c.status = ledger.ThreadIdle
		}
	default:
		c.Status, c.Failure = ledger.RunError, failure(cause)
		a.report(cause)
		if !errors.Is(cause, gyre.ErrNoQuestion) && !errors.Is(cause, gyre.ErrInput) { // those change nothing
			c.status = ledger.ThreadError
		}
	}
	if a.request.Timer && !c.due.After(a.run.Created) {
		c.due = time.Time{} // it fired, and is not to fire again
	}
	return c, nil
}

// head reads where the thread stands. State that can't be understood counts as
// none, so that a run on it can still end; a failing database does not.
func (a *attempt) head(ctx context.Context) (head wire.Snapshot, err error) {
	if graph := a.Catalog.Graph(a.run.Graph); graph != nil {
		head, _ = graph.Thread(a.run.Thread).State(a.loan.into(ctx))
	}
	if broken := a.loan.broken.Load(); broken != nil {
		err = *broken
	}
	return head, err
}

// locate gives each interrupt the namespace of the subgraph that raised it.
func locate(namespace []string, s *wire.Snapshot, interrupts []wire.Interrupt) []wire.Interrupt {
	for _, task := range s.Tasks {
		for i := range interrupts {
			if slices.ContainsFunc(task.Questions, func(q gyre.Question) bool { return q.ID == interrupts[i].ID }) {
				interrupts[i].Namespace = namespace
			}
		}
		if inner := wire.Subgraph(task); inner != nil {
			locate(append(slices.Clip(namespace), wire.Segment(task.Node, task.ID)), inner, interrupts)
		}
	}
	return interrupts
}

// failure gives an error the name that it has in LangGraph.
func failure(err error) *wire.Failure {
	f := &wire.Failure{Error: "Error", Message: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	switch {
	case errors.Is(err, gyre.ErrStepLimit):
		f.Error = "GraphRecursionError"
	case errors.Is(err, gyre.ErrNoQuestion):
		f.Error = "UnknownInterruptError"
	case errors.Is(err, gyre.ErrConflict), errors.Is(err, gyre.ErrReducer):
		f.Error = "InvalidUpdateError"
	}
	return f
}

func (a *attempt) report(err error) {
	attrs := []any{"thread", a.run.Thread, "run", a.run.ID, "graph", a.run.Graph, "error", err}
	if panicked, ok := errors.AsType[*gyre.PanicError](err); ok {
		attrs = append(attrs, "stack", string(panicked.Stack))
	}
	a.Log.Warn("a run failed", attrs...)
}
