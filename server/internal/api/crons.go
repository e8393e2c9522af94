package api

import (
	"cmp"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

func (a *API) cronRoutes() []route {
	return []route{
		op("POST /runs/crons", "Schedule runs, each on a new thread", (*call).createCron),
		op("POST /threads/{thread_id}/runs/crons", "Schedule runs on a thread", (*call).createCron),
		op("POST /runs/crons/search", "Search crons", (*call).searchCrons),
		op("POST /runs/crons/count", "Count crons", (*call).countCrons),
		op("PATCH /runs/crons/{cron_id}", "Change a cron", (*call).patchCron),
		op("DELETE /runs/crons/{cron_id}", "Delete a cron", (*call).deleteCron),
	}
}

type cronView struct {
	ID          string          `json:"cron_id"`
	Assistant   string          `json:"assistant_id"`
	Thread      *string         `json:"thread_id"`
	User        *string         `json:"user_id"`
	Schedule    string          `json:"schedule"`
	Timezone    *string         `json:"timezone"`
	End         *time.Time      `json:"end_time"`
	Next        *time.Time      `json:"next_run_date"`
	Enabled     bool            `json:"enabled"`
	OnCompleted string          `json:"on_run_completed,omitzero"`
	Payload     wire.RunOptions `json:"payload"`
	Metadata    wire.Object     `json:"metadata"`
	Created     time.Time       `json:"created_at"`
	Updated     time.Time       `json:"updated_at"`
	Now         time.Time       `json:"now"`
}

// orNull makes a zero value null in JSON.
func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

func viewCron(c *ledger.Cron) (cronView, error) {
	plan, err := runs.PlanOf(c)
	return cronView{
		ID: c.ID, Assistant: c.Assistant, Thread: orNull(c.Thread), User: orNull(c.Owner),
		Schedule: plan.Schedule, Timezone: orNull(plan.Timezone), End: orNull(plan.End), Next: orNull(c.Next),
		Enabled: plan.Enabled == nil || *plan.Enabled, OnCompleted: plan.OnCompleted,
		Payload: plan.RunOptions, Metadata: wire.Merge(plan.Metadata), Created: c.Created, Updated: c.Updated, Now: time.Now().UTC(),
	}, err
}

func (c *call) createCron(plan *runs.Plan) (cronView, error) {
	if c.threadID != "" {
		if _, err := c.thread(); err != nil {
			return cronView{}, err
		}
	}
	cron := ledger.Cron{ID: uid.Ordered(), Owner: c.owner, Thread: c.threadID}
	if err := c.Runs.SaveCron(c.ctx, &cron, *plan); err != nil {
		return cronView{}, err
	}
	return viewCron(&cron)
}

func (c *call) cron() (ledger.Cron, error) {
	cron, err := c.Runs.Ledger.Cron(c.ctx, c.cronID)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && cron.Owner != c.owner {
		err = wire.NotFound("cron", c.cronID)
	}
	return cron, err
}

// patchCron replaces the members that it is given, but merges metadata.
func (c *call) patchCron(patch *wire.Object) (cronView, error) {
	if (*patch)["assistant_id"] != nil {
		return cronView{}, wire.Invalid("assistant_id", "can't be changed")
	}
	for {
		cron, err := c.cron()
		if err != nil {
			return cronView{}, err
		}
		var old wire.Object
		var plan runs.Plan
		before, planErr := runs.PlanOf(&cron)
		oldErr := codec.Unmarshal(cron.Data, &old)
		merged, err := codec.Marshal(wire.Merge(old, *patch))
		if err := cmp.Or(planErr, oldErr, err, c.unmarshal(merged, &plan)); err != nil {
			return cronView{}, err
		}
		plan.Metadata = wire.Merge(before.Metadata, plan.Metadata)
		if err := c.Runs.SaveCron(c.ctx, &cron, plan); err == nil {
			return viewCron(&cron)
		} else if !errors.Is(err, ledger.ErrConflict) {
			return cronView{}, err
		}
	}
}

func (c *call) deleteCron(*none) (none, error) {
	if _, err := c.cron(); err != nil {
		return none{}, err
	}
	return none{}, c.Runs.DeleteCron(c.ctx, c.cronID)
}

// CronFilter selects crons.
type CronFilter struct {
	Assistant string      `json:"assistant_id,omitzero"`
	Thread    string      `json:"thread_id,omitzero"`
	Enabled   *bool       `json:"enabled,omitzero"`
	Metadata  wire.Object `json:"metadata,omitzero"`
}

func (c *call) crons(f *CronFilter) (found []cronView, err error) {
	if f.Thread != "" {
		if f.Thread, err = parseID("thread_id", f.Thread); err != nil {
			return nil, err
		}
	}
	if assistant, err := c.Runs.Catalog.Find(c.ctx, c.owner, f.Assistant); err == nil {
		f.Assistant = assistant.ID // it may be a graph's name
	}
	all, err := c.Runs.Ledger.Crons(c.ctx, c.owner)
	for i := 0; i < len(all) && err == nil; i++ {
		var v cronView
		v, err = viewCron(&all[i])
		if (f.Assistant == "" || f.Assistant == v.Assistant) && (f.Thread == "" || f.Thread == all[i].Thread) &&
			(f.Enabled == nil || *f.Enabled == v.Enabled) && v.Metadata.Matches(f.Metadata) {
			found = append(found, v)
		}
	}
	return found, err
}

type cronSearch struct {
	CronFilter
	Listing
}

var cronKeys = map[string]func(a, b cronView) int{
	"cron_id":       func(a, b cronView) int { return cmp.Compare(a.ID, b.ID) },
	"assistant_id":  func(a, b cronView) int { return cmp.Compare(a.Assistant, b.Assistant) },
	"thread_id":     func(a, b cronView) int { return cmp.Compare(orZero(a.Thread), orZero(b.Thread)) },
	"created_at":    func(a, b cronView) int { return a.Created.Compare(b.Created) },
	"updated_at":    func(a, b cronView) int { return a.Updated.Compare(b.Updated) },
	"next_run_date": func(a, b cronView) int { return orZero(a.Next).Compare(orZero(b.Next)) },
	"end_time":      func(a, b cronView) int { return orZero(a.End).Compare(orZero(b.End)) },
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }

func (c *call) searchCrons(in *cronSearch) (out written[[]cronView], err error) {
	found, err := c.crons(&in.CronFilter)
	if err != nil {
		return out, err
	}
	return list(c, &in.Listing, found, "cron_id", cronKeys)
}

func (c *call) countCrons(in *CronFilter) (int, error) {
	found, err := c.crons(in)
	return len(found), err
}
