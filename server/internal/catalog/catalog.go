// Package catalog knows what can be run: the server's graphs, and the
// assistants that users make of them.
package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/ledger"
)

// Graph is a graph that speaks JSON.
type Graph = gyre.Graph[json.RawMessage]

// A Catalog is safe for concurrent use.
type Catalog struct {
	stored   ledger.Assistants
	graphs   map[string]*Graph
	defaults map[string]Assistant // by id; every user has them, and nobody can change them

	guarded map[string]bool // the graphs that have a private field which another one shows
}

// New gives each graph the options and a default assistant.
func New(stored ledger.Assistants, graphs []gyre.Hostable, options ...gyre.CompileOption) (*Catalog, error) {
	c := &Catalog{
		stored:   stored,
		graphs:   map[string]*Graph{},
		defaults: map[string]Assistant{},
		guarded:  map[string]bool{},
	}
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
		c.defaults[defaultID(name)] = defaultAssistant(name)
	}
	c.survey()
	return c, nil
}

// survey notes what is costly to ask of a graph again and again.
func (c *Catalog) survey() {
	shown := map[string]bool{}
	for _, graph := range c.graphs {
		for field := range graph.Schema().Properties {
			shown[field] = true
		}
	}
	for name, graph := range c.graphs {
		topology := graph.Topology()
		c.guarded[name] = slices.ContainsFunc(topology.Private, func(field string) bool { return shown[field] })
	}
}

// Graph returns nil if there is no such graph.
func (c *Catalog) Graph(name string) *Graph { return c.graphs[name] }

// Any returns one of the graphs, or nil if there is none.
func (c *Catalog) Any() *Graph {
	for _, graph := range c.graphs {
		return graph
	}
	return nil
}

// Names lists the graphs.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.graphs)) }

// Program returns the engine's side of a graph, or nil.
func (c *Catalog) Program(name string) *engine.Program {
	graph := c.graphs[name]
	if graph == nil {
		return nil
	}
	return hosting.Program(graph).(*engine.Program)
}

// Hiding lists the graphs that keep any of these fields private.
func (c *Catalog) Hiding(fields iter.Seq[string]) []string {
	var graphs []string
	for _, name := range c.Names() {
		schema := c.Program(name).Schema()
		for field := range fields {
			if f := schema.Named(field); f != nil && f.Private {
				graphs = append(graphs, name)
				break
			}
		}
	}
	return graphs
}

// MayShare reports whether two graphs may take turns on a thread. They share its
// fields by name, so one could otherwise serve what the other keeps private, if
// need be by way of a third.
func (c *Catalog) MayShare(a, b string) bool { return a == b || !c.guarded[a] && !c.guarded[b] }
