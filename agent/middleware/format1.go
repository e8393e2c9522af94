package middleware

import (
	"context"

	"github.com/gyregraph/gyre"
)

// A thread of format 1 that stopped in a round of tools has the round's model
// calls in two kinds of journal, which [Limit] reads and no longer writes.
const (
	// The node's has those of all tool calls. They count against the limits.
	format1Round = "round"

	// Each tool call's has its own. They reach the state with the call's result,
	// so those of a finished call are there already.
	format1Call = "spent"
)

// format1Spent returns the sum of the running task's journal with this key.
func format1Spent(ctx context.Context, key string) (Spent, error) {
	_, entries, err := gyre.OpenJournal[Counts](ctx, key)
	var sum Counts
	for _, counts := range entries {
		sum = sum.plus(counts)
	}
	return Spent{Turn: sum, Thread: sum}, err
}
