package langgraph

import (
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// maxExtractions bounds the paths that one search extracts.
const maxExtractions = 64

// ThreadFilter selects threads.
type ThreadFilter struct {
	IDs      []string            `json:"ids,omitzero"`
	Metadata rawjson.Object      `json:"metadata,omitzero"`
	Values   rawjson.Object      `json:"values,omitzero"`
	Status   ledger.ThreadStatus `json:"status,omitzero"`
}

func (c *call) threadFilter(in *ThreadFilter) (runs.ThreadFilter, error) {
	filter := runs.ThreadFilter{IDs: in.IDs, Status: in.Status, Values: in.Values}
	filter.Graph, filter.Assistant, filter.Metadata = unstamp(in.Metadata)
	if err := c.parseIDs("ids", filter.IDs); err != nil {
		return filter, err
	}
	return filter, fault.OneOf("status", in.Status, ledger.ThreadIdle, ledger.ThreadBusy, ledger.ThreadInterrupted, ledger.ThreadError)
}

func (c *call) countThreads(in *ThreadFilter) (int, error) {
	filter, err := c.threadFilter(in)
	if err != nil {
		return 0, err
	}
	return c.client.CountThreads(c.ctx, filter)
}

type threadSearch struct {
	ThreadFilter
	Listing
	Extract map[string]string `json:"extract,omitzero"`
}

var threadKeys = map[string]ledger.ThreadKey{
	"created_at": ledger.ByCreated, "updated_at": ledger.ByUpdated, "state_updated_at": ledger.ByStateUpdated,
	"status": ledger.ByStatus, "thread_id": ledger.ByID,
}

func (c *call) searchThreads(in *threadSearch) (out written[[]threadView], err error) {
	if len(in.Extract) > maxExtractions {
		return out, fault.Invalid("extract", "has more than %d paths", maxExtractions)
	}
	filter, err := c.threadFilter(&in.ThreadFilter)
	if err != nil {
		return out, err
	}
	page, err := c.page(in.Paging)
	if err != nil {
		return out, err
	}
	key, ascending, err := sorting(&in.Listing, threadKeys)
	if err != nil {
		return out, err
	}
	if err := checkSelect[threadView](in.Select); err != nil {
		return out, err
	}
	order := ledger.ThreadOrder{By: key, Ascending: ascending}
	threads, err := c.client.Threads(c.ctx, filter, order, ledger.Page{Limit: page.Limit + 1, Offset: page.Offset})
	if err != nil {
		return out, err
	}
	if in.Select != nil && in.Extract != nil {
		in.Select = append(in.Select, "extracted")
	}
	return replyPage(c, turn(c, page, threads), in.Select, func(t *runs.Thread) (threadView, error) { return c.viewFound(t, in) })
}

// viewFound describes one result of a search, and reads its state only if that is to be shown.
func (c *call) viewFound(t *runs.Thread, in *threadSearch) (threadView, error) {
	showsState := in.Select == nil || in.Extract != nil || slices.ContainsFunc(in.Select, isState)
	if !showsState {
		return outline(t), nil
	}
	v, err := c.viewThread(t)
	if err != nil {
		if c.ctx.Err() != nil {
			return v, err
		}
		// One thread that can't be read must not hide the rest, or itself.
		_, v.Error = c.explain(err)
	}
	if in.Extract == nil {
		return v, nil
	}
	whole, err := codec.Marshal(v)
	if err != nil {
		return v, err
	}
	v.Extracted = rawjson.Object{}
	for name, path := range in.Extract {
		v.Extracted[name] = follow(whole, path)
	}
	return v, nil
}

func isState(field string) bool { return field == "interrupts" || strings.HasPrefix(field, "values") }
