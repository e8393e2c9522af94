package runs

import (
	"cmp"
	"context"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
)

// Wait brings run up to date until it has ended. It returns early, with the run
// still active, if idle receives. A run that has left nothing of its own counts
// as failed, so that nobody takes an earlier run's result for its.
func (c *Client) Wait(ctx context.Context, run *Run, idle <-chan time.Time) error {
	if err := c.authorize(reading, run.Owner); err != nil {
		return orNotFound(err, "run", run.ID)
	}
	watcher := c.service.watch(run.Thread)
	defer watcher.close()
	for {
		if err := c.service.refresh(ctx, run); err != nil {
			return err
		}
		c.showRun(run)
		if !run.Status.Active() {
			run.explainNoResult()
			return nil
		}
		if waited, declined := run.declinedFor(); declined {
			if changed, err := watcher.wait(ctx, time.After(takeOverTime-waited)); !changed {
				return cmp.Or(err, run.stillDeclined())
			}
			continue
		}
		if changed, err := watcher.wait(ctx, idle); !changed {
			return err
		}
	}
}

// explainNoResult gives a failure to a run that has ended without a result.
func (r *Run) explainNoResult() {
	switch {
	case r.gone:
		r.Outcome.Failure = &events.Failure{Kind: events.Withdrawn, Message: "the run was rolled back or deleted, so it has no result"}
	case r.Status == ledger.RunInterrupted && r.Attempt == 0:
		r.Outcome.Failure = &events.Failure{Kind: events.Withdrawn, Message: "the run was cancelled before it began, so it has no result"}
	}
}
