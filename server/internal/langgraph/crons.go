package langgraph

import (
	"cmp"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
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

func (c *call) cronFilter(in *CronFilter) (filter runs.CronFilter, err error) {
	filter = runs.CronFilter{Assistant: in.Assistant, Enabled: in.Enabled, Metadata: in.Metadata}
	if in.Assistant != "" {
		filter.Assistant = uid.Named(in.Assistant) // an assistant that is unknown has no crons
		if assistant, err := c.client.Assistant(c.ctx, in.Assistant); err == nil {
			filter.Assistant = assistant.ID // it may be a graph's name
		} else if id, ok := uid.Canonical(in.Assistant); ok {
			filter.Assistant = id
		}
	}
	if in.Thread != "" {
		filter.Thread, err = parseID("thread_id", in.Thread)
	}
	return filter, err
}

type cronSearch struct {
	CronFilter
	Listing
}

var cronKeys = map[string]ledger.CronKey{
	"cron_id":       ledger.CronID,
	"assistant_id":  ledger.CronAssistant,
	"thread_id":     ledger.CronThread,
	"created_at":    ledger.CronCreated,
	"updated_at":    ledger.CronUpdated,
	"next_run_date": ledger.CronNext,
	"end_time":      ledger.CronID, // and then by the end
}

func orZero[T any](value *T) T { return *cmp.Or(value, new(T)) }

func (c *call) searchCrons(in *cronSearch) (out written[[]cronView], err error) {
	filter, err := c.cronFilter(&in.CronFilter)
	if err != nil {
		return out, err
	}
	page, err := c.page(in.Paging)
	if err != nil {
		return out, err
	}
	order := runs.CronOrder{ByEnd: in.SortBy == "end_time"}
	order.By, order.Ascending, err = sorting(&in.Listing, cronKeys)
	if err != nil {
		return out, err
	}
	if err := checkSelect[cronView](in.Select); err != nil {
		return out, err
	}
	found, err := c.client.Crons(c.ctx, filter, order, ledger.Page{Limit: page.Limit + 1, Offset: page.Offset})
	if err != nil {
		return out, err
	}
	return replyPage(c, turn(c, page, found), in.Select, func(cron *runs.Cron) (cronView, error) { return viewCron(cron), nil })
}

func (c *call) countCrons(in *CronFilter) (int, error) {
	filter, err := c.cronFilter(in)
	if err != nil {
		return 0, err
	}
	return c.client.CountCrons(c.ctx, filter)
}
