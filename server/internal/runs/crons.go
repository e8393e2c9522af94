package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/schedule"
)

// A Cron starts a run again and again.
type Cron struct {
	ID, Owner string
	Thread    string // empty for a new thread each time
	Plan      Plan
	Next      time.Time // zero if it is disabled or over

	Created, Updated time.Time
}

// A Plan says what a cron runs, and when. The names in the tags are the stored format.
type Plan struct {
	Request
	Schedule string    `json:"schedule"` // five fields, as in a crontab
	Timezone string    `json:"timezone,omitzero"`
	End      time.Time `json:"end_time,omitzero"`
	Enabled  *bool     `json:"enabled,omitzero"` // nil means true
	// AfterRun says what becomes of the new thread of each run.
	AfterRun Disposal `json:"on_run_completed,omitzero"`
}

// A Disposal says whether a thread outlasts the run that it was made for.
type Disposal string

// The disposals.
const (
	DeleteThread Disposal = "delete" // the default
	KeepThread   Disposal = "keep"
)

// IsEnabled reports whether the cron is to fire.
func (p *Plan) IsEnabled() bool { return p.Enabled == nil || *p.Enabled }

// next returns the first tick after a time, or zero if there is to be none.
func (p *Plan) next(after time.Time) (time.Time, error) {
	next, err := schedule.Next(p.Schedule, p.Timezone, after)
	over := !p.End.IsZero() && next.After(p.End)
	if over || !p.IsEnabled() {
		return time.Time{}, err
	}
	return next, err
}

// decodeCron returns the cron even if its plan is damaged.
func decodeCron(stored *ledger.Cron) (*Cron, error) {
	c := &Cron{
		ID:      stored.ID,
		Owner:   stored.Owner,
		Thread:  stored.Thread,
		Next:    stored.Next,
		Created: stored.Created,
		Updated: stored.Updated,
	}
	err := codec.Unmarshal(stored.Data, &c.Plan)
	c.Plan.upgrade()
	return c, err
}

// timing is what an executor knows of the cron.
func (c *Cron) timing() executor.Cron {
	return executor.Cron{ID: c.ID, Owner: c.Owner, Schedule: c.Plan.Schedule, Timezone: c.Plan.Timezone, End: c.Plan.End, Next: c.Next}
}

// CreateCron schedules runs on a thread or, with none, each on a new one.
func (c *Client) CreateCron(ctx context.Context, thread string, plan Plan) (*Cron, error) {
	if thread != "" {
		t, err := c.thread(ctx, starting, thread)
		if err != nil {
			return nil, err
		}
		if err := c.checkKeeps(t, "a cron for it"); err != nil {
			return nil, err
		}
	}
	if err := c.service.quota.CheckCrons(ctx, c.owner()); err != nil {
		return nil, err
	}
	return c.saveCron(ctx, &ledger.Cron{ID: uid.Ordered(), Owner: c.owner(), Thread: thread}, plan)
}

// ReviseCron stores what change makes of a cron's plan. It calls change again if another caller came first.
func (c *Client) ReviseCron(ctx context.Context, id string, change func(*Plan) error) (*Cron, error) {
	for {
		stored, err := c.cron(ctx, starting, id)
		if err != nil {
			return nil, err
		}
		current, err := decodeCron(stored)
		if err != nil {
			return nil, err
		}
		if err := change(&current.Plan); err != nil {
			return nil, err
		}
		revised, err := c.saveCron(ctx, stored, current.Plan)
		if !errors.Is(err, ledger.ErrConflict) {
			return revised, err
		}
	}
}

// saveCron checks a plan and stores it as the cron's next revision. It returns
// [ledger.ErrConflict] if another was stored since the cron was read.
func (c *Client) saveCron(ctx context.Context, stored *ledger.Cron, plan Plan) (*Cron, error) {
	// The plan stays as it was given, so that each run gets the assistant as it then is.
	request := plan.Request
	graph, err := c.prepare(ctx, &request, nil)
	if err != nil {
		return nil, err
	}
	if plan, err = c.screenPlan(plan, graph); err != nil {
		return nil, err
	}
	plan.Assistant = request.Assistant
	if stored.Thread == "" && request.Input == nil {
		return nil, fault.Invalid("Input", "is required, since each run has a new thread")
	}
	if err := fault.OneOf("AfterRun", plan.AfterRun, DeleteThread, KeepThread); err != nil {
		return nil, err
	}
	now := ledger.Now()
	next, err := plan.next(now)
	if err != nil {
		return nil, err
	}
	data, err := codec.Marshal(plan)
	if err != nil {
		return nil, err
	}
	if err := c.service.quota.Reserve(ctx, stored.Owner, len(data)); err != nil {
		return nil, err
	}
	stored.Revision++
	stored.Assistant = plan.Assistant
	stored.Data = data
	stored.Next = next
	stored.Created = cmp.Or(stored.Created, now)
	stored.Updated = now
	if err := c.service.ledger.PutCron(ctx, *stored); err != nil {
		return nil, err
	}
	saved, err := decodeCron(stored)
	c.service.reschedule(ctx, saved.timing())
	return saved, err
}

// DeleteCron deletes a cron. Runs that it has started go on.
func (c *Client) DeleteCron(ctx context.Context, id string) error {
	if _, err := c.cron(ctx, deleting, id); err != nil {
		return err
	}
	if err := c.service.ledger.DeleteCron(ctx, id); err != nil {
		return err
	}
	c.service.reschedule(ctx, executor.Cron{ID: id})
	return nil
}

// reschedule tells the executor of a cron that is already stored, so failing only delays it.
func (s *Service) reschedule(ctx context.Context, c executor.Cron) {
	if err := s.executor.Reschedule(context.WithoutCancel(ctx), c); err != nil {
		s.log.Warn("telling the executor of a cron", "cron", c.ID, "error", err)
	}
}
