package store

import "context"

type contextKey struct{}

// NewContext returns a context in which nodes and tools find s.
func NewContext(ctx context.Context, s *Store) context.Context {
	return context.WithValue(ctx, contextKey{}, s)
}

// FromContext returns the store that [NewContext] or the server put in ctx.
func FromContext(ctx context.Context) (*Store, bool) {
	s, _ := ctx.Value(contextKey{}).(*Store)
	return s, s != nil
}
