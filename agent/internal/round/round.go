// Package round lets middleware share a value among the parallel tool calls of
// one round.
package round

import (
	"context"
	"sync"
)

type key struct{}

type round struct {
	node   context.Context
	values sync.Map
}

// Begin returns the context for the calls that a node makes in a round.
func Begin(node context.Context) context.Context {
	return context.WithValue(node, key{}, &round{node: node})
}

// Shared returns the round's T. The first call to ask makes it, with the
// context of the round's node, while the others wait.
func Shared[T any](ctx context.Context, create func(node context.Context) (*T, error)) (*T, error) {
	r, ok := ctx.Value(key{}).(*round)
	if !ok {
		return create(ctx)
	}
	first, _ := r.values.LoadOrStore((*T)(nil), sync.OnceValues(func() (*T, error) { return create(r.node) }))
	return first.(func() (*T, error))()
}
