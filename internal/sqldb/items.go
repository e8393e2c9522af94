package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/store"
)

// Memory returns the database as long-term memory.
func (db *DB) Memory() store.Backend { return items{db} }

type items struct{ db *DB }

const itemColumns = `namespace, key, created, updated, expires, value`

// scanItem reads [itemColumns]. The value may be a *[]byte or a *sql.RawBytes.
func scanItem(rows *sql.Rows, r *store.Record, value any, more ...any) error {
	columns := []any{&r.Namespace, &r.Key, (*instant)(&r.Created), (*instant)(&r.Updated), (*instant)(&r.Expires), value}
	return rows.Scan(append(columns, more...)...)
}

// liveItems starts a clause for the items under a prefix.
func liveItems(prefix string, now time.Time) *clause {
	var c clause
	c.hasPrefix(`namespace`, prefix)
	c.and(`(expires IS NULL OR expires > ?)`, now.UnixMicro())
	return &c
}

// change runs one statement that is safe to repeat.
func (s items) change(ctx context.Context, mode writeMode, statement string, args ...any) (changed int64, err error) {
	err = s.db.writeAs(ctx, mode|bare, func(t *tx) (err error) {
		changed, err = t.exec(statement, args...)
		return err
	})
	return changed, err
}

func (s items) Put(ctx context.Context, r store.Record) error {
	return s.PutMany(ctx, []store.Record{r})
}

func (s items) PutMany(ctx context.Context, records []store.Record) error {
	// In one order, so that two batches never wait for each other's rows.
	records = slices.SortedFunc(slices.Values(records), func(a, b store.Record) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Key, b.Key))
	})
	var c clause
	rows := make([]string, len(records))
	for i, r := range records {
		var columns []string
		for _, value := range []any{
			blob(r.Namespace), blob(r.Key), micros(r.Created), micros(r.Updated), micros(r.Expires),
			s.db.seal(storeValue, r.Value, r.Namespace, r.Key), r.TTL.Microseconds(),
			blob(r.Embedder), s.db.vector(r.Vector), s.db.parts(&r),
		} {
			columns = append(columns, c.arg(value))
		}
		rows[i] = `(` + strings.Join(columns, `, `) + `)`
	}
	_, err := s.change(ctx, growing, `
		INSERT INTO gyre_store (`+itemColumns+`, ttl, embedder, embedding, parts) VALUES `+strings.Join(rows, `, `)+`
		ON CONFLICT (namespace, key) DO UPDATE SET
			created = CASE WHEN gyre_store.expires <= excluded.updated THEN excluded.created ELSE gyre_store.created END,
			updated = excluded.updated, expires = excluded.expires, value = excluded.value, ttl = excluded.ttl,
			embedder = excluded.embedder, embedding = excluded.embedding, parts = excluded.parts`, c.args...)
	return err
}

func (s items) Get(ctx context.Context, id store.ID, now time.Time) (store.Record, bool, error) {
	scan := func(rows *sql.Rows) (r store.Record, err error) {
		err = scanItem(rows, &r, s.db.unsealed(storeValue, &r.Value, id.Namespace, id.Key))
		return r, err
	}
	c := liveItems("", now)
	c.and(`namespace = ? AND key = ?`, blob(id.Namespace), blob(id.Key))
	r, err := selectOne(ctx, s.db, scan, `SELECT `+itemColumns+` FROM gyre_store`+c.where(), c.args...)
	if errors.Is(err, sql.ErrNoRows) {
		return r, false, nil
	}
	return r, err == nil, err
}

func (s items) Delete(ctx context.Context, id store.ID) error {
	_, err := s.change(ctx, shrinking, `DELETE FROM gyre_store WHERE namespace = $1 AND key = $2`, blob(id.Namespace), blob(id.Key))
	return err
}

func (s items) Clear(ctx context.Context, prefix string) error {
	var c clause
	c.hasPrefix(`namespace`, prefix)
	for {
		if n, err := s.deleteSome(ctx, shrinking, c, 1000); n == 0 || err != nil {
			return err
		}
	}
}

func (s items) Sweep(ctx context.Context, now time.Time, limit int) (int, error) {
	var c clause
	c.and(`expires <= ?`, now.UnixMicro())
	return s.deleteSome(ctx, 0, c, limit)
}

// deleteSome keeps a large delete from holding up the runs that share the database.
func (s items) deleteSome(ctx context.Context, mode writeMode, c clause, limit int) (int, error) {
	row := s.db.pick(`rowid`, `ctid`)
	some := `SELECT ` + row + ` FROM gyre_store` + c.where() + `LIMIT ` + c.arg(limit)
	amongThose := s.db.pick(` IN (`+some+`)`, ` = ANY (ARRAY (`+some+` FOR UPDATE))`)
	deleted, err := s.change(ctx, mode, `DELETE FROM gyre_store WHERE `+row+amongThose, c.args...)
	return int(deleted), err
}

func (s items) Refresh(ctx context.Context, ids []store.ID, now time.Time) error {
	return s.db.writeAs(ctx, bare, func(t *tx) error {
		for _, id := range ids {
			const refresh = `UPDATE gyre_store SET expires = ttl + $3 WHERE namespace = $1 AND key = $2 AND expires > $3`
			if _, err := t.exec(refresh, blob(id.Namespace), blob(id.Key), now.UnixMicro()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Namespaces reads ever larger pages, since Postgres sends all of a result
// however little of it is wanted.
func (s items) Namespaces(ctx context.Context, prefix string, now time.Time, visit func(string) bool) error {
	from := prefix
	for limit := 16; ; limit = min(4*limit, 4096) {
		c := liveItems("", now)
		c.and(`namespace >= ? AND namespace < ?`, blob(from), blob(prefix+"\xff"))
		query := `SELECT DISTINCT namespace FROM gyre_store` + c.where() + `ORDER BY namespace LIMIT ` + c.arg(limit)
		page, err := selectAll(ctx, s.db, scalar[string], query, c.args...)
		for _, namespace := range page {
			if !visit(namespace) {
				return nil
			}
			from = namespace + "\x00" // the least that sorts after it
		}
		if len(page) < limit {
			return err
		}
	}
}
