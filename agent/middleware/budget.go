package middleware

import (
	"cmp"
	"context"
	"fmt"
	"sync"
)

// A budget holds the model calls of one step, which may be parallel, to the limits.
type budget struct {
	limits Limits
	turnID string
	round  *journal // of all tabs together, in a round of tools

	mu    sync.Mutex
	spent Spent
}

func newBudget(limits Limits, spent Spent) *budget {
	return &budget{limits: limits, turnID: spent.TurnID, spent: spent}
}

// roundBudget returns the budget for a node's tool calls. When the node runs
// again, their tabs open late or not at all, so it keeps a journal of its own.
func roundBudget(node context.Context, limits Limits, spent Spent) (*budget, error) {
	b := newBudget(limits, spent)
	b.round = &journal{node, "round"}
	earlier, err := b.round.replay()
	b.charge(earlier)
	return b, err
}

// reserve counts a model call that is about to be made, unless none is left.
func (b *budget) reserve() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	err := cmp.Or(exhausted("thread", b.spent.Thread, b.limits.Thread), exhausted("turn", b.spent.Turn, b.limits.Turn))
	if err == nil {
		b.spent.Turn.ModelCalls++
		b.spent.Thread.ModelCalls++
	}
	return err
}

func exhausted(scope string, spent, limit Counts) error {
	switch {
	case limit.ModelCalls > 0 && spent.ModelCalls >= limit.ModelCalls:
		return fmt.Errorf("%w: this %s has made its %d model calls", ErrLimit, scope, limit.ModelCalls)
	case limit.Tokens > 0 && spent.Tokens >= limit.Tokens:
		return fmt.Errorf("%w: this %s has used %d of its %d tokens", ErrLimit, scope, spent.Tokens, limit.Tokens)
	}
	return nil
}

// charge adds to what is spent.
func (b *budget) charge(more Counts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = b.spent.plus(Spent{Turn: more, Thread: more})
}

// record journals a model call that has ended, in a round of tools.
func (b *budget) record(counts Counts) error {
	if b.round == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.round.add(counts, nil)
}

// toolCallsLeft returns how many of n tool calls may run.
func (b *budget) toolCallsLeft(n int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if limit := b.limits.Turn.ToolCalls; limit > 0 {
		n = min(n, limit-b.spent.Turn.ToolCalls)
	}
	if limit := b.limits.Thread.ToolCalls; limit > 0 {
		n = min(n, limit-b.spent.Thread.ToolCalls)
	}
	return max(n, 0)
}
