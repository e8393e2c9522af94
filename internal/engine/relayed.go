package engine

import (
	"context"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Relayed says that a call carries out what a server accepted earlier. Its
// answers and updates count as given by that caller, at that time.
type Relayed struct {
	// RunID names the call, since its nodes may make others with the same context.
	RunID    string
	By       string
	Accepted time.Time
	// KeepsBreakpoints says that this caller may not pass those of the graphs within.
	KeepsBreakpoints bool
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

// keepsBreakpoint reports whether a nested graph that is continued must stay at a breakpoint.
// A server can't tell that beforehand, since it does not know the graphs that nodes invoke.
func (r *run) keepsBreakpoint() bool {
	relayed, _ := r.ctx.Value(relayedKey{}).(Relayed)
	if !relayed.KeepsBreakpoints {
		return false
	}
	recorder := r.cursor.recorder
	var begun bool
	r.env.session.View(func(*threadlog.Progress) { begun = len(recorder.host.Children) > 0 })
	breaksBefore := func(task threadlog.Task) bool { return slices.Contains(r.breakBefore, task.Node) }
	return !begun && (slices.ContainsFunc(recorder.current.Next, breaksBefore) || r.breaksAfterAny(recorder.current.Ran))
}
