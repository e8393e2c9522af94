package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/store"
)

func (s items) Scan(ctx context.Context, scan store.Scan, now time.Time, visit func(store.Record) error) (err error) {
	var (
		r     store.Record
		value sql.RawBytes
		query string
		more  []any // the columns that a scan by meaning has after the value
	)
	var valueColumn any = &value
	if s.db.sealer != nil {
		scan.Contains = nil // the database can't look into the values
		valueColumn = s.db.unsealed(storeValue, (*[]byte)(&value), &r.Namespace, &r.Key)
	}
	c := liveItems(scan.Prefix, now)
	if s.db.postgres {
		query, err = s.postgresScan(ctx, c, scan)
		more = []any{&r.Embedder, &r.Score}
	} else {
		query, err = s.sqliteScan(ctx, c, scan)
		more = []any{&r.Embedder, (*packedVector)(&r.Vector), (*packedVector)(&r.Parts)}
	}
	if err != nil {
		return err
	}
	if scan.Near == nil {
		more = nil
	}
	return s.db.stream(ctx, func(rows *sql.Rows) error {
		if err := scanItem(rows, &r, valueColumn, more...); err != nil {
			return err
		}
		r.Value = value
		return visit(r)
	}, query, c.args...)
}

func (s items) postgresScan(ctx context.Context, c *clause, scan store.Scan) (string, error) {
	for _, part := range scan.Contains {
		c.and(`position(?::bytea IN value) > 0`, blob(part))
	}
	more := ``
	order := `updated`
	if scan.Near != nil {
		score, err := s.postgresScore(ctx, c.arg(scan.Near)+`::real[]`)
		if err != nil {
			return "", err
		}
		// No dot product of unit vectors reaches 2.
		more = `, embedder, CASE WHEN embedder = ` + c.arg(blob(scan.Embedder)) + ` THEN ` + score + ` ELSE 2 END AS score`
		order = `score`
		c.and(`embedding IS NOT NULL`)
	}
	query := `SELECT ` + itemColumns + more + ` FROM gyre_store` + c.where()
	if scan.Limit > 0 {
		query += `ORDER BY ` + order + ` DESC, namespace, key LIMIT ` + c.arg(scan.Limit)
	}
	return query, nil
}

// postgresScore returns an expression for a row's [store.Record.Score].
func (s items) postgresScore(ctx context.Context, near string) (string, error) {
	ofWhole, err := s.db.pgvector(ctx, `embedding`, near)
	if err != nil {
		return "", err
	}
	ofPart, err := s.db.pgvector(ctx, `part`, near)
	if err != nil {
		return "", err
	}
	ofBestPart := `(SELECT min(` + ofPart + `) FROM gyre_vectors(parts) AS part)`
	return `-least(` + ofWhole + `, CASE WHEN parts IS NOT NULL THEN ` + ofBestPart + ` END)`, nil
}
