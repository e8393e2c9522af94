package gyre

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/engine"
)

// A RetryPolicy says how often to try, and how long to wait in between.
// A zero field has LangGraph's default.
type RetryPolicy struct {
	// Attempts is the most attempts in all. The default is 3.
	Attempts int
	// Backoff is the first wait, by default half a second. Each wait is
	// lengthened at random by up to a quarter.
	Backoff time.Duration
	// Factor multiplies the wait after each attempt. The default is 2.
	Factor float64
	// MaxBackoff caps the wait. The default is 128 seconds.
	MaxBackoff time.Duration
	// If picks the errors to retry. The default is all but panics.
	If func(error) bool
}

// Do calls fn until it succeeds or the policy gives up, and returns its last
// error. It never retries a pause, a mistake such as a wrong verb, or once ctx
// has ended.
func (p RetryPolicy) Do(ctx context.Context, fn func() error) error {
	return p.withDefaults().Do(ctx, fn)
}

func (p RetryPolicy) withDefaults() *engine.RetryPolicy {
	policy := &engine.RetryPolicy{
		Attempts:   cmp.Or(p.Attempts, 3),
		Backoff:    cmp.Or(p.Backoff, 500*time.Millisecond),
		Factor:     cmp.Or(p.Factor, 2),
		MaxBackoff: cmp.Or(p.MaxBackoff, 128*time.Second),
		If:         p.If,
	}
	if policy.If == nil {
		policy.If = isNoPanic
	}
	return policy
}

func isNoPanic(err error) bool {
	_, panicked := errors.AsType[*PanicError](err)
	return !panicked
}
