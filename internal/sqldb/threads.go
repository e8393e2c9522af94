package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/checkpoint"
)

const (
	// threadColumns are the columns of gyre_threads for [threadFields].
	threadColumns = `id, epoch, created, updated, status, due, ` + lastSeq

	// These describe the newest row of a thread.
	lastRow = ` FROM gyre_rows WHERE key > base AND key <= base + 4294967295 ORDER BY key DESC LIMIT 1`
	lastKey = `(SELECT key` + lastRow + `)`
	lastSeq = `coalesce(` + lastKey + ` - base, 0)`
)

func threadFields(t *checkpoint.Thread) []any {
	return []any{&t.ID, &t.Epoch, (*instant)(&t.Created), (*instant)(&t.Updated), &t.Status, (*instant)(&t.Due), &t.Last}
}

func scanThread(rows *sql.Rows) (t checkpoint.Thread, err error) {
	err = rows.Scan(threadFields(&t)...)
	return t, err
}

// tailSize is how much of a thread's newest row a claim reads. A sealed row opens only whole.
func (db *DB) tailSize() int {
	if db.sealer != nil {
		return 1 << 30
	}
	return checkpoint.TailSize
}

// tailColumn is an expression for that much of it.
func (db *DB) tailColumn() string {
	size := strconv.Itoa(db.tailSize())
	tail := db.pick(`substr(data, -`+size+`)`, `substring(data FROM greatest(length(data) - `+size+`, 0) + 1)`)
	return `(SELECT ` + tail + lastRow + `)`
}

// readPage is one statement, so that the epoch, which comes as row 0, belongs to the rows.
const readPage = `
	SELECT 0, epoch, NULL FROM gyre_threads WHERE id = $1
	UNION ALL
	SELECT * FROM (
		SELECT key & 4294967295, 0, data FROM gyre_rows
		WHERE key > (SELECT base FROM gyre_threads WHERE id = $1)
		  AND key <= (SELECT base + $2 FROM gyre_threads WHERE id = $1)
		ORDER BY key DESC LIMIT $3
	) AS page`

// Read implements [checkpoint.Saver].
func (db *DB) Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error) {
	newest := min(max(before, 1)-1, math.MaxUint32)
	var page checkpoint.Page
	err := db.read(ctx, func(t *tx) error {
		page = checkpoint.Page{}
		return t.each(func(rows *sql.Rows) error {
			var row checkpoint.Row
			var epoch int64
			err := rows.Scan(&row.Seq, &epoch, db.unsealed(rowData, &row.Data, thread, &row.Seq))
			if row.Seq == 0 {
				page.Epoch = epoch
			} else {
				page.Rows = append(page.Rows, row)
			}
			return err
		}, readPage, blob(thread), newest, max(limit, 0))
	})
	if err != nil {
		return checkpoint.Page{}, err
	}
	// SQL doesn't promise that a union keeps the order of its parts.
	slices.SortFunc(page.Rows, func(a, b checkpoint.Row) int { return cmp.Compare(b.Seq, a.Seq) })
	return page, nil
}

// List implements [checkpoint.Saver].
func (db *DB) List(ctx context.Context, query checkpoint.Query) ([]checkpoint.Thread, error) {
	var c clause
	c.and(lastKey + ` IS NOT NULL`)
	if query.After >= query.Prefix {
		// With two lower bounds SQLite may seek to the lesser one.
		c.and(`id > ? AND id < ?`, blob(query.After), blob(query.Prefix+"\xff"))
	} else {
		c.hasPrefix(`id`, query.Prefix)
	}
	if query.Status != "" {
		c.and(`status = ?`, string(query.Status))
	}
	if !query.UpdatedBefore.IsZero() {
		c.and(`updated < ?`, micros(query.UpdatedBefore))
	}
	if !query.DueBy.IsZero() {
		c.and(`due <= ?`, micros(query.DueBy))
	}
	statement := `SELECT ` + threadColumns + ` FROM gyre_threads` + c.where() + `ORDER BY id`
	if query.Limit > 0 {
		statement += ` LIMIT ` + c.arg(query.Limit)
	}
	return selectAll(ctx, db, scanThread, statement, c.args...)
}
