package sqldb

import (
	"context"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/ledger"
)

// sortColumns ends each order with the id, which breaks ties.
var sortColumns = map[ledger.ThreadKey][]string{
	ledger.ByCreated:      {`t.created`, `t.id`},
	ledger.ByUpdated:      {`t.updated`, `t.id`},
	ledger.ByStateUpdated: {`t.state_updated`, `t.id`},
	ledger.ByStatus:       {`CASE WHEN t.active > 0 THEN 'busy' ELSE t.status END`, `t.id`},
	ledger.ByRoleAsked:    {`t.role_asked`, `t.id`},
	ledger.ByID:           {`t.id`},
}

func (l serverLedger) SearchThreads(ctx context.Context, f ledger.ThreadFilter, order ledger.ThreadOrder, page ledger.Page) ([]ledger.Thread, error) {
	c, err := l.matching(ctx, f)
	if err != nil {
		return nil, err
	}
	keys := sortColumns[order.By]
	direction := ` DESC`
	if order.Ascending {
		direction = ` ASC`
	}
	query := selectLedgerThreads + c.where() + `ORDER BY ` + strings.Join(keys, direction+`, `) + direction + c.page(page)
	return selectAll(ctx, l.db, l.db.scanLedgerThread, query, c.args...)
}

func (l serverLedger) CountThreads(ctx context.Context, filter ledger.ThreadFilter) (int, error) {
	c, err := l.matching(ctx, filter)
	if err != nil {
		return 0, err
	}
	return selectOne(ctx, l.db, scalar[int], `SELECT count(*) FROM gyre_ledger_threads t`+c.where(), c.args...)
}

// matching returns the conditions for a filter.
func (l serverLedger) matching(ctx context.Context, f ledger.ThreadFilter) (*clause, error) {
	c := &clause{}
	rarest, rare, err := l.rarest(ctx, f.Metadata)
	if err != nil {
		return nil, err
	}
	for _, term := range f.Metadata {
		if rare && term == rarest {
			c.and(`t.id IN (SELECT thread FROM gyre_ledger_terms WHERE term = ?)`, l.db.term(term))
		} else {
			c.and(`EXISTS (SELECT 1 FROM gyre_ledger_terms WHERE term = ? AND thread = t.id)`, l.db.term(term))
		}
	}
	owner := `t.owner`
	if rare || len(f.IDs) > 0 || f.Status == ledger.ThreadBusy || f.AskedRole != "" {
		owner = l.db.pick(`+`, ``) + owner // keeps SQLite off the owner's indexes, as a better one applies
	}
	if f.AlsoOwners == nil {
		c.and(owner+` = ?`, blob(f.Owner))
	} else {
		from := max(*f.AlsoOwners, "\x00") // no user's name is empty
		c.and(`(`+owner+` = ? OR `+owner+` >= ? AND `+owner+` < ?)`, blob(f.Owner), blob(from), blob(*f.AlsoOwners+"\xff"))
	}
	c.and(`NOT t.is_temporary AND NOT t.is_deleted`)
	if f.AskedRole != "" {
		c.and(`t.role_asked IS NOT NULL AND t.asked_roles LIKE ?`, "%"+string(ledger.Roles("").With(f.AskedRole))+"%")
	}
	if len(f.IDs) > 0 {
		c.in(`t.id`, f.IDs)
	}
	if f.Graph != "" {
		c.and(`t.graph = ?`, blob(f.Graph))
	}
	for _, graph := range f.NotGraphs {
		c.and(`t.graph <> ?`, blob(graph))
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
		c.and(`t.value_terms LIKE ?`, "%"+l.db.termText(term)+"%")
	}
	return c, nil
}

// rarest returns the term that the fewest threads have, and whether they are so
// few that a search should start from them. Otherwise it does better to go
// through the threads in order, as it soon has a page.
func (l serverLedger) rarest(ctx context.Context, terms []ledger.Term) (rarest ledger.Term, rare bool, err error) {
	least := 2000
	for _, term := range terms {
		count, err := selectOne(ctx, l.db, scalar[int],
			`SELECT count(*) FROM (SELECT 1 FROM gyre_ledger_terms WHERE term = $1 LIMIT $2) AS some_terms`, l.db.term(term), least)
		if err != nil {
			return 0, false, err
		}
		if count < least {
			rarest = term
			rare = true
			least = count
		}
	}
	return rarest, rare, nil
}

// termText writes terms so that each can be found with LIKE.
func (db *DB) termText(terms ...ledger.Term) string {
	stored := make([]int64, len(terms))
	for i, term := range terms {
		stored[i] = db.term(term)
	}
	return joinTerms(stored)
}

const termBase = 36

func joinTerms(terms []int64) string {
	text := []byte{' '}
	for _, term := range terms {
		text = append(strconv.AppendInt(text, term, termBase), ' ')
	}
	return string(text)
}
