package langgraph

import (
	"cmp"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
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
	Metadata    rawjson.Object  `json:"metadata"`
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

// cronPlan says what a cron runs, and when.
type cronPlan struct {
	wire.RunOptions
	Schedule    string    `json:"schedule"`
	Timezone    string    `json:"timezone,omitzero"`
	End         time.Time `json:"end_time,omitzero"`
	Enabled     *bool     `json:"enabled,omitzero"`
	OnCompleted string    `json:"on_run_completed,omitzero"`
}

func (p *cronPlan) parse() (runs.Plan, error) {
	request, err := p.Request()
	return runs.Plan{
		Request:  request,
		Schedule: p.Schedule,
		Timezone: p.Timezone,
		End:      p.End,
		Enabled:  p.Enabled,
		AfterRun: runs.Disposal(p.OnCompleted),
	}, err
}

func planOf(p *runs.Plan) cronPlan {
	return cronPlan{
		RunOptions:  wire.OptionsOf(&p.Request),
		Schedule:    p.Schedule,
		Timezone:    p.Timezone,
		End:         p.End,
		Enabled:     p.Enabled,
		OnCompleted: string(p.AfterRun),
	}
}

func viewCron(c *runs.Cron) cronView {
	plan := &c.Plan
	return cronView{
		ID:          c.ID,
		Assistant:   plan.Assistant,
		Thread:      orNull(c.Thread),
		User:        orNull(c.Owner),
		Schedule:    plan.Schedule,
		Timezone:    orNull(plan.Timezone),
		End:         orNull(plan.End),
		Next:        orNull(c.Next),
		Enabled:     plan.IsEnabled(),
		OnCompleted: string(plan.AfterRun),
		Payload:     wire.OptionsOf(&plan.Request),
		Metadata:    rawjson.Merge(plan.Metadata),
		Created:     c.Created,
		Updated:     c.Updated,
		Now:         time.Now().UTC(),
	}
}

func (c *call) createCron(in *cronPlan) (cronView, error) {
	plan, err := in.parse()
	if err != nil {
		return cronView{}, err
	}
	cron, err := c.client.CreateCron(c.ctx, c.threadID, plan)
	if err != nil {
		return cronView{}, err
	}
	return viewCron(cron), nil
}

// patchCron replaces the members that it is given, but merges metadata.
func (c *call) patchCron(patch *rawjson.Object) (cronView, error) {
	if (*patch)["assistant_id"] != nil {
		return cronView{}, fault.Invalid("assistant_id", "can't be changed")
	}
	cron, err := c.client.ReviseCron(c.ctx, c.cronID, func(plan *runs.Plan) error {
		old, err := rawjson.ObjectOf(planOf(plan))
		if err != nil {
			return err
		}
		merged, err := codec.Marshal(rawjson.Merge(old, *patch))
		if err != nil {
			return err
		}
		var patched cronPlan
		if err := c.unmarshal(merged, &patched); err != nil {
			return err
		}
		patched.Metadata = rawjson.Merge(plan.Metadata, patched.Metadata)
		*plan, err = patched.parse()
		return err
	})
	if err != nil {
		return cronView{}, err
	}
	return viewCron(cron), nil
}

func (c *call) deleteCron(*none) (none, error) {
	return none{}, c.client.DeleteCron(c.ctx, c.cronID)
}

// CronFilter selects crons.
type CronFilter struct {
	Assistant string         `json:"assistant_id,omitzero"`
	Thread    string         `json:"thread_id,omitzero"`
	Enabled   *bool          `json:"enabled,omitzero"`
	Metadata  rawjson.Object `json:"metadata,omitzero"`
}

func (f *CronFilter) matches(c *runs.Cron) bool {
	return (f.Assistant == "" || f.Assistant == c.Plan.Assistant) &&
		(f.Thread == "" || f.Thread == c.Thread) &&
		(f.Enabled == nil || *f.Enabled == c.Plan.IsEnabled()) &&
		c.Plan.Metadata.Matches(f.Metadata)
}

func (c *call) crons(f *CronFilter) (found []cronView, err error) {
	if f.Thread != "" {
		f.Thread, err = parseID("thread_id", f.Thread)
		if err != nil {
			return nil, err
		}
	}
	if assistant, err := c.client.Assistant(c.ctx, f.Assistant); err == nil {
		f.Assistant = assistant.ID // it may be a graph's name
	}
	all, err := c.client.Crons(c.ctx)
	if err != nil {
		return nil, err
	}
	for _, cron := range all {
		if f.matches(cron) {
			found = append(found, viewCron(cron))
		}
	}
	return found, nil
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
