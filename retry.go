package gyre

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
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
	wait, longest := float64(cmp.Or(p.Backoff, 500*time.Millisecond)), float64(cmp.Or(p.MaxBackoff, 128*time.Second))
	for attempt := 1; ; attempt++ {
		err := fn()
		if err == nil || attempt >= cmp.Or(p.Attempts, 3) || ctx.Err() != nil || !recoverable(err) || !p.retries(err) {
			return err
		}
		if stop := sleep(ctx, time.Duration(min(wait*(1+rand.Float64()/4), longest))); stop != nil {
			return fmt.Errorf("%w while waiting to retry: %w", stop, err)
		}
		wait = min(wait*cmp.Or(p.Factor, 2), longest)
	}
}

func (p RetryPolicy) retries(err error) bool {
	if p.If != nil {
		return p.If(err)
	}
	_, panicked := errors.AsType[*PanicError](err)
	return !panicked
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
