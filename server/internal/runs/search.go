package runs

import (
	"context"
	"maps"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// maxConditions bounds the work of one search.
const maxConditions = 64

// A ThreadFilter selects among the threads that the caller may read. A zero field selects all.
type ThreadFilter struct {
	IDs              []string
	Graph, Assistant string
	Status           ledger.ThreadStatus
	// Metadata and Values match as [rawjson.Object.Matches] does. The latter is
	// held against the state as the last run or edit left it.
	Metadata, Values rawjson.Object

	own bool // it leaves out those that only the caller's role reaches
}

// Threads returns a page of the threads that match.
func (c *Client) Threads(ctx context.Context, filter ThreadFilter, order ledger.ThreadOrder, page ledger.Page) ([]*Thread, error) {
	matching, err := c.ledgerFilter(ctx, &filter)
	if err != nil {
		return nil, err
	}
	stored, err := c.service.ledger.SearchThreads(ctx, matching, order, page)
	if err != nil {
		return nil, err
	}
	return decodeEach(stored, c.service.decodeThread)
}

// CountThreads counts the threads that match.
func (c *Client) CountThreads(ctx context.Context, filter ThreadFilter) (int, error) {
	matching, err := c.ledgerFilter(ctx, &filter)
	if err != nil {
		return 0, err
	}
	return c.service.ledger.CountThreads(ctx, matching)
}

func (c *Client) ledgerFilter(ctx context.Context, f *ThreadFilter) (ledger.ThreadFilter, error) {
	filter := c.visibleThreads()
	if f.own {
		filter.AlsoOwners = nil
	}
	filter.IDs = f.IDs
	filter.Graph = f.Graph
	filter.Assistant = f.Assistant
	filter.Status = f.Status
	filter.Metadata = f.Metadata.Terms()
	filter.Values = f.Values.Terms()
	if len(filter.Metadata)+len(filter.Values) > maxConditions {
		return filter, fault.Invalid("metadata and values", "have more than %d conditions", maxConditions)
	}
	if len(filter.Values) == 0 {
		return filter, nil
	}
	// A field may have become private since a thread was indexed.
	filter.NotGraphs = c.service.catalog.Hiding(maps.Keys(f.Values))
	return filter, c.service.indexStates(ctx, filter)
}
