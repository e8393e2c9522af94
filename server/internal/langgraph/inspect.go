package langgraph

import (
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/inspect"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// inspectRoutes are Gyre's own. They tell the studio what LangGraph's shapes can't hold.
func (a *API) inspectRoutes() []route {
	return []route{
		op("GET /assistants/{assistant_id}/topology", "Get a graph with its subgraphs and breakpoints", (*call).getTopology),
		op("POST /threads/find", "Find threads by words in their metadata or first input", (*call).findThreads),
		op("GET /threads/{thread_id}/trace/{checkpoint_id}", "Get what each task did after a checkpoint", (*call).getTrace),
		op("GET /threads/{thread_id}/trace/{checkpoint_id}/{inner_id}", "Get a subgraph's state within a trace", (*call).getTracedState),
	}
}

// A topology is a drawing whose subgraphs stay inside their nodes, so that no name is ambiguous.
type topology struct {
	Nodes []topologyNode `json:"nodes"`
	Edges []drawnEdge    `json:"edges"`
}

type topologyNode struct {
	Name        string `json:"name"`
	BreakBefore bool   `json:"interrupt_before,omitzero"`
	BreakAfter  bool   `json:"interrupt_after,omitzero"`
	Subgraph    any    `json:"subgraph,omitzero"` // a topology
}

func (c *call) getTopology(*none) (topology, error) {
	_, graph, err := c.client.Resolve(c.ctx, c.assistantID())
	if err != nil {
		return topology{}, err
	}
	return newTopology(graph.Topology()), nil
}

func newTopology(t gyre.Topology) topology {
	shown := topology{Edges: []drawnEdge{}}
	for _, n := range t.Nodes {
		node := topologyNode{Name: n.Name, BreakBefore: n.BreakBefore, BreakAfter: n.BreakAfter}
		if n.Subgraph != nil {
			node.Subgraph = newTopology(*n.Subgraph)
		}
		shown.Nodes = append(shown.Nodes, node)
	}
	for _, e := range t.Edges {
		shown.Edges = append(shown.Edges, drawnEdge{e.From, e.To, e.Label, e.Conditional})
	}
	return shown
}

type threadQuery struct {
	ThreadFilter
	Paging
	Query string `json:"query,omitzero"`
}

type findings struct {
	Threads []finding `json:"threads"`
	// Next is the offset at which the search goes on, if it does.
	Next int `json:"next_offset,omitzero"`
}

type finding struct {
	ID       string              `json:"thread_id"`
	Status   ledger.ThreadStatus `json:"status"`
	Updated  time.Time           `json:"updated_at"`
	Metadata rawjson.Object      `json:"metadata"`
	Opening  string              `json:"opening,omitzero"`
}

func (c *call) findThreads(in *threadQuery) (findings, error) {
	filter, err := c.threadFilter(&in.ThreadFilter)
	if err != nil {
		return findings{}, err
	}
	page, err := c.page(in.Paging)
	if err != nil {
		return findings{}, err
	}
	found, next, err := c.Inspector.Find(c.ctx, c.client, inspect.Query{Filter: filter, Text: in.Query, Page: page})
	out := findings{Threads: []finding{}, Next: next}
	for _, t := range found {
		out.Threads = append(out.Threads, finding{t.ID, t.Status, t.Updated, outline(t.Thread).Metadata, t.Opening})
	}
	return out, err
}

func (c *call) getTrace(*none) (inspect.TracedStep, error) {
	return c.Inspector.Trace(c.ctx, c.client, c.threadID, c.r.PathValue("checkpoint_id"))
}

func (c *call) getTracedState(*none) (rawjson.Object, error) {
	return c.Inspector.SubgraphState(c.ctx, c.client, c.threadID, c.r.PathValue("checkpoint_id"), c.r.PathValue("inner_id"))
}
