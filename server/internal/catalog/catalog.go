// Package catalog knows what can be run: the server's graphs, and the
// assistants that users make of them.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/suggest"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// Graph is a graph that speaks JSON.
type Graph = gyre.Graph[json.RawMessage]

// A Catalog is safe for concurrent use.
type Catalog struct {
	stored   ledger.Assistants
	graphs   map[string]*Graph
	defaults map[string]Assistant // by id; every user has them, and nobody can change them
	guarded  map[string]bool      // the graphs that have a private field which another one shows
	flows    map[string]bool      // the entrypoints
}

// Settings is what differs between an assistant's versions.
type Settings struct {
	GraphID     string      `json:"graph_id"`
	Name        string      `json:"name"`
	Description *string     `json:"description"`
	Config      wire.Config `json:"config"`
	Context     wire.Object `json:"context"`
	Metadata    wire.Object `json:"metadata"`
}

// An Assistant is a graph with settings.
type Assistant struct {
	ID string `json:"assistant_id"`
	Settings
	Version int       `json:"version"`
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`

	newest int
}

// New gives each graph the options and a default assistant.
func New(stored ledger.Assistants, graphs []gyre.Hostable, options ...gyre.CompileOption) (*Catalog, error) {
	c := &Catalog{stored: stored, graphs: map[string]*Graph{}, defaults: map[string]Assistant{}}
	now := time.Now().UTC()
	for _, hosted := range graphs {
		name := hosted.Name()
		if name == "" {
			return nil, errors.New("a graph has no name: compile it with gyre.WithName")
		}
		if c.graphs[name] != nil {
			return nil, fmt.Errorf("two graphs are named %q: tell them apart with gyre.WithName", name)
		}
		graph, err := hosted.JSON().With(options...)
		if err != nil {
			return nil, fmt.Errorf("graph %q: %w", name, err)
		}
		c.graphs[name] = graph
		settings := Settings{GraphID: name, Name: name, Context: wire.Object{}, Metadata: wire.Object{"created_by": wire.Quote("system")}}
		c.defaults[defaultID(name)] = Assistant{ID: defaultID(name), Settings: settings, Version: 1, Created: now, Updated: now}
	}
	c.survey()
	return c, nil
}

func (c *Catalog) survey() {
	shown := map[string]bool{}
	for _, graph := range c.graphs {
		for field := range graph.Schema().Properties {
			shown[field] = true
		}
	}
	c.guarded, c.flows = map[string]bool{}, map[string]bool{}
	for name, graph := range c.graphs {
		topology := graph.Topology()
		c.flows[name] = len(topology.Nodes) == 3 && topology.Nodes[1].Name == name
		c.guarded[name] = slices.ContainsFunc(topology.Private, func(field string) bool { return shown[field] })
	}
}

// IsEntrypoint reports whether a graph is one node of its own name.
func (c *Catalog) IsEntrypoint(graph string) bool { return c.flows[graph] }

// MayShare reports whether two graphs may take turns on a thread. They share its
// fields by name, so one could otherwise serve what the other keeps private, if
// need be by way of a third.
func (c *Catalog) MayShare(a, b string) bool { return a == b || !c.guarded[a] && !c.guarded[b] }

func defaultID(graph string) string { return uid.Named("assistant:" + graph) }

// Graph returns nil if there is no such graph.
func (c *Catalog) Graph(name string) *Graph { return c.graphs[name] }

// Names lists the graphs.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.graphs)) }

// Find returns an owner's assistant by its id, or a default one by its graph's name.
func (c *Catalog) Find(ctx context.Context, owner, name string) (Assistant, error) {
	if c.graphs[name] != nil {
		return c.defaults[defaultID(name)], nil
	}
	id, ok := uid.Canonical(name)
	if !ok {
		return Assistant{}, wire.Refuse(http.StatusNotFound, "assistant or graph %q not found%s", name, suggest.Hint(name, c.Names()))
	}
	if assistant, ok := c.defaults[id]; ok {
		return assistant, nil
	}
	stored, err := c.stored.Assistant(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && stored.Owner != owner {
		err = wire.NotFound("assistant", name)
	}
	if err != nil {
		return Assistant{}, err
	}
	return decode(stored)
}

// Resolve is Find for an assistant whose graph must still be served.
func (c *Catalog) Resolve(ctx context.Context, owner, name string) (Assistant, *Graph, error) {
	assistant, err := c.Find(ctx, owner, name)
	if err == nil && c.graphs[assistant.GraphID] == nil {
		err = wire.NotFound("graph", assistant.GraphID)
	}
	return assistant, c.graphs[assistant.GraphID], err
}

// List returns all that an owner can run, in no order.
func (c *Catalog) List(ctx context.Context, owner string) ([]Assistant, error) {
	own, err := decodeAll(c.stored.Assistants(ctx, owner))
	return slices.AppendSeq(own, maps.Values(c.defaults)), err
}

func decode(stored ledger.Assistant) (Assistant, error) {
	a := Assistant{ID: stored.ID, Version: stored.Version, Created: stored.Created, Updated: stored.Updated, newest: stored.Newest}
	err := codec.Unmarshal(stored.Data, &a.Settings)
	return a, err
}

func decodeAll(stored []ledger.Assistant, err error) ([]Assistant, error) {
	all := make([]Assistant, len(stored))
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = decode(stored[i])
	}
	return all, err
}
