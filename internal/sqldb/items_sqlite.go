package sqldb

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/store"
)

// sqliteScan leaves ranking by meaning to the store.
func (s items) sqliteScan(ctx context.Context, c *clause, scan store.Scan) (_ string, err error) {
	var from, order string
	if scan.Limit > 0 && scan.Near == nil && scan.Contains == nil {
		from, err = s.wayToNewest(ctx, *c, scan.Limit)
		order = `ORDER BY updated DESC, namespace, key LIMIT ` + c.arg(scan.Limit)
	} else {
		from, err = s.wayToAll(ctx, scan.Prefix)
	}
	if from != inFileOrder {
		// Picked from an index alone, the rows are still read in the file's order.
		c.conditions = []string{`rowid IN (SELECT rowid FROM ` + from + c.where() + order + `)`}
	}
	for _, part := range scan.Contains {
		c.and(`instr(value, ?) > 0`, blob(part))
	}
	last := `NULL`
	if scan.Near != nil {
		last = `embedding`
		c.and(`embedding IS NOT NULL`)
	}
	return `SELECT ` + itemColumns + `, ` + last + ` FROM ` + inFileOrder + c.where(), err
}

// The ways into SQLite's items. Without statistics it can't choose among them.
const (
	inFileOrder = `gyre_items NOT INDEXED`
	byNamespace = `gyre_items INDEXED BY gyre_items_recent`
	byTime      = `gyre_items INDEXED BY gyre_items_newest`
)

// wayToAll returns the quicker way to every item under a prefix. An index only
// costs time if they are most of the table, which has at most max(rowid) rows.
func (s items) wayToAll(ctx context.Context, prefix string) (string, error) {
	var c clause
	c.hasPrefix(`namespace`, prefix)
	query := `SELECT 2 * count(*) > (SELECT coalesce(max(rowid), 0) FROM gyre_items) FROM gyre_items` + c.where()
	most, err := selectOne(ctx, s.db, scalar[bool], query, c.args...)
	if most {
		return inFileOrder, err
	}
	return byNamespace, err
}

// wayToNewest returns the quicker way to the newest n items that c selects.
// That is by time if they are many, and n of them are among the store's latest.
// Finding out reads at most twice what going by namespace would.
func (s items) wayToNewest(ctx context.Context, c clause, n int) (string, error) {
	c.args = slices.Clip(c.args)
	many := c.arg(20 * int64(n))
	latest := `(SELECT namespace, expires FROM ` + byTime + ` ORDER BY updated DESC LIMIT ` + many + `)`
	moreThan := func(count, from string) string {
		return `(SELECT 1 FROM ` + from + c.where() + `LIMIT 1 OFFSET ` + count + `) IS NOT NULL`
	}
	query := `SELECT CASE WHEN ` + moreThan(many, byNamespace) + ` THEN ` + moreThan(c.arg(n), latest) + ` ELSE 0 END`
	dense, err := selectOne(ctx, s.db, scalar[bool], query, c.args...)
	if dense {
		return byTime, err
	}
	return byNamespace, err
}
