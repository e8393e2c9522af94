package gyre

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Paused is the error of a thread's run that waits: for answers, at a
// breakpoint or in a sleep. It comes with the state that [Thread.State] shows.
type Paused struct {
	// Questions is empty at a breakpoint and in a sleep.
	Questions []Question
	// Next names the node of each unfinished task.
	Next []string
	// Due is when the first deadline or sleep ends, or zero.
	Due time.Time
}

func (p *Paused) Error() string {
	switch {
	case len(p.Questions) > 0:
		return fmt.Sprintf("paused for %d answer(s), the first for %q", len(p.Questions), p.Questions[0].Path)
	case !p.Due.IsZero():
		return "paused until " + p.Due.Format(time.RFC3339)
	}
	return fmt.Sprintf("paused at a breakpoint, with %q next", p.Next)
}

// A Question waits for an [Answer].
type Question struct {
	// ID is 32 hex digits, and stays the same when the question is asked again.
	ID string `json:"id"`
	// Path names who asks, as in "sub/review".
	Path string `json:"path"`
	// Value is what was passed to [Interrupt].
	Value json.RawMessage `json:"value"`
	// Schema is the JSON Schema of the answer.
	Schema json.RawMessage `json:"schema"`
	// Deadline is when the question takes its fallback answer, or zero.
	Deadline time.Time `json:"deadline,omitzero"`
	// Refused says why the question is asked again, if its answer fitted the
	// schema but its type would not decode it.
	Refused string `json:"refused,omitzero"`
}

var errPause = errors.New("paused")

// IsPause reports whether err is the one that [Interrupt] or [Sleep] returned
// in order to pause. Code that wraps a node or tool passes it on.
func IsPause(err error) bool { return errors.Is(err, errPause) }

// Interrupt asks a question of whoever runs the thread, from a node, task or
// tool. At first it returns an error, which the caller returns in turn; the
// run pauses even if it does not. Once the thread is continued with an
// [Answer], the caller runs again from its beginning, and this time gets the
// answer. Put side effects that come before it in a [Task].
func Interrupt[T any](ctx context.Context, question any) (T, error) {
	return interrupt[T](ctx, question, threadlog.Question{})
}

// InterruptWithin is like [Interrupt], but d after the question was first asked
// it takes no more answers, and continuing the thread gives the fallback.
func InterruptWithin[T any](ctx context.Context, d time.Duration, question any, fallback T) (T, error) {
	data, _, err := codec.RoundTrip(fallback)
	if err != nil {
		return *new(T), mistakef("the fallback answer cannot be saved: %w", err)
	}
	return interrupt[T](ctx, question, threadlog.Question{Deadline: deadline(d), Fallback: data})
}

func deadline(d time.Duration) time.Time { return time.Now().Add(d).UTC().Truncate(time.Microsecond) }

func interrupt[T any](ctx context.Context, question any, q threadlog.Question) (answer T, err error) {
	t := taskOf(ctx)
	if t == nil || t.run.session == nil {
		return answer, mistakef("Interrupt: %w", ErrNoThread)
	}
	if q.Value, _, err = codec.RoundTrip(question); err != nil {
		return answer, mistakef("the question cannot be saved: %w", err)
	}
	if q.Schema, err = answerSchema(reflect.TypeFor[T]()); err != nil {
		return answer, mistakef("the answer cannot be saved: %w", err)
	}
	data, err := t.ask(&q)
	if err != nil {
		return answer, err
	}
	if err := codec.Unmarshal(data, &answer); err != nil {
		// A schema cannot say all that a type demands. Kept, the answer would fail every run.
		q.Refused = storedMessage(err)
		if err := t.pose(&q, nil); err != nil {
			return *new(T), err
		}
		t.flags.Or(flagPaused)
		return *new(T), errPause
	}
	return answer, nil
}

// Sleep waits for d. On a thread it pauses the run, so the wait holds no
// goroutine and survives a restart; continuing the thread after [Paused.Due]
// runs the caller again from its beginning, and Sleep then returns nil.
func Sleep(ctx context.Context, d time.Duration) error {
	t := taskOf(ctx)
	if t == nil || t.run.session == nil {
		return sleep(ctx, d)
	}
	_, err := t.ask(&threadlog.Question{Deadline: deadline(d), Fallback: json.RawMessage("null")})
	return err
}

// ask returns the answer to the task's next question, or pauses it.
func (t *task) ask(q *threadlog.Question) (json.RawMessage, error) {
	for above := t; above != nil; above = above.above() {
		above.flags.Or(flagAsked)
	}
	extra := t.more()
	extra.Lock()
	q.Index = extra.questions
	extra.questions++
	extra.Unlock()

	p, err := t.progress()
	if err != nil {
		return nil, err
	}
	if q.Index < len(p.Answers) {
		return p.Answers[q.Index], nil
	}
	if q.Index == len(p.Answers) { // else an earlier question still waits
		if err := t.pose(q, &p); err != nil {
			return nil, err
		}
		if overdue(q) {
			return q.Fallback, t.run.session.write(t, threadlog.Note{Kind: threadlog.Answered, Path: t.appendAddress(nil), Value: q.Fallback})
		}
	}
	t.flags.Or(flagPaused)
	return nil, errPause
}

// pose stores a question, unless the task's progress already has it.
func (t *task) pose(q *threadlog.Question, p *threadlog.Progress) error {
	s, address := t.run.session, t.appendAddress(nil)
	id := digest(*t.origin, append(address[:len(address):len(address)], strconv.Itoa(q.Index)))
	q.ID, q.Task, q.Order = hex.EncodeToString(id[:]), t.name(), nil
	for above := t; above != nil; above = above.above() {
		q.Order = slices.Insert(q.Order, 0, int(above.key))
	}
	s.mu.Lock()
	if s.asked == nil {
		s.asked = map[string]bool{}
	}
	s.asked[q.ID] = true
	s.mu.Unlock()
	if p != nil && p.Question != nil && p.Question.ID == q.ID {
		if !p.Question.Deadline.IsZero() && !q.Deadline.IsZero() {
			q.Deadline = p.Question.Deadline
		}
		if q.Deadline.Equal(p.Question.Deadline) && bytes.Equal(p.Question.Value, q.Value) && bytes.Equal(p.Question.Schema, q.Schema) {
			return nil
		}
	}
	return s.write(t, threadlog.Note{Kind: threadlog.Asked, Path: address, Question: q})
}

func overdue(q *threadlog.Question) bool {
	return !q.Deadline.IsZero() && !time.Now().Before(q.Deadline)
}

// withdraw drops the questions that an earlier run asked and this one did not,
// as when an update changed which tasks a node calls.
func (s *session) withdraw() error {
	var notes []threadlog.Note
	s.mu.Lock()
	for path, q := range s.root.Pending() {
		if !s.asked[q.ID] {
			notes = append(notes, threadlog.Note{Kind: threadlog.Withdrawn, Path: path})
		}
	}
	s.mu.Unlock()
	if len(notes) == 0 {
		return nil
	}
	return s.add(nil, notes...)
}

// questionsOf lists the questions that wait at or below p.
func questionsOf(p *threadlog.Progress) (questions []Question) {
	for _, q := range p.Pending() {
		if q.Value != nil {
			questions = append(questions, Question{q.ID, q.Task, bytes.Clone(q.Value), bytes.Clone(q.Schema), q.Deadline, q.Refused})
		}
	}
	return questions
}
