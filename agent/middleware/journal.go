package middleware

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre"
)

var errNoEntry = errors.New("the journal has no more")

// A journal keeps counts with the task of a context, for when that runs again.
// It must be replayed before it is added to, and used by one caller at a time.
type journal struct {
	task context.Context
	key  string
}

// replay returns the sum of what earlier runs of the task added.
func (j journal) replay() (sum Counts, err error) {
	for {
		earlier, _, err := gyre.Once(j.task, j.key, func(context.Context) (Counts, gyre.Update, error) { return Counts{}, nil, errNoEntry })
		if errors.Is(err, errNoEntry) {
			return sum, nil
		} else if err != nil {
			return sum, err
		}
		sum = sum.plus(earlier)
	}
}

// add stores counts, even in a cancelled run, with an update that is provisional.
func (j journal) add(counts Counts, update gyre.Update) error {
	_, _, err := gyre.Once(context.WithoutCancel(j.task), j.key, func(context.Context) (Counts, gyre.Update, error) {
		return counts, update, nil
	})
	return err
}
