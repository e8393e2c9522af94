package chat

import "context"

// A GenerateFunc asks a model for one reply, as [Generate] does.
type GenerateFunc func(ctx context.Context, model Model, req Request) (Message, error)

// An Interceptor stands between [Generate] and the model, for example to count
// calls or to refuse them. It passes a call on with next, and may be called
// concurrently. Its context no longer has the interceptor, so its own model
// calls do not come back to it.
type Interceptor func(ctx context.Context, model Model, req Request, next GenerateFunc) (Message, error)

// WithInterceptor returns a context in which every call of [Generate] goes
// through interceptor, also those of tools and graphs that are called with it.
// A call meets the interceptor that was added last first.
func WithInterceptor(ctx context.Context, interceptor Interceptor) context.Context {
	return context.WithValue(ctx, interceptorsKey{}, &interceptors{first: interceptor, rest: interceptorsOf(ctx)})
}

type interceptorsKey struct{}

// interceptors is the linked list of a context's interceptors. Nil is the empty list.
type interceptors struct {
	first Interceptor
	rest  *interceptors
}

func interceptorsOf(ctx context.Context) *interceptors {
	list, _ := ctx.Value(interceptorsKey{}).(*interceptors)
	return list
}

// generate hands a call to the first interceptor. That reaches the rest through
// [Generate], with a context from which the first has been taken.
func (list *interceptors) generate(ctx context.Context, model Model, req Request) (Message, error) {
	ctx = context.WithValue(ctx, interceptorsKey{}, list.rest)
	return list.first(ctx, model, req, Generate)
}
