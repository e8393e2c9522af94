package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// A conclusion is how an attempt ended, and how it left its thread.
type conclusion struct {
	// The outcome's Status is pending if the run needs another attempt.
	outcome events.Outcome
	holds   bool     // and that must wait until the thread's questions are answered
	thread  *summary // nil for a run that was only cut off
	turn    *Request // if set, the thread's turn is this one's again
}

// A summary is what the ledger keeps of a thread's state.
type summary struct {
	status ledger.ThreadStatus
	waits
	decisions *decisions // nil leaves the stored ones
	state     *State
	terms     []ledger.Term // nil leaves the stored ones
}

func summarize(s *Snapshot, w waits) *summary {
	sum := &summary{status: ledger.ThreadIdle, waits: w, decisions: decisionsAt(s), state: s.State, terms: termsIfSmall(s.State)}
	if failureIn(s) != "" {
		sum.status = ledger.ThreadError
	} else if len(s.Next) > 0 {
		sum.status = ledger.ThreadInterrupted
	}
	return sum
}

// failureIn returns the error of the first task that failed, or "".
func failureIn(s *Snapshot) string {
	for _, task := range s.Tasks {
		if task.Err != "" {
			return task.Err
		}
	}
	return ""
}

// apply notes the summary on a locked thread.
func (sum *summary) apply(t *ledger.Thread, now time.Time) {
	t.Status = sum.status
	t.Asked = sum.asked
	sum.decisions.apply(t)
	t.ValueTerms = sum.terms
	t.StateUpdated = now
	setDue(t, sum.due, now)
}

// conclude works out what the error that ended an attempt, or none, means.
func (a *attempt) conclude(ctx context.Context, ending error) (*conclusion, error) {
	again := events.Outcome{Status: ledger.RunPending}
	switch {
	case errors.Is(ending, gyre.ErrDrained):
		return &conclusion{outcome: again}, nil
	case isRefusal(ending, gyre.ErrIncompatible):
		a.incompatible = ending
		again.Failure = events.FailureOf(ending)
		return &conclusion{outcome: again}, nil
	}

	head, sum, err := a.head(ctx, ending)
	if err != nil {
		return nil, err
	}
	overtaken := isRefusal(ending, errOtherWorkFirst) || isRefusal(ending, gyre.ErrBusy) && !sum.asked.IsZero()
	if overtaken { // by an answer, which is owed its effect
		return &conclusion{outcome: again, holds: true, thread: sum, turn: a.previousTurn()}, nil
	}
	c := &conclusion{outcome: events.Outcome{Status: ledger.RunSuccess, Checkpoint: head.ID}, thread: sum}
	if ending == nil && a.request.onlyWakes() {
		ending = endingAt(&head)
	}
	a.judge(c, &head, ending)
	a.noteDecisions(sum.decisions, &head)
	if a.request.Timer && !a.loan.wrote.Load() && isPast(sum.due, ledger.Now()) {
		sum.due = time.Time{} // it would come to nothing again
	}
	if a.run.Cancel == ledger.Rollback {
		c.turn, err = a.service.requestAt(ctx, &a.thread, head.ID)
	} else if !a.loan.wrote.Load() {
		c.turn = a.previousTurn()
	}
	return c, err
}

// previousTurn returns the sequel that the thread had when the attempt began.
func (a *attempt) previousTurn() *Request {
	request, _ := decodeRequest(a.previous) // one that is missing or damaged has no settings
	return &request
}

// judge fills in the outcome and the status of a run that has ended.
func (a *attempt) judge(c *conclusion, head *Snapshot, ending error) {
	_, paused := errors.AsType[*gyre.Paused](ending)
	switch {
	case ending == nil:
	case paused:
		c.outcome.Paused = true
		c.outcome.Questions = events.QuestionsOf(head.Questions)
		locateQuestions(c.outcome.Questions, nil, head)
		if !a.request.onlyWakes() || failureIn(head) == "" {
			c.thread.status = ledger.ThreadInterrupted
		}
	case errors.Is(ending, errCancelled):
		c.outcome.Status = ledger.RunInterrupted
		waits := len(head.Questions)+len(head.Signals) > 0 || !head.Due.IsZero()
		if a.run.Cancel != ledger.Rollback && !waits {
			c.thread.status = ledger.ThreadIdle
		}
	default:
		a.logFailure(ending)
		c.outcome.Status = ledger.RunError
		c.outcome.Failure = events.FailureOf(ending)
		if !changedNothing(ending) {
			c.thread.status = ledger.ThreadError
		}
	}
}

// endingAt returns how the run ended that left a thread as it is, for one that found nothing to do.
func endingAt(head *Snapshot) error {
	if failure := failureIn(head); failure != "" {
		return errors.New(failure)
	}
	if len(head.Next) > 0 {
		return &gyre.Paused{}
	}
	return nil
}

// isRefusal reports whether the engine turned a run away for a reason. A node may
// return the same error of some other thread.
func isRefusal(ending, reason error) bool {
	_, inNode := errors.AsType[*gyre.NodeError](ending)
	return !inNode && errors.Is(ending, reason)
}

func changedNothing(ending error) bool {
	return isRefusal(ending, gyre.ErrNoQuestion) || isRefusal(ending, gyre.ErrInput)
}

// head reads where the thread stands. State that this process can't understand
// counts as unchanged, so that a run on it can still end; a failing database does not.
func (a *attempt) head(ctx context.Context, ending error) (Snapshot, *summary, error) {
	// A run that finished has just shown its last checkpoint.
	if last := a.recording.last; ending == nil && last != nil && len(last.Next) == 0 && !a.loan.hadItems.Load() {
		return *last, summarize(last, waits{}), nil
	}
	head, err := a.service.snapshot(a.loan.into(ctx), &a.thread, "")
	switch {
	case err == nil && len(head.Next) == 0 && !a.loan.hadItems.Load():
		return head, summarize(&head, waits{}), nil
	case err == nil:
		w, err := a.service.waitsOf(ctx, a.run.Thread, &head)
		return head, summarize(&head, w), err
	}
	unchanged := &summary{status: a.thread.Status, waits: waits{asked: a.thread.Asked}}
	if !errors.Is(err, checkpoint.ErrDamaged) {
		unchanged.due = a.loan.Thread().Due
	}
	return Snapshot{}, unchanged, a.loan.storageError()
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
