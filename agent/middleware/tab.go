package middleware

import (
	"context"
	"errors"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// A tab counts the model calls made under one hook of [Limit]. It journals
// each, because the hook may never return: when it runs again it gets them back,
// and if a new turn comes instead, that adds them to the state.
type tab struct {
	journal journal
	budget  *budget
	field   *Spent

	mu     sync.Mutex
	counts Counts
	closed bool
}

// openTab returns a tab that holds what earlier runs of the hook spent, and the
// context whose model calls go on it.
func openTab(ctx context.Context, b *budget, field *Spent) (*tab, context.Context, error) {
	t := &tab{journal: journal{ctx, "spent"}, budget: b, field: field}
	if ctx.Value(tabKey{}) == field {
		return nil, nil, errors.New("the middleware Limit is listed twice: give one all the limits")
	}
	earlier, err := t.journal.replay()
	t.counts = earlier
	return t, chat.WithInterceptor(context.WithValue(ctx, tabKey{}, field), t.generate), err
}

type tabKey struct{}

// generate stands in for [chat.Generate].
func (t *tab) generate(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
	if err := t.budget.reserve(); err != nil {
		return chat.Message{Role: chat.RoleAssistant, Partial: true}, err
	}
	reply, err := next(ctx, model, req)
	tokens := reply.Usage().Total()
	if tokens == 0 && err != nil && !begun(&reply) {
		t.budget.charge(Counts{ModelCalls: -1})
		return reply, err
	}
	if l := t.budget.limits; tokens == 0 && l.Turn.Tokens+l.Thread.Tokens > 0 {
		tokens = textTokens(req.System) + estimateAll(req.Messages) + estimate(&reply)
	}
	t.budget.charge(Counts{Tokens: tokens})
	if lost := t.record(Counts{ModelCalls: 1, Tokens: tokens}); lost != nil {
		return reply, errors.Join(err, tool.Fatal(lost))
	}
	return reply, err
}

func (t *tab) record(counts Counts) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed { // the call outlived the hook, through [gyre.Detach]
		return nil
	}
	t.counts = t.counts.plus(counts)
	return errors.Join(t.journal.add(counts, gyre.Add(t.field, t.entry(counts))), t.budget.record(counts))
}

// close returns all that is on the tab.
func (t *tab) close() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return t.counts
}

// entry returns counts as an addition to the state.
func (t *tab) entry(counts Counts) Spent {
	return Spent{Turn: counts, Thread: counts, TurnID: t.budget.turnID}
}
