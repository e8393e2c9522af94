package sqldb

import (
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/ledger"
)

func (l serverLedger) SearchThreads(ctx context.Context, filter ledger.ThreadFilter, order ledger.ThreadOrder, page ledger.Page) ([]ledger.Thread, error) {
	from, c, err := l.matching(ctx, filter)
	if err != nil {
		return nil, err
	}
	keys := map[ledger.ThreadKey][]string{
		ledger.ByCreated:      {`t.created`, `t.id`},
		ledger.ByUpdated:      {`t.updated`, `t.id`},
		ledger.ByStateUpdated: {`t.state_updated`, `t.id`},
		ledger.ByStatus:       {`CASE WHEN t.active > 0 THEN 'busy' ELSE t.status END`, `t.id`},
		ledger.ByID:           {`t.id`},
	}[order.By]
	if order.By == ledger.ByCreated && len(filter.Metadata) > 0 {
		keys = []string{`m.created`, `m.thread`} // the same, and already in order
	}
	direction := ` DESC`
	if order.Ascending {
		direction = ` ASC`
	}
	query := selectServed + from + c.where() + `ORDER BY ` + strings.Join(keys, direction+`, `) + direction + c.page(page)
	return selectAll(ctx, l.db, scanServed, query, c.args...)
}

func (l serverLedger) CountThreads(ctx context.Context, filter ledger.ThreadFilter) (int, error) {
	from, c, err := l.matching(ctx, filter)
	if err != nil {
		return 0, err
	}
	return selectOne(ctx, l.db, scalar[int], `SELECT count(*) FROM `+from+c.where(), c.args...)
}

// matching returns the tables and conditions for a filter.
func (l serverLedger) matching(ctx context.Context, f ledger.ThreadFilter) (from string, c *clause, err error) {
	from, c = `gyre_server_threads t`, &clause{}
	owner := `t.owner = ?`
	if len(f.IDs) > 0 || f.Status == ledger.ThreadBusy {
		owner = l.db.pick(`+`, ``) + owner // keeps SQLite off the owner's indexes, as a better one applies
	}
	c.and(owner+` AND NOT t.is_temporary AND NOT t.is_deleted`, blob(f.Owner))
	if len(f.IDs) > 0 {
		ids := make([]string, len(f.IDs))
		for i, id := range f.IDs {
			ids[i] = c.arg(id)
		}
		c.and(`t.id IN (` + strings.Join(ids, ", ") + `)`)
	}
	if f.Graph != "" {
		c.and(`t.graph = ?`, blob(f.Graph))
	}
	if f.Assistant != "" {
		c.and(`t.assistant = ?`, blob(f.Assistant))
	}
	switch f.Status {
	case "":
	case ledger.ThreadBusy:
		c.and(`t.active > 0 AND t.next_at > 0`)
	case ledger.ThreadIdle:
		c.and(`t.active = 0 AND t.status = 'idle'`)
	default:
		c.and(`t.active = 0 AND t.status <> 'idle' AND t.status = ?`, string(f.Status))
	}
	for _, term := range f.Values {
		c.and(`t.value_terms LIKE ?`, "%"+termText(term)+"%")
	}
	if len(f.Metadata) == 0 {
		return from, c, nil
	}

	rarest, err := l.rarest(ctx, f.Metadata)
	c.and(`m.term = ? AND t.id = m.thread`, int64(rarest))
	for _, term := range f.Metadata {
		if term != rarest {
			c.and(`EXISTS (SELECT 1 FROM gyre_server_terms WHERE term = ? AND created = m.created AND thread = m.thread)`, int64(term))
		}
	}
	return `gyre_server_terms m CROSS JOIN ` + from, c, err
}

// rarest returns the term that a search should start from.
func (l serverLedger) rarest(ctx context.Context, terms []ledger.Term) (ledger.Term, error) {
	rarest, least := terms[0], math.MaxInt
	if len(terms) == 1 {
		return rarest, nil
	}
	for _, term := range terms {
		count, err := selectOne(ctx, l.db, scalar[int],
			`SELECT count(*) FROM (SELECT 1 FROM gyre_server_terms WHERE term = $1 LIMIT 2000) AS some_terms`, int64(term))
		if err != nil {
			return 0, err
		}
		if count < least {
			rarest, least = term, count
		}
	}
	return rarest, nil
}

// termText writes terms so that each can be found with LIKE.
func termText(terms ...ledger.Term) string {
	text := []byte{' '}
	for _, term := range terms {
		text = append(strconv.AppendInt(text, int64(term), 36), ' ')
	}
	return string(text)
}
