package runs

import (
	"context"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/tally"
)

// A user may fork or roll back a thread, which takes its state back with what an
// agent has counted there. So the ledger keeps the highest counts of users' threads.

// withTally gives the run's nodes what the ledger has counted, if the graph counts.
func (a *attempt) withTally(ctx context.Context) context.Context {
	if a.run.Owner == "" || a.service.catalog.Program(a.run.Graph).Schema().Named(tally.Field) == nil {
		return ctx
	}
	var before tally.Counts
	_ = codec.Unmarshal([]byte(a.thread.Spent), &before) // at first there is nothing
	a.tally = tally.New(before)
	return tally.NewContext(ctx, a.tally)
}

// noteSpent stores the attempt's counts on its locked thread.
func (a *attempt) noteSpent(t *ledger.Thread) {
	if a.tally == nil {
		return
	}
	if data, err := codec.Marshal(a.tally.Most()); err == nil { // or else the state could not hold them either
		t.Spent = string(data)
	}
}
