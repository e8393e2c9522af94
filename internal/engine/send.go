package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file is the sender's side of the inbox. It checks all that it can, so that
// the sender learns of a mistake, and not the run.

// A Sender is whoever sends a post or a signal.
type Sender struct {
	Identity string
	// Key, unless empty, makes sending the same thing again do nothing.
	Key string
}

// maxName bounds a signal's name and a sender's key, which together must fit an inbox key.
const maxName = 200

func checkSignalName(name string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) {
		return fmt.Errorf("a signal's name is 1 to %d bytes of UTF-8", maxName)
	}
	return nil
}

func (t Thread) checkSend(from Sender) error {
	if err := t.Check(); err != nil {
		return err
	}
	if _, ok := t.Program.config.Saver.(checkpoint.Inbox); !ok {
		return threadlog.ErrNoInbox
	}
	if t.At != "" {
		return fmt.Errorf("%w: an inbox belongs to the whole thread, not At a checkpoint", ErrInput)
	}
	if len(from.Key) > maxName || !utf8.ValidString(from.Key) {
		return fmt.Errorf("%w: an idempotency key is at most %d bytes of UTF-8", ErrInput, maxName)
	}
	return nil
}

// Answer puts answers in the thread's inbox, once it has checked them all.
func (t Thread) Answer(ctx context.Context, by string, answers ...Answer) error {
	if err := t.checkSend(Sender{}); err != nil {
		return err
	}
	waiters, err := t.Program.threads.FindWaiters(ctx, t.ID, len(answers), questionsOf(answers))
	if err != nil {
		return err
	}
	now := time.Now()
	matched, err := t.Program.matchAnswers(waiters, answers, now)
	if err != nil {
		return err
	}
	for i, m := range matched {
		item := &threadlog.Item{Kind: threadlog.AnswerItem, Key: m.Question.Key(), By: by, Sent: now, Path: m.Address, Value: m.value}
		err := threadlog.Send(ctx, t.Program.config.Saver, t.ID, item)
		if errors.Is(err, checkpoint.ErrDuplicate) {
			err = noQuestion(answers[i].ID)
		}
		if err != nil && i > 0 {
			return fmt.Errorf("%w; the %d before it were accepted", err, i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Signal puts a signal in the thread's inbox. If a task waits for it already, its value must fit.
func (t Thread) Signal(ctx context.Context, from Sender, name string, value any) error {
	if err := t.checkSend(from); err != nil {
		return err
	}
	if err := checkSignalName(name); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	waiters, err := t.Program.threads.FindWaiters(ctx, t.ID, 1, func(q *threadlog.Question) bool { return q.Signal == name })
	if err != nil {
		return err
	}
	data, err := t.Program.encodeSignal(value, waiters)
	if err != nil {
		return fmt.Errorf("%w: the signal %q: %w", ErrInput, name, err)
	}
	scope := fmt.Sprintf("signal:%d:%s:", len(name), name)
	return t.send(ctx, from, scope, &threadlog.Item{Kind: threadlog.SignalItem, Name: name, Value: data})
}

// encodeSignal returns the JSON of a signal's value, which the first of the waiters, if any, could decode.
func (p *Program) encodeSignal(value any, waiters []journal.Waiter) (_ json.RawMessage, err error) {
	defer p.Catch(&err)
	schema := new(jsonschema.Schema)
	if len(waiters) > 0 {
		if err := json.Unmarshal(waiters[0].Question.Schema, schema); err != nil {
			return nil, err
		}
		allowOtherMembers(schema)
	}
	return encodeFitting(value, schema)
}

// allowOtherMembers lets objects have more or fewer members than the schema
// lists, as decoding does. A signal is often another system's event, of which a task reads a part.
func allowOtherMembers(s *jsonschema.Schema) {
	walkSchema(s, func(s *jsonschema.Schema) {
		if s.Properties != nil {
			s.Required = nil
			s.AdditionalProperties = nil
		}
	})
}

// Post puts an update in the thread's inbox. The update is made on the thread's present state.
func (t Thread) Post(ctx context.Context, from Sender, update Body) error {
	if err := t.checkSend(from); err != nil {
		return err
	}
	p := t.Program
	if p.entrypoint {
		return fmt.Errorf("%w: an entrypoint has no state to post to: send it a signal", ErrInput)
	}
	var writes []threadlog.Write
	err := p.threads.ReadHead(ctx, t.ID, func(head *threadlog.Loaded) (err error) {
		writes, err = p.readPost(ctx, head, update)
		return err
	})
	if err != nil || len(writes) == 0 {
		return err
	}
	return t.send(ctx, from, "post:", &threadlog.Item{Kind: threadlog.PostItem, Writes: writes, Version: p.config.Version})
}

// readPost returns the writes of an update, once it has seen that the head's state takes them.
func (p *Program) readPost(ctx context.Context, head *threadlog.Loaded, update Body) (_ []threadlog.Write, err error) {
	c := &p.newRun(ctx, nil, noOptions).cursor
	defer c.release()
	if head.Graph == nil {
		c.recorder = newRecorder(c.env, &head.Progress)
		err = c.startFresh()
	} else {
		err = c.open(&head.Progress)
	}
	if err != nil {
		return nil, err
	}
	writes, err := c.readInput(nil, []Body{update})
	if err != nil {
		return nil, err
	}
	for _, w := range writes {
		if w.Field.Unsaved {
			return nil, fmt.Errorf("%w: the field %s is never saved, so it cannot be posted", ErrInput, w.Field.GoName)
		}
	}
	if _, err := c.env.values.preview(c.env.values.Current, writes); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	return appendStored(nil, writes), nil
}

// send stores an item. The scope keeps the sender's key apart from those of other kinds of item.
func (t Thread) send(ctx context.Context, from Sender, scope string, item *threadlog.Item) error {
	item.By = from.Identity
	item.Sent = time.Now()
	if from.Key != "" {
		item.Key = scope + from.Key
	}
	err := threadlog.Send(ctx, t.Program.config.Saver, t.ID, item)
	if errors.Is(err, checkpoint.ErrDuplicate) {
		return nil
	}
	return err
}
