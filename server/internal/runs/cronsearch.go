package runs

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// A CronFilter selects among the caller's crons. A zero field selects all.
type CronFilter struct {
	Assistant, Thread string
	Enabled           *bool
	Metadata          rawjson.Object
}

// A CronOrder sorts crons, with ties broken by id.
type CronOrder struct {
	ledger.CronOrder
	// ByEnd sorts by the end of the plan, in place of the key.
	ByEnd bool
}

// readsPlans reports whether the filter has conditions that the ledger can't check.
func (f *CronFilter) readsPlans() bool { return f.Enabled != nil || len(f.Metadata) > 0 }

func (f *CronFilter) matches(plan *Plan) bool {
	return (f.Enabled == nil || *f.Enabled == plan.IsEnabled()) && plan.Metadata.Matches(f.Metadata)
}

func (c *Client) cronFilter(f *CronFilter) ledger.CronFilter {
	return ledger.CronFilter{Owner: c.owner(), Assistant: f.Assistant, Thread: f.Thread}
}

// Crons returns a page of the crons that match. It reads no more than it takes to
// fill the page, unless they are sorted by their ends.
func (c *Client) Crons(ctx context.Context, filter CronFilter, order CronOrder, page ledger.Page) ([]*Cron, error) {
	if !filter.readsPlans() && !order.ByEnd {
		stored, err := c.service.ledger.SearchCrons(ctx, c.cronFilter(&filter), order.CronOrder, page)
		if err != nil {
			return nil, err
		}
		return decodeEach(stored, decodeCron)
	}
	var found []*Cron
	for cron, err := range c.matchingCrons(ctx, &filter, order.CronOrder) {
		if err != nil {
			return nil, err
		}
		found = append(found, cron)
		if !order.ByEnd && len(found)-page.Offset == page.Limit {
			break
		}
	}
	if order.ByEnd {
		slices.SortFunc(found, func(a, b *Cron) int { return cmp.Or(a.Plan.End.Compare(b.Plan.End), cmp.Compare(a.ID, b.ID)) })
		if !order.Ascending {
			slices.Reverse(found)
		}
	}
	found = found[min(page.Offset, len(found)):]
	return found[:min(page.Limit, len(found))], nil
}

// CountCrons counts the crons that match.
func (c *Client) CountCrons(ctx context.Context, filter CronFilter) (int, error) {
	if !filter.readsPlans() {
		return c.service.ledger.CountCrons(ctx, c.cronFilter(&filter))
	}
	count := 0
	for _, err := range c.matchingCrons(ctx, &filter, ledger.CronOrder{}) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

// matchingCrons yields the crons that match, and reads ever larger pages as the loop goes on.
func (c *Client) matchingCrons(ctx context.Context, filter *CronFilter, order ledger.CronOrder) iter.Seq2[*Cron, error] {
	return func(yield func(*Cron, error) bool) {
		for page := (ledger.Page{Limit: 32}); ; page.Limit *= 2 {
			stored, err := c.service.ledger.SearchCrons(ctx, c.cronFilter(filter), order, page)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range stored {
				cron, err := decodeCron(&stored[i])
				if (err != nil || filter.matches(&cron.Plan)) && !yield(cron, err) {
					return
				}
			}
			if len(stored) < page.Limit {
				return
			}
			page.Offset += page.Limit
		}
	}
}
