package runs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// What is sent to a thread's inbox is on disk when the call returns. A running
// run takes it at once. Otherwise the service starts one, if there is work for it.

// SendAnswer answers one question of a thread.
func (c *Client) SendAnswer(ctx context.Context, thread, question string, answer json.RawMessage) error {
	t, err := c.thread(ctx, answering, thread)
	if err != nil {
		return err
	}
	if t.Graph == "" {
		return noQuestion("the thread has no pending interrupt")
	}
	if err := c.sendAnswer(ctx, t, question, answer); err != nil {
		return err
	}
	c.service.wakeNow(ctx, t)
	return nil
}

func (c *Client) sendAnswer(ctx context.Context, t *ledger.Thread, question string, answer json.RawMessage) error {
	opened, err := c.service.open(t, "")
	if err != nil {
		return err
	}
	if err := c.checkAnswer(ctx, t, question); err != nil {
		return err
	}
	err = opened.Answer(c.asSender(ctx), question, orNull(answer))
	if errors.Is(err, gyre.ErrNoQuestion) {
		return notPending(question)
	}
	return blameItem(err, "Answers")
}

// Post sends values that are written to a thread between two steps.
// A key, unless empty, makes it harmless to send them twice.
func (c *Client) Post(ctx context.Context, thread string, values json.RawMessage, key string) error {
	t, err := c.thread(ctx, posting, thread)
	if err != nil {
		return err
	}
	opened, err := c.service.open(t, "")
	if err != nil {
		return err
	}
	if rawjson.Absent(values) {
		return fault.Invalid("Values", "is required")
	}
	graph := c.service.catalog.Graph(t.Graph)
	if _, err := updateOf(graph, "Values", values); err != nil {
		return err
	}
	if values, err = c.screenPost(ctx, t, values); err != nil {
		return err
	}
	write, err := updateOf(graph, "Values", values)
	if err != nil {
		return err
	}
	if err := c.service.quota.Reserve(ctx, t.Owner, len(values)); err != nil {
		return err
	}
	if err := opened.Post(c.asSender(ctx), write, gyre.IdempotencyKey(key)); err != nil {
		return blameItem(err, "Values")
	}
	c.service.wakeNow(ctx, t)
	return nil
}

// Signal sends a named value, which is kept until some task receives it. On a
// server without users, the thread need not exist yet. The key is as for [Client.Post].
func (c *Client) Signal(ctx context.Context, thread, name string, value json.RawMessage, key string) error {
	s := c.service
	if name == "" {
		return fault.Invalid("Name", "is required")
	}
	t, err := c.signalledThread(ctx, thread)
	if err != nil {
		return err
	}
	if err := s.quota.Reserve(ctx, t.Owner, len(value)); err != nil {
		return err
	}
	graph := s.catalog.Graph(t.Graph)
	if graph == nil {
		graph = s.catalog.Any() // a signal is the same for all
	}
	if graph == nil {
		return noGraph()
	}
	err = graph.Thread(thread).Signal(c.asSender(ctx), name, orNull(value), gyre.IdempotencyKey(key))
	if err != nil {
		return blameItem(err, "Value")
	}
	s.wakeNow(ctx, t)
	return nil
}

// signalledThread returns an empty thread for one that is still to come. Only a
// caller who may signal any thread gets that, as nobody knows whose it will be.
func (c *Client) signalledThread(ctx context.Context, id string) (*ledger.Thread, error) {
	t, err := c.service.ledger.Thread(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) && c.caller.Identity == "" {
		return &ledger.Thread{ID: id}, nil
	}
	if err == nil {
		err = c.authorizeThread(signalling, &t)
	}
	return &t, orNotFound(err, "thread", id)
}

// asSender makes the caller the author of what is sent with the context.
func (c *Client) asSender(ctx context.Context) context.Context {
	return gyre.WithIdentity(ctx, c.caller.Identity)
}

// wakeNow tells the executor that an item has made a thread due.
func (s *Service) wakeNow(ctx context.Context, t *ledger.Thread) {
	if t.Graph != "" {
		s.wake(ctx, t.WorkAt(t.Graph, time.Now()))
	}
}

// blameItem turns the inbox's refusals into faults.
func blameItem(err error, field string) error {
	switch {
	case errors.Is(err, gyre.ErrInboxFull):
		return fault.New(fault.KindOverloaded, "%v", err)
	case errors.Is(err, gyre.ErrInput):
		return fault.Invalid(field, "%v", err)
	}
	return blame(err, "")
}

func orNull(value json.RawMessage) json.RawMessage {
	if len(value) == 0 {
		return json.RawMessage("null")
	}
	return value
}
