package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A reader holds about this much of a log at a time.
const (
	batchesPerRead = 16
	bytesPerRead   = 256 << 10
)

func (t threadTx) Append(b ledger.Batch) error {
	_, err := t.exec(`INSERT INTO gyre_ledger_events VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		t.thread, b.Last, b.First, b.Run, micros(b.Closed), t.db.seal(eventData, b.Data, t.thread, b.Last))
	return err
}

func (t threadTx) Close(seq int64, now time.Time) error {
	_, err := t.exec(`UPDATE gyre_ledger_events SET closed = $1 WHERE thread = $2 AND closed IS NULL
		AND last_seq = (SELECT max(last_seq) FROM gyre_ledger_events WHERE thread = $2 AND last_seq <= $3)`, micros(now), t.thread, seq)
	return err
}

// appendAtOnce is Append in one round trip, for Postgres. It locks the thread
// before the run as every change does, and locking the run reads it afresh.
const appendAtOnce = `WITH
	thread AS (SELECT id FROM gyre_ledger_threads WHERE id = $1 FOR UPDATE),
	ours AS (SELECT FROM gyre_ledger_runs WHERE id = $4 AND thread = (SELECT id FROM thread) AND attempt = $7 AND status = 'running' FOR SHARE),
	added AS (INSERT INTO gyre_ledger_events SELECT $1, $2, $3, $4, $5, $6 FROM ours ON CONFLICT DO NOTHING)
	UPDATE gyre_ledger_threads SET seq = greatest(seq, $2) WHERE id = $1 AND EXISTS (SELECT FROM ours)`

func (l serverLedger) Append(ctx context.Context, batch ledger.Batch, attempt int) error {
	if l.db.postgres {
		return l.db.writeAs(ctx, bare, func(t *tx) error {
			return t.execOr(ledger.ErrConflict, appendAtOnce,
				batch.Thread, batch.Last, batch.First, batch.Run, micros(batch.Closed),
				l.db.seal(eventData, batch.Data, batch.Thread, batch.Last), attempt)
		})
	}
	return l.db.writeAs(ctx, repeatable, func(t *tx) error {
		// The thread comes first: its lock keeps the run from changing hands.
		err := t.execOr(ledger.ErrConflict, `UPDATE gyre_ledger_threads SET seq = $1 WHERE id = $2`, batch.Last, batch.Thread)
		if err != nil {
			return err
		}
		_, err = selectOne(ctx, t, scalar[int],
			`SELECT 1 FROM gyre_ledger_runs WHERE id = $1 AND attempt = $2 AND status = 'running'`, batch.Run, attempt)
		if errors.Is(err, sql.ErrNoRows) {
			return ledger.ErrConflict
		}
		if err != nil {
			return err
		}
		return threadTx{t, batch.Thread}.Append(batch)
	})
}

var errEnough = errors.New("enough was read")

func (l serverLedger) Batches(ctx context.Context, f ledger.BatchFilter) (batches []ledger.Batch, more bool, err error) {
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
