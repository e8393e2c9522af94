package langgraph

import (
	"maps"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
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

type threadView struct {
	ID           string                      `json:"thread_id"`
	Owner        string                      `json:"owner,omitzero"`
	Created      time.Time                   `json:"created_at"`
	Updated      time.Time                   `json:"updated_at"`
	StateUpdated time.Time                   `json:"state_updated_at"`
	Metadata     rawjson.Object              `json:"metadata"`
	Status       ledger.ThreadStatus         `json:"status"`
	Config       wire.Config                 `json:"config"`
	Context      rawjson.Object              `json:"context,omitzero"`
	Values       wire.Values                 `json:"values"`
	Interrupts   map[string][]wire.Interrupt `json:"interrupts"`
	TTL          *lifetimeView               `json:"ttl,omitzero"`
	Extracted    rawjson.Object              `json:"extracted,omitzero"`
	Error        string                      `json:"error,omitzero"` // why a search could not read the state
}

type lifetimeView struct {
	Strategy string    `json:"strategy"`
	Minutes  float64   `json:"ttl_minutes"`
	Expires  time.Time `json:"expires_at"`
}

// stamps returns the members of metadata that name a graph and an assistant.
func stamps(graph, assistant string) rawjson.Object {
	o := rawjson.Object{}
	if graph != "" {
		o["graph_id"] = rawjson.Quote(graph)
	}
	if assistant != "" {
		o["assistant_id"] = rawjson.Quote(assistant)
	}
	return o
}

// unstamp takes those members out of metadata, as the run service keeps them apart.
func unstamp(metadata rawjson.Object) (graph, assistant string, rest rawjson.Object) {
	graph = metadata.Text("graph_id")
	assistant = metadata.Text("assistant_id")
	rest = maps.Clone(metadata)
	for key := range stamps(graph, assistant) {
		delete(rest, key)
	}
	return graph, assistant, rest
}

// outline describes a thread without reading its state.
func outline(t *runs.Thread) threadView {
	v := threadView{
		ID:           t.ID,
		Owner:        t.Owner,
		Created:      t.Created,
		Updated:      t.Updated,
		StateUpdated: t.StateUpdated,
		Metadata:     rawjson.Merge(t.Metadata, stamps(t.Graph, t.Assistant)),
		Status:       t.Status,
		Interrupts:   map[string][]wire.Interrupt{},
	}
	if t.TTL > 0 {
		v.TTL = &lifetimeView{"delete", t.TTL.Minutes(), t.Expires}
	}
	return v
}

// viewThread adds the state, if the thread's graph is served. After an error it returns the outline.
func (c *call) viewThread(t *runs.Thread) (threadView, error) {
	v := outline(t)
	if !t.Served {
		return v, nil
	}
	head, err := c.client.State(c.ctx, t.ID, "")
	if err != nil {
		return v, err
	}
	v.Values = wire.Values{State: head.State}
	for _, task := range head.Tasks {
		if len(task.Questions) > 0 {
			v.Interrupts[task.ID] = wire.TaskInterrupts(events.QuestionsOf(task.Questions), events.QuestionsOf(head.Questions))
		}
	}
	return v, nil
}

// show is viewThread for the results of a call.
func (c *call) show(t *runs.Thread, err error) (threadView, error) {
	if err != nil {
		return threadView{}, err
	}
	return c.viewThread(t)
}

// ThreadPatch is what can be said of a thread.
type ThreadPatch struct {
	Metadata rawjson.Object `json:"metadata,omitzero"`
	TTL      *struct {
		Minutes  float64 `json:"ttl"`
		Strategy string  `json:"strategy,omitzero"`
	} `json:"ttl,omitzero"`
}

func (p *ThreadPatch) parse() (runs.Patch, error) {
	var patch runs.Patch
	patch.Graph, patch.Assistant, patch.Metadata = unstamp(p.Metadata)
	if p.TTL == nil {
		return patch, nil
	}
	ttl, err := duration("ttl.ttl", p.TTL.Minutes, time.Minute)
	if err != nil {
		return patch, err
	}
	patch.TTL = &ttl
	return patch, fault.OneOf("ttl.strategy", p.TTL.Strategy, "delete")
}

type threadCreation struct {
	ThreadPatch
	ID         string      `json:"thread_id,omitzero"`
	IfExists   string      `json:"if_exists,omitzero"`
	Supersteps []superstep `json:"supersteps,omitzero"`
}

func (c *call) createThread(in *threadCreation) (threadView, error) {
	id, err := chosenID("thread_id", in.ID, in.IfExists)
	if err != nil {
		return threadView{}, err
	}
	patch, err := in.parse()
	if err != nil {
		return threadView{}, err
	}
	edits, err := in.edits()
	if err != nil {
		return threadView{}, err
	}
	return c.show(orExisting(in.IfExists,
		func() (*runs.Thread, error) { return c.client.CreateThread(c.ctx, id, patch, edits...) },
		func() (*runs.Thread, error) { return c.client.Thread(c.ctx, id) }))
}

func (c *call) getThread(*none) (threadView, error) {
	if include := c.words("include"); slices.ContainsFunc(include, func(field string) bool { return field != "ttl" }) {
		return threadView{}, fault.Invalid("include", `only "ttl" can be included`)
	}
	return c.show(c.client.Thread(c.ctx, c.threadID))
}

func (c *call) patchThread(in *ThreadPatch) (threadView, error) {
	patch, err := in.parse()
	if err != nil {
		return threadView{}, err
	}
	return c.show(c.client.PatchThread(c.ctx, c.threadID, patch))
}

func (c *call) deleteThread(*none) (none, error) {
	return none{}, c.client.DeleteThread(c.ctx, c.threadID)
}

func (c *call) copyThread(*none) (threadView, error) {
	return c.show(c.client.CopyThread(c.ctx, c.threadID))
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
	if err := c.parseIDs("thread_ids", in.IDs); err != nil {
		return out, err
	}
	if err := fault.OneOf("strategy", in.Strategy, "delete", "keep_latest"); err != nil {
		return out, err
	}
	prune := c.client.DeleteThread
	if in.Strategy == "keep_latest" {
		prune = c.client.Prune
	}
	for _, id := range in.IDs {
		err := prune(c.ctx, id)
		if err == nil {
			out.Count++
		} else if !fault.Is(err) {
			return out, err
		}
	}
	return out, nil
}
