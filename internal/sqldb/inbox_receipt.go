package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

func (c *claim) Commit(ctx context.Context, rows []checkpoint.Row, receipt checkpoint.Receipt) error {
	if len(receipt.Used) == 0 && len(receipt.Closed) == 0 {
		return c.Append(ctx, rows)
	}
	if err := c.usable(); err != nil {
		return err
	}
	last, err := c.lastAfter(rows)
	if err != nil {
		return err
	}
	var usedBy int64
	if len(rows) > 0 {
		usedBy = last
	}
	err = c.change(ctx, growing, func(t *tx) error {
		waiting, err := c.hold(t, c.claims.sql.lock)
		if err != nil {
			return err
		}
		c.news.Announce(waiting)
		if err := c.apply(t, receipt, usedBy); err != nil {
			return err
		}
		return c.insert(t, rows)
	})
	if err != nil {
		return err
	}
	c.last = last
	c.trimmed = true
	return nil
}

// apply stores a receipt as that of a row, or of none if the row is 0. Doing so twice is harmless.
func (c *claim) apply(t *tx, receipt checkpoint.Receipt, row int64) error {
	if !c.trimmed {
		if err := c.trim(t); err != nil {
			return err
		}
	}
	if err := c.use(t, receipt.Used, row); err != nil {
		return err
	}
	for _, key := range receipt.Closed {
		if err := c.closeKey(t, key, row); err != nil {
			return err
		}
	}
	return nil
}

// use marks items as used. It keeps the key and data of those that a rollback would put back.
func (c *claim) use(t *tx, ids []int64, row int64) error {
	if len(ids) == 0 {
		return nil
	}
	const restorable = `NOT transient AND CAST($2 AS bigint) > 0`
	update := `UPDATE gyre_inbox SET used_by = $2,
		key = CASE WHEN ` + restorable + ` THEN key END, data = CASE WHEN ` + restorable + ` THEN data END
		WHERE base = $1 AND id IN ` + c.claims.db.integersIn("$3") + ` AND coalesce(used_by, $2) = $2 RETURNING id`
	used, err := selectAll(t.ctx, t, scalar[int64], update, c.base, row, integers(ids))
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !slices.Contains(used, id) {
			return fmt.Errorf("item %d can't be used: it is not waiting in the inbox", id)
		}
	}
	_, err = t.exec(updateWaiting, c.base)
	return err
}

// closeKey takes a key, by adding an item that has nothing else and is used already.
func (c *claim) closeKey(t *tx, key string, row int64) error {
	if key == "" {
		return nil
	}
	lookup := c.claims.db.lookup(key)
	const find = `SELECT used_by IS NULL FROM gyre_inbox WHERE base = $1 AND lookup = $2`
	unused, err := selectOne(t.ctx, t, scalar[bool], find, c.base, lookup)
	if unused {
		return checkpoint.ErrDuplicate
	}
	if !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	const number = `UPDATE gyre_threads SET last_item = last_item + 1 WHERE base = $1 RETURNING last_item`
	id, err := selectOne(t.ctx, t, scalar[int64], number, c.base)
	if err != nil {
		return err
	}
	const insert = `INSERT INTO gyre_inbox (base, id, accepted, sender, transient, used_by, lookup, size)
		VALUES ($1, $2, $3, 0, true, $4, $5, 0)`
	_, err = t.exec(insert, c.base, id, time.Now().UnixMicro(), row, lookup)
	return err
}

// sendingTime is longer than any Send keeps trying. A used item's row stays for that
// long, even with nothing else to remember, so that a late try still finds it.
const sendingTime = 10 * time.Minute

// trim forgets all but the newest items and keys that were used before this claim used any.
func (c *claim) trim(t *tx) error {
	const dropData = `UPDATE gyre_inbox SET key = NULL, data = NULL WHERE base = $1 AND id IN (
		SELECT id FROM gyre_inbox WHERE base = $1 AND used_by <= $2 AND data IS NOT NULL
		ORDER BY used_by DESC, id DESC LIMIT 1000000000 OFFSET $3)`
	if _, err := t.exec(dropData, c.base, c.last, checkpoint.KeptItems); err != nil {
		return err
	}
	const lastForgottenKey = `(SELECT id FROM gyre_inbox WHERE base = $1 AND used_by IS NOT NULL AND lookup IS NOT NULL
		ORDER BY id DESC LIMIT 1 OFFSET $3)`
	const remove = `DELETE FROM gyre_inbox WHERE base = $1 AND data IS NULL AND accepted < $2
		AND (lookup IS NULL OR id <= ` + lastForgottenKey + `)`
	_, err := t.exec(remove, c.base, time.Now().Add(-sendingTime).UnixMicro(), checkpoint.KeptKeys)
	return err
}

// rewindInbox follows a Rewrite that kept the rows from first to last. It returns
// the ID of the newest item that it put back, or 0.
func (c *claim) rewindInbox(t *tx, first, last int64) (int64, error) {
	const dropData = `UPDATE gyre_inbox SET key = NULL, data = NULL WHERE base = $1 AND used_by < $2 AND data IS NOT NULL`
	if _, err := t.exec(dropData, c.base, first); err != nil {
		return 0, err
	}
	const remove = `DELETE FROM gyre_inbox WHERE base = $1 AND used_by > $2 AND data IS NULL`
	if _, err := t.exec(remove, c.base, last); err != nil {
		return 0, err
	}
	const putBack = `UPDATE gyre_inbox SET used_by = NULL WHERE base = $1 AND used_by > $2 RETURNING id`
	ids, err := selectAll(t.ctx, t, scalar[int64], putBack, c.base, last)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	if _, err := t.exec(updateWaiting, c.base); err != nil {
		return 0, err
	}
	return slices.Max(ids), makeDue(t, c.id, time.Now())
}
