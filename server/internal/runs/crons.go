package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// A Plan says what a cron runs, and when.
type Plan struct {
	wire.RunOptions
	Schedule    string    `json:"schedule"`
	Timezone    string    `json:"timezone,omitzero"`
	End         time.Time `json:"end_time,omitzero"`
	Enabled     *bool     `json:"enabled,omitzero"`
	OnCompleted string    `json:"on_run_completed,omitzero"`
}

// PlanOf reads a stored cron's plan.
func PlanOf(c *ledger.Cron) (plan Plan, err error) {
	err = codec.Unmarshal(c.Data, &plan)
	return plan, err
}

// next returns the first tick after a time, or zero if there is to be none.
func (p *Plan) next(after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(p.Timezone)
	if err != nil {
		return time.Time{}, wire.Invalid("timezone", "%q is not a known time zone", p.Timezone)
	}
	if len(strings.Fields(p.Schedule)) != 5 || strings.ContainsAny(p.Schedule, "=@") {
		return time.Time{}, wire.Invalid("schedule", "%q does not have the five fields minute, hour, day, month and weekday", p.Schedule)
	}
	schedule, err := cron.ParseStandard(p.Schedule)
	if err != nil {
		return time.Time{}, wire.Invalid("schedule", "%v", err)
	}
	next := schedule.Next(after.In(zone))
	switch {
	case next.IsZero():
		return time.Time{}, wire.Invalid("schedule", "%q never comes", p.Schedule)
	case p.Enabled != nil && !*p.Enabled, !p.End.IsZero() && next.After(p.End):
		return time.Time{}, nil
	}
	return next.UTC(), nil
}

// SaveCron checks a plan and stores it as the cron's next revision. It returns
// [ledger.ErrConflict] if another was stored since the cron was read.
func (s *Service) SaveCron(ctx context.Context, c *ledger.Cron, plan Plan) (err error) {
	request := Request{RunOptions: plan.RunOptions}
	if _, err := s.Prepare(ctx, c.Owner, &request); err != nil {
		return err
	}
	if c.Thread == "" && request.Input == nil {
		return wire.Invalid("input", "is required, since each run has a new thread")
	}
	if err := wire.OneOf("on_run_completed", plan.OnCompleted, "delete", "keep"); err != nil {
		return err
	}
	now := clock()
	plan.AssistantID, c.Assistant = request.AssistantID, request.AssistantID
	c.Created, c.Updated = cmp.Or(c.Created, now), now
	if c.Next, err = plan.next(now); err != nil {
		return err
	}
	if c.Data, err = codec.Marshal(plan); err != nil {
		return err
	}
	c.Revision++
	if err := s.Ledger.PutCron(ctx, *c); err != nil {
		return err
	}
	s.reschedule(ctx, timing(c, &plan))
	return nil
}

// DeleteCron deletes a cron. Runs that it has started go on.
func (s *Service) DeleteCron(ctx context.Context, id string) error {
	if err := s.Ledger.DeleteCron(ctx, id); err != nil {
		return err
	}
	s.reschedule(ctx, executor.Cron{ID: id})
	return nil
}

func (s *Service) reschedule(ctx context.Context, c executor.Cron) {
	if err := s.Executor.Reschedule(context.WithoutCancel(ctx), c); err != nil {
		s.Log.Warn("telling the executor of a cron", "cron", c.ID, "error", err)
	}
}

func timing(c *ledger.Cron, plan *Plan) executor.Cron {
	return executor.Cron{ID: c.ID, Schedule: plan.Schedule, Timezone: plan.Timezone, End: plan.End, Next: c.Next}
}

// Crons implements [executor.Host].
func (s *Service) Crons(ctx context.Context, by time.Time) ([]executor.Cron, error) {
	stored, err := s.Ledger.DueCrons(ctx, by)
	var crons []executor.Cron
	for i := range stored {
		plan, damaged := PlanOf(&stored[i])
		crons, err = append(crons, timing(&stored[i], &plan)), errors.Join(err, damaged)
	}
	return crons, err
}

// Fire implements [executor.Host].
func (s *Service) Fire(ctx context.Context, id string, now time.Time) (executor.Cron, error) {
	for {
		c, err := s.Ledger.Cron(ctx, id)
		if errors.Is(err, ledger.ErrNotFound) {
			return executor.Cron{ID: id}, nil
		} else if err != nil {
			return executor.Cron{}, err
		}
		plan, err := PlanOf(&c)
		if err != nil || c.Next.IsZero() || c.Next.After(now) {
			return timing(&c, &plan), err
		}
		if err := s.tick(ctx, &c, &plan); wire.IsFault(err) && !wire.IsOverload(err) {
			s.Log.Warn("a cron's run was refused", "cron", id, "error", err)
		} else if err != nil && !errors.Is(err, ledger.ErrConflict) {
			return executor.Cron{}, err
		}
		if c.Next, err = plan.next(now); err != nil {
			return executor.Cron{}, err
		}
		c.Revision++
		if err := s.Ledger.PutCron(ctx, c); !errors.Is(err, ledger.ErrConflict) {
			return timing(&c, &plan), err
		}
	}
}

// tick accepts the run that is due. Its id follows from the tick, so processes
// that race, or one that crashed before it noted the tick, make one run.
func (s *Service) tick(ctx context.Context, c *ledger.Cron, plan *Plan) (err error) {
	name := fmt.Sprint(c.ID, "@", c.Next.Unix())
	order := Order{ID: uid.Named("run:" + name), Owner: c.Owner, Thread: c.Thread, Request: Request{RunOptions: plan.RunOptions}}
	if c.Thread == "" {
		order.Thread, order.Create, order.Temporary = uid.Named("thread:"+name), true, plan.OnCompleted != "keep"
	}
	order.Request.Metadata = wire.Merge(plan.Metadata, wire.Object{"cron_id": wire.Quote(c.ID)})
	if order.Graph, err = s.Prepare(ctx, c.Owner, &order.Request); err == nil {
		_, _, err = s.Accept(ctx, order)
	}
	return err
}
