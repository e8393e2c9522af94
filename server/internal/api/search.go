package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// maxTerms bounds the conditions and the extractions of one search.
const maxTerms = 64

// ThreadFilter selects threads.
type ThreadFilter struct {
	IDs      []string            `json:"ids,omitzero"`
	Metadata wire.Object         `json:"metadata,omitzero"`
	Values   wire.Object         `json:"values,omitzero"`
	Status   ledger.ThreadStatus `json:"status,omitzero"`
}

func (c *call) threadFilter(in *ThreadFilter) (ledger.ThreadFilter, error) {
	graph, assistant, metadata := runs.Unstamp(in.Metadata)
	filter := ledger.ThreadFilter{
		Owner: c.owner, IDs: in.IDs, Graph: graph, Assistant: assistant, Status: in.Status,
		Metadata: metadata.Terms(), Values: in.Values.Terms(),
	}
	if len(filter.Metadata)+len(filter.Values) > maxTerms {
		return filter, wire.Invalid("metadata and values", "have more than %d conditions", maxTerms)
	}
	return filter, cmp.Or(c.parseIDs("ids", in.IDs),
		wire.OneOf("status", in.Status, ledger.ThreadIdle, ledger.ThreadBusy, ledger.ThreadInterrupted, ledger.ThreadError))
}

func (c *call) countThreads(in *ThreadFilter) (int, error) {
	filter, err := c.threadFilter(in)
	if err != nil {
		return 0, err
	}
	return c.Runs.Ledger.CountThreads(c.ctx, filter)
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
	filter, filterErr := c.threadFilter(&in.ThreadFilter)
	page, pageErr := c.page(in.Paging)
	key, ascending, sortErr := sorting(&in.Listing, threadKeys)
	if len(in.Extract) > maxTerms {
		err = wire.Invalid("extract", "has more than %d paths", maxTerms)
	}
	if err := cmp.Or(err, filterErr, pageErr, sortErr, checkSelect[threadView](in.Select)); err != nil {
		return out, err
	}
	threads, err := c.Runs.Ledger.SearchThreads(c.ctx, filter, ledger.ThreadOrder{By: key, Ascending: ascending},
		ledger.Page{Limit: page.Limit + 1, Offset: page.Offset})
	if err != nil {
		return out, err
	}

	view := outline
	if in.Select == nil || in.Extract != nil || slices.ContainsFunc(in.Select, isState) {
		view = c.viewThread
	}
	if in.Select != nil && in.Extract != nil {
		in.Select = append(in.Select, "extracted")
	}
	return replyPage(c, turn(c, page, threads), in.Select, func(t *ledger.Thread) (threadView, error) {
		v, err := view(t)
		if err != nil && c.ctx.Err() == nil && v.Metadata != nil {
			// One thread that can't be read must not hide the rest, or itself.
			v.Error, err = c.explain(err).Message, nil
		}
		if err != nil || in.Extract == nil {
			return v, err
		}
		whole, err := codec.Marshal(v)
		v.Extracted = wire.Object{}
		for name, path := range in.Extract {
			v.Extracted[name] = follow(whole, path)
		}
		return v, err
	})
}

func isState(field string) bool { return field == "interrupts" || strings.HasPrefix(field, "values") }
