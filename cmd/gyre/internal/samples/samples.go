// Package samples has the graphs that gyre demo serves. They need no model and no network.
package samples

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre"
)

// All returns the graphs. So that a person can watch them work, a word takes one
// beat and a node several.
func All(beat time.Duration) ([]gyre.Hostable, error) {
	p := pace(beat)
	support, supportErr := newSupport(p)
	research, researchErr := newResearch(p)
	review, reviewErr := newReview(p)
	return []gyre.Hostable{support, research, review}, errors.Join(supportErr, researchErr, reviewErr)
}

type pace time.Duration

func (p pace) wait(ctx context.Context, beats int) error {
	select {
	case <-time.After(time.Duration(beats) * time.Duration(p)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
