package api

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/catalog"
	"github.com/gyregraph/gyre/server/internal/wire"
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

// AssistantPatch is what can be said of an assistant.
type AssistantPatch struct {
	GraphID     string       `json:"graph_id,omitzero"`
	Name        string       `json:"name,omitzero"`
	Description *string      `json:"description,omitzero"`
	Config      *wire.Config `json:"config,omitzero"`
	Context     wire.Object  `json:"context,omitzero"`
	Metadata    wire.Object  `json:"metadata,omitzero"`
}

func (p *AssistantPatch) apply(s *catalog.Settings) {
	s.GraphID, s.Name = cmp.Or(p.GraphID, s.GraphID), cmp.Or(p.Name, s.Name, "Untitled")
	s.Description, s.Config = cmp.Or(p.Description, s.Description), *cmp.Or(p.Config, &s.Config)
	s.Metadata = wire.Merge(s.Metadata, p.Metadata)
	if p.Context != nil {
		s.Context = p.Context
	}
}

type assistantCreation struct {
	AssistantPatch
	ID       string `json:"assistant_id,omitzero"`
	IfExists string `json:"if_exists,omitzero"`
}

// newID returns the id that a client chose for something new, or else a fresh one.
func newID(field, chosen, ifExists string) (string, error) {
	if err := wire.OneOf("if_exists", ifExists, "raise", "do_nothing"); err != nil || chosen == "" {
		return uid.Ordered(), err
	}
	return parseID(field, chosen)
}

// existing answers a request to create what is there already.
func existing[T any](field, id, ifExists string, find func() (T, error)) (found T, err error) {
	if ifExists == "do_nothing" {
		if found, err = find(); !wire.IsFault(err) {
			return found, err
		}
	}
	return found, wire.Conflict("%s: %q is taken", field, id)
}

func (c *call) createAssistant(in *assistantCreation) (catalog.Assistant, error) {
	id, err := newID("assistant_id", in.ID, in.IfExists)
	if in.GraphID == "" {
		err = wire.Invalid("graph_id", "is required")
	}
	if err != nil {
		return catalog.Assistant{}, err
	}
	var settings catalog.Settings
	in.apply(&settings)
	assistant, err := c.Runs.Catalog.Create(c.ctx, c.owner, id, settings)
	if errors.Is(err, ledger.ErrConflict) {
		return existing("assistant_id", id, in.IfExists, func() (catalog.Assistant, error) { return c.Runs.Catalog.Find(c.ctx, c.owner, id) })
	}
	return assistant, err
}

func (c *call) getAssistant(*none) (catalog.Assistant, error) {
	return c.Runs.Catalog.Find(c.ctx, c.owner, c.assistantID())
}

func (c *call) patchAssistant(in *AssistantPatch) (catalog.Assistant, error) {
	return c.Runs.Catalog.Revise(c.ctx, c.owner, c.assistantID(), in.apply)
}

func (c *call) deleteAssistant(*none) (none, error) {
	withThreads, flagErr := c.flag("delete_threads")
	assistant, err := c.Runs.Catalog.Own(c.ctx, c.owner, c.assistantID())
	if err := cmp.Or(err, flagErr); err != nil {
		return none{}, err
	}
	for withThreads {
		filter := ledger.ThreadFilter{Owner: c.owner, Assistant: assistant.ID}
		threads, err := c.Runs.Ledger.SearchThreads(c.ctx, filter, ledger.ThreadOrder{}, ledger.Page{Limit: c.PageSize})
		if err != nil {
			return none{}, err
		}
		for i := range threads {
			if err := c.Runs.DeleteThread(c.ctx, c.owner, threads[i].ID); err != nil && !wire.IsFault(err) {
				return none{}, err
			}
		}
		withThreads = len(threads) > 0
	}
	return none{}, c.Runs.Catalog.Delete(c.ctx, assistant)
}

// AssistantFilter selects assistants.
type AssistantFilter struct {
	GraphID  string      `json:"graph_id,omitzero"`
	Name     string      `json:"name,omitzero"` // a part of it, in any case
	Metadata wire.Object `json:"metadata,omitzero"`
}

func (f *AssistantFilter) apply(all []catalog.Assistant, err error) ([]catalog.Assistant, error) {
	return slices.DeleteFunc(all, func(a catalog.Assistant) bool {
		return f.GraphID != "" && a.GraphID != f.GraphID ||
			!strings.Contains(strings.ToLower(a.Name), strings.ToLower(f.Name)) || !a.Metadata.Matches(f.Metadata)
	}), err
}

type assistantSearch struct {
	AssistantFilter
	Listing
}

var assistantKeys = map[string]func(a, b catalog.Assistant) int{
	"assistant_id": func(a, b catalog.Assistant) int { return cmp.Compare(a.ID, b.ID) },
	"graph_id":     func(a, b catalog.Assistant) int { return cmp.Compare(a.GraphID, b.GraphID) },
	"name":         func(a, b catalog.Assistant) int { return cmp.Compare(a.Name, b.Name) },
	"created_at":   func(a, b catalog.Assistant) int { return a.Created.Compare(b.Created) },
	"updated_at":   func(a, b catalog.Assistant) int { return a.Updated.Compare(b.Updated) },
}

func (c *call) searchAssistants(in *assistantSearch) (out written[[]catalog.Assistant], err error) {
	found, err := in.apply(c.Runs.Catalog.List(c.ctx, c.owner))
	if err != nil {
		return out, err
	}
	return list(c, &in.Listing, found, "assistant_id", assistantKeys)
}

func (c *call) countAssistants(in *AssistantFilter) (int, error) {
	found, err := in.apply(c.Runs.Catalog.List(c.ctx, c.owner))
	return len(found), err
}

type versionSearch struct {
	Paging
	Metadata wire.Object `json:"metadata,omitzero"`
}

func (c *call) assistantVersions(in *versionSearch) (out written[[]catalog.Assistant], err error) {
	found, err := (&AssistantFilter{Metadata: in.Metadata}).apply(c.Runs.Catalog.Versions(c.ctx, c.owner, c.assistantID()))
	if err != nil {
		return out, err
	}
	return list(c, &Listing{Paging: in.Paging, SortBy: "version"}, found, "version", map[string]func(a, b catalog.Assistant) int{
		"version": func(a, b catalog.Assistant) int { return cmp.Compare(a.Version, b.Version) },
	})
}

type versionChoice struct {
	Version int32 `json:"version"`
}

func (c *call) useVersion(in *versionChoice) (catalog.Assistant, error) {
	return c.Runs.Catalog.Use(c.ctx, c.owner, c.assistantID(), in.Version)
}
