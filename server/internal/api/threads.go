package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

func (a *API) threadRoutes() []route {
	return []route{
		op("POST /threads", "Create a thread", (*call).createThread),
		op("POST /threads/search", "Search threads", (*call).searchThreads),
		op("POST /threads/count", "Count threads", (*call).countThreads),
		op("POST /threads/prune", "Delete threads, or all but their newest checkpoints", (*call).pruneThreads),
		op("GET /threads/{thread_id}", "Get a thread", (*call).getThread, "include"),
		op("PATCH /threads/{thread_id}", "Change a thread's metadata or lifetime", (*call).patchThread),
		op("DELETE /threads/{thread_id}", "Delete a thread with its runs, state and crons", (*call).deleteThread),
		op("POST /threads/{thread_id}/copy", "Copy a thread", (*call).copyThread),
	}
}

func (c *call) thread() (ledger.Thread, error) { return c.Runs.Thread(c.ctx, c.owner, c.threadID) }

type threadView struct {
	ID           string                      `json:"thread_id"`
	Created      time.Time                   `json:"created_at"`
	Updated      time.Time                   `json:"updated_at"`
	StateUpdated time.Time                   `json:"state_updated_at"`
	Metadata     wire.Object                 `json:"metadata"`
	Status       ledger.ThreadStatus         `json:"status"`
	Config       wire.Config                 `json:"config"`
	Context      wire.Object                 `json:"context,omitzero"`
	Values       json.RawMessage             `json:"values"`
	Interrupts   map[string][]wire.Interrupt `json:"interrupts"`
	TTL          *lifetimeView               `json:"ttl,omitzero"`
	Extracted    wire.Object                 `json:"extracted,omitzero"`
	Error        string                      `json:"error,omitzero"` // why a search could not read the state
}

type lifetimeView struct {
	Strategy string    `json:"strategy"`
	Minutes  float64   `json:"ttl_minutes"`
	Expires  time.Time `json:"expires_at"`
}

// outline describes a thread without reading its state.
func outline(t *ledger.Thread) (v threadView, err error) {
	v = threadView{
		ID: t.ID, Created: t.Created, Updated: t.Updated, StateUpdated: t.StateUpdated, Status: t.Status,
		Values: json.RawMessage("{}"), Interrupts: map[string][]wire.Interrupt{},
	}
	if t.Active > 0 {
		v.Status = ledger.ThreadBusy
	}
	if t.TTL > 0 {
		v.TTL = &lifetimeView{"delete", t.TTL.Minutes(), t.Expires}
	}
	v.Metadata, err = runs.Metadata(t)
	return v, err
}

// viewThread adds the state, if the thread's graph is served.
func (c *call) viewThread(t *ledger.Thread) (threadView, error) {
	v, err := outline(t)
	if err != nil || c.Runs.Catalog.Graph(t.Graph) == nil {
		return v, err
	}
	head, err := c.Runs.Snapshot(c.ctx, t, "")
	v.Values = wire.Values(&head)
	for _, task := range head.Tasks {
		if len(task.Questions) > 0 {
			v.Interrupts[task.ID] = wire.Interrupts(task.Questions)
		}
	}
	return v, err
}

func (c *call) show(t ledger.Thread, err error) (threadView, error) {
	if err != nil {
		return threadView{}, err
	}
	return c.viewThread(&t)
}

// ThreadPatch is what can be said of a thread.
type ThreadPatch struct {
	Metadata wire.Object `json:"metadata,omitzero"`
	TTL      *struct {
		Minutes  float64 `json:"ttl"`
		Strategy string  `json:"strategy,omitzero"`
	} `json:"ttl,omitzero"`
}

func (p *ThreadPatch) parse() (runs.Patch, error) {
	if p.TTL == nil {
		return runs.Patch{Metadata: p.Metadata}, nil
	}
	ttl, err := duration("ttl.ttl", p.TTL.Minutes, time.Minute)
	return runs.Patch{Metadata: p.Metadata, TTL: &ttl}, cmp.Or(err, wire.OneOf("ttl.strategy", p.TTL.Strategy, "delete"))
}

type threadCreation struct {
	ThreadPatch
	ID         string      `json:"thread_id,omitzero"`
	IfExists   string      `json:"if_exists,omitzero"`
	Supersteps []superstep `json:"supersteps,omitzero"`
}

func (c *call) createThread(in *threadCreation) (threadView, error) {
	id, idErr := newID("thread_id", in.ID, in.IfExists)
	patch, patchErr := in.parse()
	edits, editsErr := in.edits()
	thread := c.Runs.NewThread(c.owner, id)
	err := cmp.Or(idErr, patchErr, editsErr, patch.Apply(&thread))
	if err == nil && in.ID != "" {
		err = c.Runs.Vacant(c.ctx, c.owner, id)
	}
	switch {
	case err != nil:
	case edits == nil:
		err = c.Runs.Ledger.CreateThread(c.ctx, thread)
	default:
		thread, err = c.Runs.Seed(c.ctx, thread, func(ctx context.Context) (err error) {
			for i := 0; i < len(edits) && err == nil; i++ {
				_, err = c.Runs.Write(ctx, &thread, edits[i])
			}
			return err
		})
	}
	if errors.Is(err, ledger.ErrConflict) {
		thread, err = existing("thread_id", id, in.IfExists, func() (ledger.Thread, error) { return c.Runs.Thread(c.ctx, c.owner, id) })
	}
	return c.show(thread, err)
}

func (c *call) getThread(*none) (threadView, error) {
	if include := c.words("include"); slices.ContainsFunc(include, func(field string) bool { return field != "ttl" }) {
		return threadView{}, wire.Invalid("include", `only "ttl" can be included`)
	}
	return c.show(c.thread())
}

func (c *call) patchThread(in *ThreadPatch) (threadView, error) {
	patch, err := in.parse()
	if err != nil {
		return threadView{}, err
	}
	return c.show(c.Runs.PatchThread(c.ctx, c.owner, c.threadID, patch))
}

func (c *call) deleteThread(*none) (none, error) {
	return none{}, c.Runs.DeleteThread(c.ctx, c.owner, c.threadID)
}

func (c *call) copyThread(*none) (threadView, error) {
	thread, err := c.thread()
	if err == nil {
		thread, err = c.Runs.CopyThread(c.ctx, &thread)
	}
	return c.show(thread, runs.Blame(err, ""))
}

type pruning struct {
	IDs      []string `json:"thread_ids"`
	Strategy string   `json:"strategy,omitzero"`
}

type pruned struct {
	Count int `json:"pruned_count"`
}

// pruneThreads counts the threads that it pruned: not those that are missing,
// nor busy ones that were to keep their state.
func (c *call) pruneThreads(in *pruning) (out pruned, err error) {
	if err := cmp.Or(c.parseIDs("thread_ids", in.IDs), wire.OneOf("strategy", in.Strategy, "delete", "keep_latest")); err != nil {
		return out, err
	}
	for _, id := range in.IDs {
		thread, err := c.Runs.Thread(c.ctx, c.owner, id)
		if err == nil && in.Strategy == "keep_latest" {
			err = c.Runs.Prune(c.ctx, &thread)
		} else if err == nil {
			err = c.Runs.DeleteThread(c.ctx, c.owner, id)
		}
		if err == nil {
			out.Count++
		} else if !wire.IsFault(err) {
			return out, err
		}
	}
	return out, nil
}

func (c *call) parseIDs(field string, ids []string) (err error) {
	if len(ids) > c.PageSize {
		return wire.Invalid(field, "has more than %d ids", c.PageSize)
	}
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = parseID(field, ids[i])
	}
	return err
}
