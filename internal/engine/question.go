package engine

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Ask returns the answer to a question from the task of ctx, or else pauses the task.
func Ask[T any](ctx context.Context, question any) (T, error) {
	return ask[T](ctx, question, &threadlog.Question{})
}

// AskWithin is like [Ask], but gives the fallback once d has passed.
func AskWithin[T any](ctx context.Context, d time.Duration, question any, fallback T) (T, error) {
	data, _, err := codec.RoundTrip(fallback)
	if err != nil {
		return *new(T), Fatalf("the fallback answer cannot be saved: %w", err)
	}
	return ask[T](ctx, question, &threadlog.Question{Deadline: deadlineIn(d), Fallback: data})
}

func ask[T any](ctx context.Context, question any, q *threadlog.Question) (answer T, err error) {
	t := TaskOf(ctx)
	if t == nil || !t.env.onThread() {
		return answer, Fatalf("Interrupt: %w", ErrNoThread)
	}
	if q.Value, _, err = codec.RoundTrip(question); err != nil {
		return answer, Fatalf("the question cannot be saved: %w", err)
	}
	if q.Schema, err = answerSchema(reflect.TypeFor[T]()); err != nil {
		return answer, Fatalf("the answer cannot be saved: %w", err)
	}
	data, err := t.await(q)
	if err != nil {
		return answer, err
	}
	if err := codec.Unmarshal(data, &answer); err != nil {
		// A schema cannot say all that a type demands. Kept, the answer would fail every run.
		q.Refused = storedMessage(err)
		if err := t.pose(q, nil); err != nil {
			return *new(T), err
		}
		return *new(T), t.pause()
	}
	return answer, nil
}

// Sleep pauses the task of ctx for d. Without a thread it just waits.
func Sleep(ctx context.Context, d time.Duration) error {
	t := TaskOf(ctx)
	if t == nil || !t.env.onThread() {
		return block(ctx, d)
	}
	_, err := t.await(&threadlog.Question{Deadline: deadlineIn(d), Fallback: json.RawMessage("null")})
	return err
}

// block waits for d, or until ctx ends.
func block(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// deadlineIn returns a moment as a saver would give it back.
func deadlineIn(d time.Duration) time.Time {
	return time.Now().Add(d).UTC().Truncate(time.Microsecond)
}

func overdue(q *threadlog.Question) bool {
	return !q.Deadline.IsZero() && !time.Now().Before(q.Deadline)
}

// await returns the answer to the task's next question, or else pauses the task.
func (t *Task) await(q *threadlog.Question) (json.RawMessage, error) {
	for above := t; above != nil; above = above.above() {
		above.set(flagAsked)
	}
	q.Index = t.countQuestion()
	p, err := t.progress()
	switch {
	case err != nil:
		return nil, err
	case q.Index < len(p.Answers):
		return p.Answers[q.Index].Value, nil
	case q.Index > len(p.Answers): // an earlier question still waits
		return nil, t.pause()
	}
	if err := t.pose(q, p.Question); err != nil {
		return nil, err
	}
	if !overdue(q) {
		return nil, t.pause()
	}
	err = t.env.session.Write(t, threadlog.Note{Kind: threadlog.Answered, Path: t.address(), Value: q.Fallback})
	return q.Fallback, err
}

// countQuestion returns how many questions the task has asked before.
func (t *Task) countQuestion() int {
	extra := t.extras()
	extra.mu.Lock()
	defer extra.mu.Unlock()
	extra.questions++
	return extra.questions - 1
}

// pause makes the task pause, even if user code drops the error that this returns.
func (t *Task) pause() error {
	t.set(flagPaused)
	return errPause
}

// pose stores a question, unless it is the same as the stored one, which may be
// nil. A question that is asked again keeps its deadline.
func (t *Task) pose(q, stored *threadlog.Question) error {
	id := digest(t.origin, append(t.address(), strconv.Itoa(q.Index)))
	q.ID = hex.EncodeToString(id[:])
	q.Task = t.name()
	q.Order = nil
	for above := t; above != nil; above = above.above() {
		q.Order = append(q.Order, int(above.key))
	}
	slices.Reverse(q.Order)
	t.env.session.Reached(q.ID)

	if stored != nil && stored.ID == q.ID {
		if !stored.Deadline.IsZero() && !q.Deadline.IsZero() {
			q.Deadline = stored.Deadline
		}
		if q.Deadline.Equal(stored.Deadline) && bytes.Equal(q.Value, stored.Value) && bytes.Equal(q.Schema, stored.Schema) {
			return nil
		}
	}
	return t.env.session.Write(t, threadlog.Note{Kind: threadlog.Asked, Path: t.address(), Question: q})
}

// questionsAt lists the questions that wait at or below p. It leaves out sleeps.
func questionsAt(p *threadlog.Progress) (questions []*threadlog.Question) {
	for _, q := range p.Pending() {
		if q.Value != nil {
			questions = append(questions, q)
		}
	}
	return questions
}
