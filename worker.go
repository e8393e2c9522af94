package gyre

import (
	"context"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A Worker is a node that runs once for each item sent to it: the map of a
// map-reduce. It sees the graph's state and its item.
type Worker[S, Item any] struct {
	name string
	fn   func(context.Context, *S, Item) (Update, error)
}

// AnyWorker is a [Worker] for state S, whatever its items.
type AnyWorker[S any] interface{ spec(*S) engine.NodeSpec }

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
	typ := reflect.TypeFor[Item]()
	route := make(Route, len(items))
	for i := range items {
		route[i] = destination{Node: w.name, Input: state.Of(&items[i]), Type: typ, IsItem: true}
	}
	return route
}

func (w *Worker[S, Item]) spec(*S) engine.NodeSpec { //nolint:unused // AddWorker calls it through AnyWorker
	return engine.NodeSpec{
		Unit: engine.Unit{Name: w.name},
		Item: reflect.TypeFor[Item](),
		Body: func(s engine.Scope) error {
			update, err := w.fn(s.Context(), state.As[S](s.View()), *state.As[Item](s.Item()))
			return take(s, update, err)
		},
	}
}
