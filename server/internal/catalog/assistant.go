package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/suggest"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// An Assistant is a graph with settings.
type Assistant struct {
	ID string
	Definition
	Version          int
	Created, Updated time.Time

	newest int // its highest version, which need not be the current one
}

// A Definition is what differs between an assistant's versions. The names in
// the tags are the stored format.
type Definition struct {
	Graph       string         `json:"graph_id"`
	Name        string         `json:"name"`
	Description *string        `json:"description"`
	Config      Config         `json:"config"`
	Settings    rawjson.Object `json:"context"` // what nodes read with [gyre.Setting]
	Metadata    rawjson.Object `json:"metadata"`
}

// Config holds the options that an assistant and a run can both have. The names
// in the tags are the stored format.
type Config struct {
	// Defaults are settings that yield to any others of the same name.
	Defaults    rawjson.Object `json:"configurable,omitzero"`
	StepLimit   int            `json:"recursion_limit,omitzero"`
	Concurrency int            `json:"max_concurrency,omitzero"`

	// These only label a run.
	Tags     []string       `json:"tags,omitzero"`
	Metadata rawjson.Object `json:"metadata,omitzero"`
	RunName  string         `json:"run_name,omitzero"`
}

// Check refuses negative limits.
func (c Config) Check() error {
	if c.StepLimit < 0 {
		return fault.Invalid("Config.StepLimit", "must be positive")
	}
	if c.Concurrency < 0 {
		return fault.Invalid("Config.Concurrency", "must be positive")
	}
	return nil
}

// Over fills in what c leaves open from an assistant's config.
func (c Config) Over(base Config) Config {
	if base.Defaults != nil {
		c.Defaults = rawjson.Merge(base.Defaults, c.Defaults)
	}
	if base.Metadata != nil {
		c.Metadata = rawjson.Merge(base.Metadata, c.Metadata)
	}
	c.StepLimit = cmp.Or(c.StepLimit, base.StepLimit)
	c.Concurrency = cmp.Or(c.Concurrency, base.Concurrency)
	c.Tags = slices.Concat(base.Tags, c.Tags)
	c.RunName = cmp.Or(c.RunName, base.RunName)
	return c
}

func defaultID(graph string) string { return uid.Named("assistant:" + graph) }

func defaultAssistant(graph string) Assistant {
	now := time.Now().UTC()
	definition := Definition{
		Graph:    graph,
		Name:     graph,
		Settings: rawjson.Object{},
		Metadata: rawjson.Object{"created_by": rawjson.Quote("system")},
	}
	return Assistant{ID: defaultID(graph), Definition: definition, Version: 1, Created: now, Updated: now}
}

// Find returns an owner's assistant by its id, or a default one by its graph's name.
func (c *Catalog) Find(ctx context.Context, owner, name string) (Assistant, error) {
	if c.graphs[name] != nil {
		return c.defaults[defaultID(name)], nil
	}
	id, ok := uid.Canonical(name)
	if !ok {
		return Assistant{}, fault.New(fault.KindNotFound, "assistant or graph %q not found%s", name, suggest.Hint(name, c.Names()))
	}
	if assistant, ok := c.defaults[id]; ok {
		return assistant, nil
	}
	stored, err := c.stored.Assistant(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && stored.Owner != owner {
		return Assistant{}, fault.NotFound("assistant", name)
	}
	if err != nil {
		return Assistant{}, err
	}
	return decode(stored)
}

// Resolve is Find for an assistant whose graph must still be served.
func (c *Catalog) Resolve(ctx context.Context, owner, name string) (Assistant, *Graph, error) {
	assistant, err := c.Find(ctx, owner, name)
	if err != nil {
		return Assistant{}, nil, err
	}
	graph := c.graphs[assistant.Graph]
	if graph == nil {
		return Assistant{}, nil, fault.NotFound("graph", assistant.Graph)
	}
	return assistant, graph, nil
}

// List returns all that an owner can run, in no order.
func (c *Catalog) List(ctx context.Context, owner string) ([]Assistant, error) {
	stored, err := c.stored.Assistants(ctx, owner)
	if err != nil {
		return nil, err
	}
	own, err := decodeAll(stored)
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq(own, maps.Values(c.defaults)), nil
}

func decode(stored ledger.Assistant) (Assistant, error) {
	a := Assistant{ID: stored.ID, Version: stored.Version, Created: stored.Created, Updated: stored.Updated, newest: stored.Newest}
	err := codec.Unmarshal(stored.Data, &a.Definition)
	return a, err
}

func decodeAll(stored []ledger.Assistant) ([]Assistant, error) {
	all := make([]Assistant, 0, len(stored))
	for _, version := range stored {
		assistant, err := decode(version)
		if err != nil {
			return nil, err
		}
		all = append(all, assistant)
	}
	return all, nil
}
