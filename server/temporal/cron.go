package temporal

import (
	"context"
	"errors"
	"time"

	"github.com/robfig/cron/v3"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/gyregraph/gyre/server/internal/executor"
)

// Reschedule implements [executor.Executor]. Each enabled cron is a Temporal schedule.
func (d *dispatcher) Reschedule(ctx context.Context, c executor.Cron) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second) // a client is waiting
	defer cancel()
	id := d.names.cron(c.ID)
	schedules := d.client.ScheduleClient()
	if c.Next.IsZero() {
		err := schedules.GetHandle(ctx, id).Delete(ctx)
		if _, gone := errors.AsType[*serviceerror.NotFound](err); gone {
			return nil
		}
		return err
	}
	calendars, err := calendarsOf(c.Schedule)
	if err != nil {
		return err
	}
	spec := client.ScheduleSpec{Calendars: calendars, TimeZoneName: c.Timezone, EndAt: c.End}
	_, err = schedules.Create(ctx, client.ScheduleOptions{
		ID: id, Spec: spec,
		Action: &client.ScheduleWorkflowAction{
			ID: id, Workflow: cronWorkflow, Args: []any{c.ID}, TaskQueue: d.names.workflows(), Priority: priorityOf(c.Owner),
		},
		CatchupWindow: time.Minute, // the sweep makes one run of all older ticks
	})
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return schedules.GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			in.Description.Schedule.Spec = &spec
			return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
		},
	})
}

// calendarsOf translates a crontab line. Temporal's own reading differs: given
// both days of the month and weekdays, it wants both to match, and cron either.
func calendarsOf(line string) ([]client.ScheduleCalendarSpec, error) {
	parsed, err := cron.ParseStandard(line)
	if err != nil {
		return nil, err
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("the schedule is no crontab line")
	}
	both := client.ScheduleCalendarSpec{
		Minute: ranges(spec.Minute), Hour: ranges(spec.Hour), Month: ranges(spec.Month),
		DayOfMonth: ranges(spec.Dom), DayOfWeek: ranges(spec.Dow),
	}
	if (spec.Dom|spec.Dow)>>starBit != 0 {
		return []client.ScheduleCalendarSpec{both}, nil
	}
	byDate := both
	byDate.DayOfWeek = nil
	byWeekday := both
	byWeekday.DayOfMonth = nil
	return []client.ScheduleCalendarSpec{byDate, byWeekday}, nil
}

// starBit is set in a parsed field that was written as *.
const starBit = 63

// ranges turns the bits of a parsed field into runs of consecutive values.
func ranges(bits uint64) (set []client.ScheduleRange) {
	for i := range starBit {
		switch last := len(set) - 1; {
		case bits>>i&1 == 0:
		case last >= 0 && set[last].End == i-1:
			set[last].End = i
		default:
			set = append(set, client.ScheduleRange{Start: i, End: i})
		}
	}
	return set
}

// tickCron goes by Temporal's clock, since by a worker's the tick may not have come yet.
func tickCron(ctx workflow.Context, id string) error {
	ctx = workflow.WithActivityOptions(ctx, lasting)
	return workflow.ExecuteActivity(ctx, fireActivity, id, workflow.Now(ctx)).Get(ctx, nil)
}

// fire is the activity that starts a cron's run. It also removes the schedule of
// a cron that is over, or has gone along with its thread or assistant.
func (d *dispatcher) fire(ctx context.Context, id string, now time.Time) error {
	return d.perform(ctx, func() error {
		c, err := d.host.Fire(d.workers.running, id, now)
		if err == nil && c.Next.IsZero() {
			err = d.Reschedule(d.workers.running, c)
		}
		return err
	}, "cron", id)
}
