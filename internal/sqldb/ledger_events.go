package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A reader holds about this much of a log at a time.
const (
	batchesPerRead = 16
	bytesPerRead   = 256 << 10
)

func (t threadTx) Append(b ledger.Batch) error {
	_, err := t.exec(`INSERT INTO gyre_ledger_events VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`, t.batchValues(&b)...)
	return err
}

// batchValues returns a batch's columns as arguments.
func (t threadTx) batchValues(b *ledger.Batch) []any {
	return []any{t.thread, b.Last, b.First, b.Run, micros(b.Closed), t.db.seal(eventData, b.Data, t.thread, b.Last)}
}

func (t threadTx) Close(seq int64, now time.Time) error {
	_, err := t.exec(`UPDATE gyre_ledger_events SET closed = $1 WHERE thread = $2 AND closed IS NULL
		AND last_seq = (SELECT max(last_seq) FROM gyre_ledger_events WHERE thread = $2 AND last_seq <= $3)`, micros(now), t.thread, seq)
	return err
}

func (l serverLedger) Append(ctx context.Context, batches []ledger.Batch) (map[string]bool, error) {
	var added map[string]bool
	mode := repeatable
	appendAll := appendEach
	if l.db.postgres {
		mode = bare
		appendAll = appendAtOnce
	}
	err := l.db.writeAs(ctx, mode, func(t *tx) error {
		added = make(map[string]bool, len(batches))
		return appendAll(t, batches, added)
	})
	return added, err
}

func appendEach(t *tx, batches []ledger.Batch, added map[string]bool) error {
	const advance = `UPDATE gyre_ledger_threads SET seq = $1 WHERE id = $2
		AND EXISTS (SELECT 1 FROM gyre_ledger_runs WHERE id = $3 AND attempt = $4 AND status = 'running')`
	for _, b := range batches {
		ours, err := t.exec(advance, b.Last, b.Thread, b.Run, b.Attempt)
		if err != nil {
			return err
		}
		if ours == 0 {
			continue
		}
		if err := (threadTx{t, b.Thread}).Append(b); err != nil {
			return err
		}
		added[b.Run] = true
	}
	return nil
}

// appendAtOnce is appendEach in one statement, for Postgres.
func appendAtOnce(t *tx, batches []ledger.Batch, added map[string]bool) error {
	var threads, runs []string
	var attempts, firsts, lasts []int64
	var data [][]byte
	// Going in the order of the threads keeps two calls from waiting for each other.
	byThread := func(a, b ledger.Batch) int { return strings.Compare(a.Thread, b.Thread) }
	for _, b := range slices.SortedFunc(slices.Values(batches), byThread) {
		threads = append(threads, b.Thread)
		runs = append(runs, b.Run)
		attempts = append(attempts, int64(b.Attempt))
		firsts = append(firsts, b.First)
		lasts = append(lasts, b.Last)
		data = append(data, t.db.seal(eventData, b.Data, b.Thread, b.Last))
	}
	return t.each(func(rows *sql.Rows) error {
		run, err := scalar[string](rows)
		added[run] = true
		return err
	}, `SELECT * FROM gyre_append_events($1, $2, $3, $4, $5, $6)`, threads, runs, attempts, firsts, lasts, data)
}

var errEnough = errors.New("enough was read")

func (l serverLedger) Batches(ctx context.Context, f ledger.BatchFilter) (batches []ledger.Batch, more bool, err error) {
	if l.shared != nil {
		batches, err := l.shared.batches.get(f)
		tooLarge := slices.ContainsFunc(batches, func(b ledger.Batch) bool { return b.Data == nil })
		if err == nil && !tooLarge {
			return batches, len(batches) == batchesPerRead, nil
		}
	}
	var c clause
	c.and(`t.id = ? AND t.owner = ? AND e.thread = t.id AND e.last_seq > ?`, f.Thread, blob(f.Owner), f.After)
	if f.Run != "" {
		c.and(`e.run = ?`, f.Run)
	}
	query := `SELECT e.run, e.first_seq, e.last_seq, e.data FROM gyre_ledger_threads t CROSS JOIN gyre_ledger_events e` +
		c.where() + `ORDER BY e.last_seq LIMIT ` + c.arg(batchesPerRead)
	err = l.db.read(ctx, func(t *tx) error {
		batches = nil
		size := 0
		return t.each(func(rows *sql.Rows) error {
			b := ledger.Batch{Thread: f.Thread}
			if err := rows.Scan(&b.Run, &b.First, &b.Last, l.db.unsealed(eventData, &b.Data, f.Thread, &b.Last)); err != nil {
				return err
			}
			batches = append(batches, b)
			size += len(b.Data)
			if size > bytesPerRead || len(batches) == batchesPerRead {
				return errEnough
			}
			return nil
		}, query, c.args...)
	})
	if errors.Is(err, errEnough) {
		return batches, true, nil
	}
	return batches, false, err
}

func (l serverLedger) Trim(ctx context.Context, before time.Time) error {
	const chunk = 100 // so that other writers get their turns
	for {
		closed, err := selectAll(ctx, l.db, func(rows *sql.Rows) (b ledger.Batch, err error) {
			err = rows.Scan(&b.Thread, &b.Last)
			return b, err
		}, `SELECT thread, last_seq FROM gyre_ledger_events WHERE closed < $1 ORDER BY closed LIMIT $2`, micros(before), chunk)
		if len(closed) == 0 {
			return err
		}
		err = l.db.writeAs(ctx, repeatable|lazy, func(t *tx) error {
			for _, b := range closed {
				if _, err := t.exec(`DELETE FROM gyre_ledger_events WHERE thread = $1 AND last_seq <= $2`, b.Thread, b.Last); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}
