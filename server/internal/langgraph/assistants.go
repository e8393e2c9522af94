package langgraph

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

func (a *API) assistantRoutes() []route {
	return []route{
		op("POST /assistants", "Create an assistant", (*call).createAssistant),
		op("POST /assistants/search", "Search assistants", (*call).searchAssistants),
		op("POST /assistants/count", "Count assistants", (*call).countAssistants),
		op("GET /assistants/{assistant_id}", "Get an assistant", (*call).getAssistant),
		op("PATCH /assistants/{assistant_id}", "Make a new version of an assistant", (*call).patchAssistant),
		op("DELETE /assistants/{assistant_id}", "Delete an assistant and its crons", (*call).deleteAssistant, "delete_threads"),
		op("POST /assistants/{assistant_id}/versions", "List an assistant's versions", (*call).assistantVersions),
		op("POST /assistants/{assistant_id}/latest", "Choose an assistant's current version", (*call).useVersion),
		op("GET /assistants/{assistant_id}/graph", "Get a graph's nodes and edges", (*call).getGraph, "xray"),
		op("GET /assistants/{assistant_id}/schemas", "Get a graph's schemas", (*call).getSchemas),
		op("GET /assistants/{assistant_id}/subgraphs", "List a graph's subgraphs", (*call).getSubgraphs, "recurse"),
		op("GET /assistants/{assistant_id}/subgraphs/{namespace}", "Get one subgraph", (*call).getSubgraphs, "recurse"),
	}
}

func (c *call) assistantID() string { return c.r.PathValue("assistant_id") }

type assistantView struct {
	ID          string         `json:"assistant_id"`
	GraphID     string         `json:"graph_id"`
	Name        string         `json:"name"`
	Description *string        `json:"description"`
	Config      wire.Config    `json:"config"`
	Context     rawjson.Object `json:"context"`
	Metadata    rawjson.Object `json:"metadata"`
	Version     int            `json:"version"`
	Created     time.Time      `json:"created_at"`
	Updated     time.Time      `json:"updated_at"`
}

func viewAssistant(a catalog.Assistant) assistantView {
	return assistantView{
		ID:          a.ID,
		GraphID:     a.Graph,
		Name:        a.Name,
		Description: a.Description,
		Config:      wire.ConfigOf(a.Config),
		Context:     a.Settings,
		Metadata:    a.Metadata,
		Version:     a.Version,
		Created:     a.Created,
		Updated:     a.Updated,
	}
}

// AssistantPatch is what can be said of an assistant.
type AssistantPatch struct {
	GraphID     string         `json:"graph_id,omitzero"`
	Name        string         `json:"name,omitzero"`
	Description *string        `json:"description,omitzero"`
	Config      *wire.Config   `json:"config,omitzero"`
	Context     rawjson.Object `json:"context,omitzero"`
	Metadata    rawjson.Object `json:"metadata,omitzero"`
}

func (p *AssistantPatch) apply(d *catalog.Definition) {
	d.Graph = cmp.Or(p.GraphID, d.Graph)
	d.Name = cmp.Or(p.Name, d.Name, "Untitled")
	d.Description = cmp.Or(p.Description, d.Description)
	d.Metadata = rawjson.Merge(d.Metadata, p.Metadata)
	if p.Config != nil {
		d.Config = p.Config.Parse()
	}
	if p.Context != nil {
		d.Settings = p.Context
	}
}

type assistantCreation struct {
	AssistantPatch
	ID       string `json:"assistant_id,omitzero"`
	IfExists string `json:"if_exists,omitzero"`
}

// chosenID checks the id that a client chose for something new, which may be none.
func chosenID(field, chosen, ifExists string) (string, error) {
	if err := fault.OneOf("if_exists", ifExists, "raise", "do_nothing"); err != nil || chosen == "" {
		return "", err
	}
	return parseID(field, chosen)
}

// orExisting returns what a request created or, if its id was taken and the
// client doesn't mind, what is there.
func orExisting[T any](ifExists string, create, find func() (T, error)) (T, error) {
	created, err := create()
	if !errors.Is(err, runs.ErrTaken) || ifExists != "do_nothing" {
		return created, err
	}
	found, findErr := find()
	if fault.Is(findErr) {
		return found, err // it is another user's
	}
	return found, findErr
}

func (c *call) createAssistant(in *assistantCreation) (assistantView, error) {
	if in.GraphID == "" {
		return assistantView{}, fault.Invalid("graph_id", "is required")
	}
	id, err := chosenID("assistant_id", in.ID, in.IfExists)
	if err != nil {
		return assistantView{}, err
	}
	id = cmp.Or(id, uid.Ordered())
	var definition catalog.Definition
	in.apply(&definition)
	assistant, err := orExisting(in.IfExists,
		func() (catalog.Assistant, error) { return c.client.CreateAssistant(c.ctx, id, definition) },
		func() (catalog.Assistant, error) { return c.client.Assistant(c.ctx, id) })
	return viewAssistant(assistant), err
}

func (c *call) getAssistant(*none) (assistantView, error) {
	assistant, err := c.client.Assistant(c.ctx, c.assistantID())
	return viewAssistant(assistant), err
}

func (c *call) patchAssistant(in *AssistantPatch) (assistantView, error) {
	assistant, err := c.client.ReviseAssistant(c.ctx, c.assistantID(), in.apply)
	return viewAssistant(assistant), err
}

func (c *call) deleteAssistant(*none) (none, error) {
	withThreads, err := c.flag("delete_threads")
	if err != nil {
		return none{}, err
	}
	return none{}, c.client.DeleteAssistant(c.ctx, c.assistantID(), withThreads)
}

// AssistantFilter selects assistants.
type AssistantFilter struct {
	GraphID  string         `json:"graph_id,omitzero"`
	Name     string         `json:"name,omitzero"` // a part of it, in any case
	Metadata rawjson.Object `json:"metadata,omitzero"`
}

// apply returns the views of the assistants that match.
func (f *AssistantFilter) apply(all []catalog.Assistant) []assistantView {
	var found []assistantView
	for _, a := range all {
		ofGraph := f.GraphID == "" || a.Graph == f.GraphID
		named := strings.Contains(strings.ToLower(a.Name), strings.ToLower(f.Name))
		if ofGraph && named && a.Metadata.Matches(f.Metadata) {
			found = append(found, viewAssistant(a))
		}
	}
	return found
}

type assistantSearch struct {
	AssistantFilter
	Listing
}

var assistantKeys = map[string]func(a, b assistantView) int{
	"assistant_id": func(a, b assistantView) int { return cmp.Compare(a.ID, b.ID) },
	"graph_id":     func(a, b assistantView) int { return cmp.Compare(a.GraphID, b.GraphID) },
	"name":         func(a, b assistantView) int { return cmp.Compare(a.Name, b.Name) },
	"created_at":   func(a, b assistantView) int { return a.Created.Compare(b.Created) },
	"updated_at":   func(a, b assistantView) int { return a.Updated.Compare(b.Updated) },
}

func (c *call) searchAssistants(in *assistantSearch) (out written[[]assistantView], err error) {
	all, err := c.client.Assistants(c.ctx)
	if err != nil {
		return out, err
	}
	return list(c, &in.Listing, in.apply(all), "assistant_id", assistantKeys)
}

func (c *call) countAssistants(in *AssistantFilter) (int, error) {
	all, err := c.client.Assistants(c.ctx)
	return len(in.apply(all)), err
}

type versionSearch struct {
	Paging
	Metadata rawjson.Object `json:"metadata,omitzero"`
}

var versionKeys = map[string]func(a, b assistantView) int{
	"version": func(a, b assistantView) int { return cmp.Compare(a.Version, b.Version) },
}

func (c *call) assistantVersions(in *versionSearch) (out written[[]assistantView], err error) {
	all, err := c.client.Versions(c.ctx, c.assistantID())
	if err != nil {
		return out, err
	}
	filter := AssistantFilter{Metadata: in.Metadata}
	return list(c, &Listing{Paging: in.Paging, SortBy: "version"}, filter.apply(all), "version", versionKeys)
}

type versionChoice struct {
	Version int32 `json:"version"`
}

func (c *call) useVersion(in *versionChoice) (assistantView, error) {
	assistant, err := c.client.UseVersion(c.ctx, c.assistantID(), int(in.Version))
	return viewAssistant(assistant), err
}
