package gyre

import (
	"context"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// A Worker is a node that runs once for each item sent to it: the map of a
// map-reduce. It sees the graph's state and its item.
type Worker[S, Item any] struct {
	name string
	fn   func(context.Context, *S, Item) (Update, error)
}

// AnyWorker is a [Worker] for state S, whatever its items.
type AnyWorker[S any] interface{ spec(*S) nodeSpec }

// NewWorker returns a worker, to be added with [Builder.AddWorker].
func NewWorker[S, Item any](name string, fn func(ctx context.Context, s *S, item Item) (Update, error)) *Worker[S, Item] {
	return &Worker[S, Item]{name, fn}
}

// Name returns the worker's node name.
func (w *Worker[S, Item]) Name() string { return w.name }

// Send runs the worker once for each item, in parallel, in the next step.
// The updates are applied in the order of the items.
func (w *Worker[S, Item]) Send(items ...Item) Route {
	items = slices.Clone(items)
	route, typ := make(Route, len(items)), reflect.TypeFor[Item]()
	for i := range items {
		route[i] = destination{node: w.name, input: state.Of(&items[i]), typ: typ, item: true}
	}
	return route
}

func (w *Worker[S, Item]) spec(*S) nodeSpec { //nolint:unused // AddWorker calls it through AnyWorker
	return nodeSpec{name: w.name, item: reflect.TypeFor[Item](), run: func(ctx context.Context, view, item state.Ptr) (Update, error) {
		return w.fn(ctx, state.As[S](view), *state.As[Item](item))
	}}
}
