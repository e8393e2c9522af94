package gyre

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Paused is the error of a thread's run that waits: for answers or signals, at
// a breakpoint or in a sleep. It comes with the state that [Thread.State] shows.
type Paused struct {
	// Questions is empty at a breakpoint and in a sleep.
	Questions []Question
	Signals   []SignalWait
	// Next names the node of each unfinished task.
	Next []string
	// Due is when the first deadline or sleep ends, or zero.
	Due time.Time
}

func (p *Paused) Error() string {
	switch {
	case len(p.Questions) > 0:
		return fmt.Sprintf("paused for %d answer(s), the first for %q", len(p.Questions), p.Questions[0].Path)
	case len(p.Signals) > 0:
		return fmt.Sprintf("paused for the signal %q", p.Signals[0].Name)
	case !p.Due.IsZero():
		return "paused until " + p.Due.Format(time.RFC3339)
	}
	return fmt.Sprintf("paused at a breakpoint, with %q next", p.Next)
}

// A Question waits for an [Answer].
type Question struct {
	// ID is 32 hex digits, and stays the same for as long as the question does.
	ID string `json:"id"`
	// Path names who asks, as in "sub/review".
	Path string `json:"path"`
	// Value is what was passed to [Interrupt].
	Value json.RawMessage `json:"value"`
	// Schema is the JSON Schema of the answer.
	Schema json.RawMessage `json:"schema"`
	// Deadline is when the question takes its fallback answer, or zero.
	Deadline time.Time `json:"deadline,omitzero"`
	// Refused says why the question is asked again: its answer fitted the schema
	// but would not decode, or the question changed after it was answered.
	Refused string `json:"refused,omitzero"`
	// Role is that of whoever may answer, or empty. See [ForRole].
	Role string `json:"role,omitzero"`
	// Asked is when the question was first shown as it is now.
	Asked time.Time `json:"asked,omitzero"`
}

// An AnsweredQuestion is a question and the answer that it got.
type AnsweredQuestion struct {
	Question
	Answer json.RawMessage `json:"answer"`
	// By is the [Identity] of whoever answered, and Time when that was accepted.
	By   string    `json:"by,omitzero"`
	Time time.Time `json:"time,omitzero"`
}

// Check says why value would be refused as the question's answer, or returns nil.
func (q Question) Check(value any) error {
	if _, err := engine.EncodeAnswer(value, q.Schema); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	return nil
}

func showQuestion(q *threadlog.Question) Question {
	return Question{
		ID:       q.ID,
		Path:     q.Task,
		Value:    bytes.Clone(q.Value),
		Schema:   bytes.Clone(q.Schema),
		Deadline: q.Deadline,
		Refused:  q.Refused,
		Role:     q.Role,
		Asked:    q.Asked,
	}
}

func showQuestions(stored []*threadlog.Question) (questions []Question) {
	for _, q := range stored {
		questions = append(questions, showQuestion(q))
	}
	return questions
}

func showAnswers(stored []threadlog.Answer) (answered []AnsweredQuestion) {
	for _, a := range stored {
		shown := AnsweredQuestion{Question: showQuestion(a.Question), Answer: bytes.Clone(a.Value), By: a.By}
		if a.Micros != 0 {
			shown.Time = time.UnixMicro(a.Micros)
		}
		answered = append(answered, shown)
	}
	return answered
}

func showSignalWaits(stored []*threadlog.Question) (waits []SignalWait) {
	for _, q := range stored {
		waits = append(waits, SignalWait{Name: q.Signal, Path: q.Task, Deadline: q.Deadline, Refused: q.Refused})
	}
	return waits
}

type askedRoleKey struct{}

// ForRole returns a context whose questions are for the holders of a role. A
// server lets nobody else answer or drop them.
func ForRole(ctx context.Context, role string) context.Context {
	return context.WithValue(ctx, askedRoleKey{}, role)
}

func askedRole(ctx context.Context) string {
	role, _ := ctx.Value(askedRoleKey{}).(string)
	return role
}

// Answer continues a thread with the answer to the question with this id. The
// value, which may be a [json.RawMessage], must fit the question's schema.
// Questions may be answered together or one call at a time, and each only once.
//
// If another call is running the thread, the answers go to that run at once, as
// with [Thread.Answer], and this call returns when that run has ended. If that run
// never takes them, as when its process is dead, this call continues the thread.
func Answer(id string, value any) RunOption {
	return runOption(func(c *runConfig) { c.Answers = append(c.Answers, engine.Answer{ID: id, Value: value}) })
}

// IsPause reports whether err is the one that [Interrupt] or [Sleep] returned
// in order to pause. Code that wraps a node or tool passes it on.
func IsPause(err error) bool { return engine.IsPause(err) }

// Interrupt asks a question of whoever runs the thread, from a node, task or
// tool. At first it returns an error, which the caller returns in turn; the
// run pauses even if it does not. Once the thread is continued with an
// [Answer], the caller runs again from its beginning, and this time gets the
// answer. Put side effects that come before it in a [Task].
//
// An answer belongs to the question as it was shown. If the caller then asks with
// another value or type, it asks anew, so compute what may differ in a [Task] too.
func Interrupt[T any](ctx context.Context, question any) (T, error) {
	return engine.Ask[T](ctx, question, askedRole(ctx), nil)
}

// InterruptWithin is like [Interrupt], but d after the question was first asked
// it takes no more answers, and continuing the thread gives the fallback.
func InterruptWithin[T any](ctx context.Context, d time.Duration, question any, fallback T) (T, error) {
	return engine.Ask(ctx, question, askedRole(ctx), &engine.Deadline[T]{After: d, Fallback: fallback})
}

// Sleep waits for d. On a thread it pauses the run, so the wait holds no
// goroutine and survives a restart; continuing the thread after [Paused.Due]
// runs the caller again from its beginning, and Sleep then returns nil.
func Sleep(ctx context.Context, d time.Duration) error { return engine.Sleep(ctx, d) }
