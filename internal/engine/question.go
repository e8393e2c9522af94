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
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Deadline says how long a task waits, and what it gets if nothing comes.
type Deadline[T any] struct {
	After    time.Duration
	Fallback T
}

// Ask returns the answer to a question from the task of ctx, or else pauses the
// task. The role and the deadline may be zero.
func Ask[T any](ctx context.Context, question any, role string, deadline *Deadline[T]) (answer T, err error) {
	t := TaskOf(ctx)
	if t == nil || !t.env.onThread() {
		return answer, Fatalf("Interrupt: %w", ErrNoThread)
	}
	q := &threadlog.Question{Role: role}
	if q.Value, err = t.encodeQuestion(question); err != nil {
		return answer, Fatalf("the question cannot be saved: %w", err)
	}
	return awaitValue(t, q, deadline)
}

// encodeQuestion leaves out the values of private fields, since callers are shown the question.
// One that format 1 stored with them stays as it was shown, so that its answer counts.
func (t *Task) encodeQuestion(question any) (json.RawMessage, error) {
	whole, _, err := codec.RoundTrip(question)
	if err != nil {
		return nil, err
	}
	if p, err := t.progress(); err == nil && p.AskedInFormat1(whole) {
		return whole, nil
	}
	return state.MarshalPublic(question)
}

// Receive returns the value of the next signal with a name, or else pauses the
// task of ctx. The deadline may be nil.
func Receive[T any](ctx context.Context, name string, deadline *Deadline[T]) (value T, err error) {
	t := TaskOf(ctx)
	switch {
	case t == nil || !t.env.onThread():
		return value, Fatalf("Receive: %w", ErrNoThread)
	case !t.env.session.HasInbox():
		return value, Fatalf("Receive: %w", threadlog.ErrNoInbox)
	}
	if err := checkSignalName(name); err != nil {
		return value, Fatalf("Receive: %w", err)
	}
	return awaitValue(t, &threadlog.Question{Signal: name}, deadline)
}

// awaitValue completes a question that wants a T, and awaits it.
func awaitValue[T any](t *Task, q *threadlog.Question, deadline *Deadline[T]) (value T, err error) {
	if q.Schema, err = answerSchema(reflect.TypeFor[T]()); err != nil {
		return value, Fatalf("the answer cannot be saved: %w", err)
	}
	if deadline != nil {
		q.Deadline = deadlineIn(deadline.After)
		if q.Fallback, _, err = codec.RoundTrip(deadline.Fallback); err != nil {
			return value, Fatalf("the fallback answer cannot be saved: %w", err)
		}
	}
	err = t.await(q, func(data json.RawMessage) error {
		value = *new(T)
		return codec.Unmarshal(data, &value)
	})
	if err != nil {
		return *new(T), err
	}
	return value, nil
}

// Sleep pauses the task of ctx for d. Without a thread it just waits.
func Sleep(ctx context.Context, d time.Duration) error {
	t := TaskOf(ctx)
	if t == nil || !t.env.onThread() {
		return block(ctx, d)
	}
	q := &threadlog.Question{Deadline: deadlineIn(d), Fallback: json.RawMessage("null")}
	return t.await(q, func(json.RawMessage) error { return nil })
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

// await has decode read the answer to the task's next question, or else pauses the task.
func (t *Task) await(q *threadlog.Question, decode func(json.RawMessage) error) error {
	t.Uncacheable()
	if err := t.goPastFailures(); err != nil {
		return err
	}
	q.Index = t.countQuestion()
	for {
		p, err := t.progress()
		switch {
		case err != nil:
			return err
		case q.Index > len(p.Answers): // an earlier question still waits
			return t.pause()
		case q.Index < len(p.Answers):
			answer := p.Answers[q.Index]
			t.env.session.Read(answer)
			refusal := accept(answer, q, decode)
			if refusal == "" {
				return t.confirm(answer, *q)
			}
			err = t.askAgain(&p, *q, answer, refusal)
		case p.Question != nil && sameQuestion(p.Question, q) && p.Question.Deadline.IsZero() == q.Deadline.IsZero():
			t.env.session.Reached(t.address(), p.Question)
			return t.pause() // whatever comes for it wakes the task
		default:
			err = t.askAnew(&p, *q)
		}
		if err != nil {
			return err
		}
		switch waits, err := t.stillWaits(); {
		case err != nil:
			return err
		case waits:
			return t.pause()
		}
	}
}

// stillWaits reports whether the question that the task has just asked is
// unanswered. Its signal may have come before it, and its deadline may be over.
func (t *Task) stillWaits() (bool, error) {
	p, err := t.progress()
	if q := p.Question; q != nil && (isSignalWait(q) || q.Overdue(time.Now())) {
		if err := t.env.session.Deliver(); err != nil {
			return false, err
		}
		p, err = t.progress()
	}
	return p.Question != nil, err
}

// accept has decode read an answer, or else says why it does not count.
func accept(answer threadlog.Answer, q *threadlog.Question, decode func(json.RawMessage) error) (refusal string) {
	if !holds(answer, q) {
		return questionChanged
	}
	// A schema cannot say all that a type demands. Kept, the answer would fail every run.
	if err := decode(answer.Value); err != nil {
		return storedMessage(err)
	}
	return ""
}

// askAgain stores a question whose answer was refused. That voids the answers from its own on.
func (t *Task) askAgain(seen *threadlog.Progress, q threadlog.Question, refused threadlog.Answer, refusal string) error {
	q.Refused = refusal
	if refused.Kind != threadlog.Expired {
		keepDeadline(&q, refused.Question)
	}
	return t.pose(seen, &q, refused.Question)
}

// askAnew stores a question that has no answer, in place of the one that waits, if any.
func (t *Task) askAnew(seen *threadlog.Progress, q threadlog.Question) error {
	keepDeadline(&q, seen.Question)
	return t.pose(seen, &q, seen.Question)
}

// keepDeadline gives a question the deadline of an earlier one, which may be nil, if both have one.
func keepDeadline(q, earlier *threadlog.Question) {
	if earlier != nil && sameWait(q, earlier) && !earlier.Deadline.IsZero() && !q.Deadline.IsZero() {
		q.Deadline = earlier.Deadline
	}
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

// sameWait reports whether two questions wait for the same kind of thing.
func sameWait(a, b *threadlog.Question) bool {
	return a.Answerable() == b.Answerable() && a.Signal == b.Signal
}

// sameQuestion reports whether whoever saw the stored question has seen q.
func sameQuestion(stored, q *threadlog.Question) bool {
	if !stored.Answerable() {
		return sameWait(stored, q)
	}
	// The release that wrote format 1 described the same types in other words.
	fromFormat1 := stored.Asked.IsZero()
	sameSchema := fromFormat1 || bytes.Equal(stored.Schema, q.Schema)
	return sameSchema && bytes.Equal(stored.Value, q.Value) && stored.Role == q.Role
}

// holds reports whether an answer is good for the question as it is now asked.
// It belongs to the question that was shown, and only the update with which a
// caller continues the thread may change that.
func holds(answer threadlog.Answer, q *threadlog.Question) bool {
	if answer.For != nil {
		return sameQuestion(answer.For, q)
	}
	shown := answer.Question
	return shown == nil || sameWait(shown, q) && shown.Role == q.Role
}

// confirm ties an answer that an update had set loose to the question that has taken it.
func (t *Task) confirm(answer threadlog.Answer, q threadlog.Question) error {
	if answer.For != nil {
		return nil
	}
	q.Asked = time.Now().UTC()
	return t.env.session.Add(t, threadlog.Note{Kind: threadlog.Confirmed, Path: t.address(), Question: &q})
}

const questionChanged = "the question changed after it was shown, so its answer does not count: " +
	"compute values that differ from run to run, such as the time, in a task"

// pose stores q in place of an earlier question, which may be nil. It does nothing
// if the task has been answered since it saw its progress.
//
// A question that reads differently gets a new id, so that no answer to the
// earlier one can reach it.
func (t *Task) pose(seen *threadlog.Progress, q, earlier *threadlog.Question) error {
	q.Task = t.fullName()
	q.Asked = time.Now().UTC().Truncate(time.Microsecond)
	for above := t; above != nil; above = above.above() {
		q.Order = append(q.Order, int(above.key))
	}
	slices.Reverse(q.Order)
	q.Revision = seen.Revisions
	if earlier != nil && sameQuestion(earlier, q) {
		q.ID = earlier.ID
	} else {
		q.ID = t.questionID(q)
	}
	return t.env.session.Ask(t, t.address(), q, len(seen.Answers))
}

func (t *Task) questionID(q *threadlog.Question) string {
	parts := append(t.address(), strconv.Itoa(q.Index))
	if q.Revision > 0 {
		parts = append(parts, strconv.Itoa(q.Revision))
	}
	id := digest(t.origin, parts)
	return hex.EncodeToString(id[:])
}

// waitsAt lists what waits at or below p and matches.
func waitsAt(p *threadlog.Progress, match func(*threadlog.Question) bool) (waits []*threadlog.Question) {
	if p == nil || p.Question == nil && p.Children == nil {
		return nil
	}
	for _, q := range p.PendingWhere(match) {
		waits = append(waits, q)
	}
	return waits
}

// questionsAt lists the questions at or below p that wait for an answer.
func questionsAt(p *threadlog.Progress) []*threadlog.Question {
	return waitsAt(p, (*threadlog.Question).Answerable)
}

func isSignalWait(q *threadlog.Question) bool { return q.Signal != "" }

// wakesItself reports whether something at or below p waits for a moment or a
// signal, and so would go on with nobody continuing the thread.
func wakesItself(p *threadlog.Progress) bool {
	return len(waitsAt(p, func(q *threadlog.Question) bool { return isSignalWait(q) || !q.Deadline.IsZero() })) > 0
}

func anyWait(*threadlog.Question) bool { return true }
