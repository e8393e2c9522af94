// Package tally carries what an agent has spent on a thread between the
// middleware that counts it and a server, which keeps it outside the thread's
// state. There a fork or a rollback does not lower it.
package tally

import (
	"context"
	"sync"
)

// Field is the JSON name of the field in which a state has its own count.
const Field = "spent"

// Counts measure an agent's work. The names in the tags are the stored format.
type Counts struct {
	ModelCalls int     `json:"model_calls"`
	ToolCalls  int     `json:"tool_calls"`
	Tokens     int     `json:"tokens"`
	Cost       float64 `json:"cost,omitzero"`
}

// A Tally serves one run. It is safe for concurrent use, and a nil one keeps nothing.
type Tally struct {
	before Counts // the most that earlier runs counted

	mu   sync.Mutex
	most Counts
}

// New returns a tally that starts from what earlier runs counted.
func New(before Counts) *Tally { return &Tally{before: before, most: before} }

// Missing returns how much of what earlier runs counted is not in counted.
func (t *Tally) Missing(counted Counts) Counts {
	if t == nil {
		return Counts{}
	}
	return Counts{
		ModelCalls: max(t.before.ModelCalls-counted.ModelCalls, 0),
		ToolCalls:  max(t.before.ToolCalls-counted.ToolCalls, 0),
		Tokens:     max(t.before.Tokens-counted.Tokens, 0),
		Cost:       max(t.before.Cost-counted.Cost, 0),
	}
}

// Raise notes the thread's total so far.
func (t *Tally) Raise(total Counts) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.most = Counts{
		ModelCalls: max(t.most.ModelCalls, total.ModelCalls),
		ToolCalls:  max(t.most.ToolCalls, total.ToolCalls),
		Tokens:     max(t.most.Tokens, total.Tokens),
		Cost:       max(t.most.Cost, total.Cost),
	}
}

// Most returns the highest totals that were ever noted.
func (t *Tally) Most() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.most
}

type key struct{}

// NewContext returns a context that carries a tally.
func NewContext(ctx context.Context, t *Tally) context.Context {
	return context.WithValue(ctx, key{}, t)
}

// Take returns the tally of ctx, which may be nil, and a context without it: an
// agent that is called within has counts of its own.
func Take(ctx context.Context) (*Tally, context.Context) {
	t, _ := ctx.Value(key{}).(*Tally)
	if t == nil {
		return nil, ctx
	}
	return t, NewContext(ctx, nil)
}
