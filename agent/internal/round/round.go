// Package round lets middleware share a value among the parallel tool calls of
// one round.
package round

import (
	"context"
	"sync"
)

type key struct{}

// Begin returns the context for a round's calls.
func Begin(ctx context.Context) context.Context {
	return context.WithValue(ctx, key{}, new(sync.Map))
}

// Shared returns the first T that any call of the round offered.
func Shared[T any](ctx context.Context, offer *T) *T {
	values, ok := ctx.Value(key{}).(*sync.Map)
	if !ok {
		return offer
	}
	first, _ := values.LoadOrStore((*T)(nil), offer)
	return first.(*T)
}
