package sqldb

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/store"
)

// sqliteScan picks rows from an index alone, and then reads them in the file's
// order. It leaves ranking by meaning to the store.
func (s items) sqliteScan(ctx context.Context, c *clause, scan store.Scan) (_ string, err error) {
	from := byNamespace
	order := ``
	if scan.Limit > 0 && scan.Near == nil && scan.Contains == nil {
		if from, err = s.wayToNewest(ctx, *c, scan.Limit); err != nil {
			return "", err
		}
		order = `ORDER BY updated DESC, namespace, key LIMIT ` + c.arg(scan.Limit)
	}
	c.conditions = []string{`rowid IN (SELECT rowid FROM ` + from + c.where() + order + `)`}
	for _, part := range scan.Contains {
		c.and(`instr(value, ?) > 0`, blob(part))
	}
	more := ``
	if scan.Near != nil {
		more = `, embedder, embedding, parts`
		c.and(`embedding IS NOT NULL`)
	}
	return `SELECT ` + itemColumns + more + ` FROM gyre_store` + c.where(), nil
}

// The ways into SQLite's items. Without statistics it can't choose between them.
const (
	byNamespace = `gyre_store INDEXED BY gyre_items_recent`
	byTime      = `gyre_store INDEXED BY gyre_items_newest`
)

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
