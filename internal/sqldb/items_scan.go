package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/gyregraph/gyre/store"
)

func (s items) Scan(ctx context.Context, scan store.Scan, now time.Time, visit func(store.Record) error) (err error) {
	var (
		r     store.Record
		value sql.RawBytes
		query string
		last  any // the column after the value, which is NULL unless the scan is by meaning
	)
	c := liveItems(scan.Prefix, now)
	if s.db.postgres {
		query, err = s.postgresScan(ctx, c, scan)
		last = &r.Score
	} else {
		query, err = s.sqliteScan(ctx, c, scan)
		last = (*packedVector)(&r.Vector)
	}
	if err != nil {
		return err
	}
	if scan.Near == nil {
		last = new(any)
	}
	return s.db.stream(ctx, func(rows *sql.Rows) error {
		if err := scanItem(rows, &r, &value, last); err != nil {
			return err
		}
		r.Value = value
		return visit(r)
	}, query, c.args...)
}

// sqliteScan picks rows from an index alone, and then reads them in the file's
// order. It leaves ranking by meaning to the store.
func (s items) sqliteScan(ctx context.Context, c *clause, scan store.Scan) (_ string, err error) {
	index, order := byNamespace, ``
	if scan.Limit > 0 && scan.Near == nil && scan.Contains == nil {
		if index, err = s.indexForNewest(ctx, *c, scan.Limit); err != nil {
			return "", err
		}
		order = `ORDER BY updated DESC, namespace, key LIMIT ` + c.arg(scan.Limit)
	}
	picked := `SELECT rowid FROM ` + index + c.where() + order
	c.conditions = []string{`rowid IN (` + picked + `)`}
	for _, part := range scan.Contains {
		c.and(`instr(value, ?) > 0`, blob(part))
	}
	last := `NULL`
	if scan.Near != nil {
		last = `embedding`
		c.and(`embedding IS NOT NULL`)
	}
	return `SELECT ` + itemColumns + `, ` + last + ` FROM gyre_items` + c.where(), nil
}

// The two ways into SQLite's items. Without statistics it can't choose between them.
const (
	byNamespace = `gyre_items INDEXED BY gyre_items_recent`
	byTime      = `gyre_items INDEXED BY gyre_items_newest`
)

// indexForNewest returns the quicker way to the newest n items that c selects.
// That is by time if they are many, and n of them are among the store's latest.
// Finding out reads at most twice what going by namespace would.
func (s items) indexForNewest(ctx context.Context, c clause, n int) (string, error) {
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

func (s items) postgresScan(ctx context.Context, c *clause, scan store.Scan) (string, error) {
	for _, part := range scan.Contains {
		c.and(`position(?::bytea IN value) > 0`, blob(part))
	}
	last, order := `NULL`, `updated`
	if scan.Near != nil {
		distance, err := s.db.pgvector(ctx, `embedding`, c.arg(scan.Near)+`::real[]`)
		if err != nil {
			return "", err
		}
		last, order = `-`+distance+` AS score`, `score`
		c.and(`embedding IS NOT NULL`)
	}
	query := `SELECT ` + itemColumns + `, ` + last + ` FROM gyre_items` + c.where()
	if scan.Limit > 0 {
		query += `ORDER BY ` + order + ` DESC, namespace, key LIMIT ` + c.arg(scan.Limit)
	}
	return query, nil
}
