package tool

import "context"

type progressKey struct{}

// Progress tells whoever streams the run how the current call is getting on.
// It must not be called once the tool has returned.
func Progress(ctx context.Context, value any) {
	if report, ok := ctx.Value(progressKey{}).(func(any)); ok {
		report(value)
	}
}

// OnProgress returns a context for [Tool.Call] that passes [Progress] to report.
func OnProgress(ctx context.Context, report func(value any)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}
