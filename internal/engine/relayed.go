package engine

import (
	"context"
	"time"
)

// A Relayed says that a call carries out what a server accepted earlier. Its
// answers and updates count as given by that caller, at that time.
type Relayed struct {
	// RunID names the call, since its nodes may make others with the same context.
	RunID    string
	By       string
	Accepted time.Time
	// Tallies is nil unless the server keeps some for the thread.
	Tallies *Tallies
}

type relayedKey struct{}

// WithRelayed returns a context for the call that r names.
func WithRelayed(ctx context.Context, r Relayed) context.Context {
	return context.WithValue(ctx, relayedKey{}, r)
}

// author returns who gave the turn's answers and updates, and when.
func (t *turn) author() (by string, at time.Time) {
	if r, ok := t.run.ctx.Value(relayedKey{}).(Relayed); ok && r.RunID == t.config.RunID {
		return r.By, r.Accepted
	}
	return t.config.By, time.Now()
}
