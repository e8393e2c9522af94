// Package meter lets middleware stand between chat.Generate and every model
// call that is made under a context, at any depth.
package meter

import (
	"context"
	"sync/atomic"
)

type key struct{}

// used spares a program without meters the search through its contexts.
var used atomic.Bool

// With returns a context whose model calls go to m, which has a method Generate
// like the function in package chat. With nil they go straight to the model.
func With(ctx context.Context, m any) context.Context {
	if !used.Load() {
		used.Store(true)
	}
	return context.WithValue(ctx, key{}, m)
}

// Of returns the meter of a context, or nil.
func Of(ctx context.Context) any {
	if !used.Load() {
		return nil
	}
	return ctx.Value(key{})
}
