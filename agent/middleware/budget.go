package middleware

import (
	"cmp"
	"fmt"
	"sync"
)

// A budget holds the model calls of one step, which may be parallel, to the limits.
type budget struct {
	limits Limits

	mu    sync.Mutex
	spent Spent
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

// charge adds to what is spent, and returns the sum.
func (b *budget) charge(more Counts) Spent {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = b.spent.plus(Spent{Turn: more, Thread: more})
	return b.spent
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
