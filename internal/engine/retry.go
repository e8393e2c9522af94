package engine

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// A RetryPolicy is that of package gyre, with its defaults filled in.
type RetryPolicy struct {
	Attempts   int
	Backoff    time.Duration
	Factor     float64
	MaxBackoff time.Duration
	If         func(error) bool
}

// Do calls attempt until it succeeds or the policy gives up, and returns its last error.
func (p *RetryPolicy) Do(ctx context.Context, attempt func() error) error {
	wait := float64(p.Backoff)
	longest := float64(p.MaxBackoff)
	for n := 1; ; n++ {
		err := attempt()
		if err == nil || n >= p.Attempts || ctx.Err() != nil || !recoverable(err) || !p.If(err) {
			return err
		}
		lengthened := min(wait*(1+rand.Float64()/4), longest)
		if stop := block(ctx, time.Duration(lengthened)); stop != nil {
			return fmt.Errorf("%w while waiting to retry: %w", stop, err)
		}
		wait = min(wait*p.Factor, longest)
	}
}
