package sqldb

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// Finish implements [checkpoint.Finisher].
func (c *claim) Finish(ctx context.Context, rows []checkpoint.Row, summary *checkpoint.Summary) error {
	if err := c.usable(); err != nil {
		return err
	}
	// A renewal that found the claim released would report it as lost.
	c.setActive(false)
	w := &write{claim: c, rows: rows, release: true, summary: summary}
	err := c.append(ctx, w)
	if w.repeated && errors.Is(err, checkpoint.ErrClaimLost) && c.isStored(ctx, rows[len(rows)-1]) {
		c.finished = true // by the try whose reply was lost
		return nil
	}
	c.finished = err == nil && w.released
	c.mayBeReleased = w.repeated
	c.setActive(!c.finished)
	return err
}

// isStored reports whether the thread is known to have this very row.
func (c *claim) isStored(ctx context.Context, row checkpoint.Row) bool {
	page, err := c.claims.db.Read(context.WithoutCancel(ctx), c.id, row.Seq+1, 1)
	return err == nil && len(page.Rows) == 1 && page.Rows[0].Seq == row.Seq && bytes.Equal(page.Rows[0].Data, row.Data)
}

func (c *claim) setActive(active bool) {
	c.claims.mu.Lock()
	defer c.claims.mu.Unlock()
	c.active = active && c.ended == nil
}

func (c *claim) Release(ctx context.Context, summary *checkpoint.Summary) error {
	if err := c.end(); err != nil || c.finished {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	w := &write{claim: c, release: true, summary: summary, repeated: c.mayBeReleased}
	var err error
	if c.empty() {
		err = c.removeUnused(ctx, w)
	} else {
		err = c.claims.shortcut.write(ctx, w)
	}
	if err != nil || w.released {
		return err
	}
	return c.change(ctx, 0, func(t *tx) error {
		waiting, err := c.hold(t, c.claims.sql.lock)
		if w.repeated && errors.Is(err, checkpoint.ErrClaimLost) {
			return nil // the try whose reply was lost ended the claim
		}
		if err != nil {
			return err
		}
		w.repeated = c.claims.db.postgres
		return c.releaseLocked(t, summary, waiting)
	})
}

// end stops renewing the claim, or returns the reason why it has ended before.
func (c *claim) end() error {
	cs := c.claims
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.ended != nil {
		return c.ended
	}
	c.ended = checkpoint.ErrClaimLost
	c.active = false
	delete(cs.held, c.token)
	return nil
}

// empty reports whether the thread is known to have no rows.
func (c *claim) empty() bool { return c.last == 0 && c.unsure == nil }

// removeUnused releases an empty thread by deleting it, if it never had an item.
func (c *claim) removeUnused(ctx context.Context, w *write) error {
	tries := 0
	return c.change(ctx, bare|lazy, func(t *tx) error {
		tries++
		w.repeated = w.repeated || tries > 1 && c.claims.db.postgres
		removed, err := t.exec(`DELETE FROM gyre_threads`+c.claims.sql.held+` AND last_item = 0`, c.base, c.token)
		w.released = removed > 0
		return err
	})
}

// releaseLocked is the general release, of a thread whose newest unused item is known.
func (c *claim) releaseLocked(t *tx, summary *checkpoint.Summary, waiting int64) error {
	if c.empty() && waiting == 0 {
		return t.execEach([]string{
			`DELETE FROM gyre_inbox WHERE base = $1`,
			`DELETE FROM gyre_threads WHERE base = $1`,
		}, c.base)
	}
	status, due := summaryArgs(summary)
	if _, err := t.exec(releaseThread+` WHERE base = $1 AND holder = $2`, c.base, c.token, status, due, time.Now().UnixMicro()); err != nil {
		return err
	}
	if waiting > c.news.Read() {
		return makeDue(t, c.id, time.Now())
	}
	return nil
}

// releaseThread takes [summaryArgs] as $3 and $4, and the time as $5.
const releaseThread = `UPDATE gyre_threads SET expires = 0,
	status = coalesce(CAST($3 AS text), status),
	due = CASE WHEN CAST($3 AS text) IS NULL THEN due ELSE $4 END,
	updated = CASE WHEN CAST($3 AS text) IS NULL THEN updated ELSE $5 END`

// summaryArgs is a summary as arguments. The status is NULL if there is no summary.
func summaryArgs(summary *checkpoint.Summary) (status *string, due *int64) {
	if summary == nil {
		return nil, nil
	}
	if !summary.Due.IsZero() {
		due = new(summary.Due.UnixMicro())
	}
	return new(string(summary.Status)), due
}
