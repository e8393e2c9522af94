package temporal

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/server/internal/executor"
)

// The sweep finds what Postgres has and Temporal lacks: a run whose process died
// before it could signal, or everything, if Temporal has lost its data. It is
// one activity that never ends, so that one worker does it however many there are.
const (
	sweepEvery   = 2 * time.Second
	overdueAfter = 3 * time.Second  // by then, work has nearly always begun
	remindAfter  = 5 * time.Minute  // work that was signalled once most likely just waits for a slot
	reviveEvery  = 15 * time.Second // each worker makes sure that there is a sweep
)

// keepSweeping starts the sweep's workflow whenever there is none.
func (d *dispatcher) keepSweeping() {
	revive := func() {
		ctx, cancel := context.WithTimeout(d.workers.accepting, callTimeout)
		defer cancel()
		_, err := d.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: d.names.sweep(), TaskQueue: d.names.workflows(), WorkflowTaskTimeout: workflowTaskTimeout,
		}, sweepWorkflow)
		d.report(d.workers.accepting, "starting the sweep", err)
	}
	revive()
	every(d.workers.accepting, reviveEvery, revive)
}

func holdSweep(ctx workflow.Context) error {
	if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, lasting), sweepActivity).Get(ctx, nil); err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, sweepWorkflow)
}

// sweep is the activity. It lasts until its worker stops or Temporal gives it to another.
func (d *dispatcher) sweep(ctx context.Context) error {
	return d.perform(ctx, func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.workers.accepting, cancel)()
		var signalled reminders
		every(ctx, sweepEvery, func() {
			by := time.Now().Add(-overdueAfter)
			var err error
			signalled, err = d.sweepThreads(ctx, by, signalled)
			d.report(ctx, "sweeping threads", err)
			d.report(ctx, "sweeping crons", d.sweepCrons(ctx, by))
		})
		return nil
	})
}

// reminders says when each piece of work was last signalled.
type reminders map[executor.Work]time.Time

// sweepThreads signals the work that is overdue, unless it was lately.
func (d *dispatcher) sweepThreads(ctx context.Context, by time.Time, before reminders) (reminders, error) {
	overdue, err := d.host.Overdue(ctx, by)
	if err != nil {
		return before, err
	}
	signalled := make([]time.Time, len(overdue))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, work := range overdue {
		signalled[i] = before[work]
		if time.Since(signalled[i]) > remindAfter && ctx.Err() == nil {
			group.Go(func() error {
				err := d.signal(ctx, work)
				if err == nil {
					signalled[i] = time.Now()
				}
				return err
			})
		}
	}
	err = group.Wait()
	after := make(reminders, len(overdue))
	for i, work := range overdue {
		after[work] = signalled[i]
	}
	return after, err
}

// sweepCrons fires the crons whose schedules have not, and sets those right.
func (d *dispatcher) sweepCrons(ctx context.Context, by time.Time) error {
	missed, err := d.host.Crons(ctx, by)
	for _, cron := range missed {
		cron, failed := d.host.Fire(ctx, cron.ID, time.Now())
		if failed == nil {
			failed = d.Reschedule(ctx, cron)
		}
		err = errors.Join(err, failed)
	}
	return err
}
