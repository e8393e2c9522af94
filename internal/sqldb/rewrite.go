package sqldb

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gyregraph/gyre/checkpoint"
)

func (c *claim) Rewrite(ctx context.Context, first, last int64, replace []checkpoint.Row) error {
	first = max(first, 1)
	last = min(last, c.last)
	if first > last {
		first, last = 1, 0
	}
	var putBack int64
	err := c.rewrite(ctx, first, last, replace, func(t *tx, last int64) error {
		newest, err := c.rewindInbox(t, first, last)
		putBack = max(putBack, newest) // a second try finds that the first has put them back
		return err
	})
	if err == nil && putBack != 0 {
		c.reading.Lock()
		defer c.reading.Unlock()
		c.news.PutBack(putBack)
	}
	return err
}

func (c *claim) Clear(ctx context.Context) error {
	clearInbox := func(t *tx, _ int64) error {
		return t.execEach([]string{`DELETE FROM gyre_inbox WHERE base = $1`, updateWaiting}, c.base)
	}
	// A disk may be too full to delete a long thread at once. Then it goes in
	// pieces from its end, each of which makes more room.
	for piece := c.last; ; piece /= 2 {
		err := c.shortenTo(ctx, piece)
		if err == nil {
			err = c.rewrite(ctx, 1, 0, nil, clearInbox)
		}
		if err == nil || piece <= 1 || !c.claims.db.full(err) {
			return err
		}
	}
}

// shortenTo deletes the newest rows, so many at a time, until the last is numbered no higher than that.
func (c *claim) shortenTo(ctx context.Context, piece int64) error {
	for c.last > piece {
		if err := c.rewrite(ctx, 1, c.last-piece, nil, func(*tx, int64) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// rewrite keeps the rows from first to last, and then has changeInbox follow suit, given the last row that is left.
func (c *claim) rewrite(ctx context.Context, first, last int64, replace []checkpoint.Row, changeInbox func(*tx, int64) error) error {
	if err := c.usable(); err != nil {
		return err
	}
	epoch := rand.Int64()
	var newLast, lastItem int64
	err := c.change(ctx, shrinking, func(t *tx) error {
		if _, err := c.hold(t, c.claims.sql.share); err != nil {
			return err
		}
		if err := c.rewriteRows(t, first, last, replace); err != nil {
			return err
		}
		// This comes after the slow part, since renewals and senders wait from here to the commit.
		const update = `UPDATE gyre_threads SET epoch = $1 WHERE base = $2 RETURNING ` + lastSeq + `, last_item`
		if err := t.one(into(&newLast, &lastItem), update, epoch, c.base); err != nil || lastItem == 0 {
			return err
		}
		return changeInbox(t, newLast)
	})
	if err != nil {
		return err
	}
	c.last = newLast
	return nil
}

func (c *claim) rewriteRows(t *tx, first, last int64, replace []checkpoint.Row) error {
	const remove = `DELETE FROM gyre_rows WHERE key > $1 AND key <= $2`
	if _, err := t.exec(remove, c.base, c.base+first-1); err != nil {
		return err
	}
	if _, err := t.exec(remove, c.base+last, c.base+math.MaxUint32); err != nil {
		return err
	}
	for _, row := range replace {
		const update = `UPDATE gyre_rows SET data = $1 WHERE key = $2 AND key > $3 AND key <= $4`
		changed, err := t.exec(update, c.stored(row), c.base+row.Seq, c.base, c.base+last)
		if err != nil {
			return err
		}
		if changed == 0 {
			return fmt.Errorf("row %d can't be replaced: it is not among those kept", row.Seq)
		}
	}
	return nil
}
