package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// A claim is the right to write a thread. Every write shows its token.
type claim struct {
	claims      *claims
	thread      checkpoint.Thread
	base, token int64
	last        int64
	// unsure is the error of a write that may have taken effect all the same.
	// The claim no longer knows the thread's last row, and can only be released.
	unsure error

	// Guarded by claims.mu.
	renewed time.Time
	ended   error
	onLost  func()
}

func (c *claim) Thread() checkpoint.Thread { return c.thread }

func (c *claim) OnLost(fn func()) {
	c.claims.mu.Lock()
	defer c.claims.mu.Unlock()
	c.onLost = fn
	if c.ended != nil {
		go fn()
	}
}

// usable returns the reason why the claim can't write, if it is known without asking.
func (c *claim) usable() error {
	c.claims.mu.Lock()
	defer c.claims.mu.Unlock()
	if c.ended != nil {
		return c.ended
	}
	return c.unsure
}

// change runs a write to the end, even if ctx is cancelled, so that its outcome is known.
func (c *claim) change(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	return c.noteOutcome(c.claims.db.writeAs(context.WithoutCancel(ctx), mode|repeatable, fn))
}

// noteOutcome remembers the error of a write that may have taken effect.
func (c *claim) noteOutcome(err error) error {
	if db := c.claims.db; err != nil && db.postgres && db.transient(err) {
		c.unsure = fmt.Errorf("an earlier write has an unknown outcome: %w", err)
	}
	return err
}

// fenced runs a statement that changes nothing unless the claim is alive.
func (c *claim) fenced(t *tx, statement string, args ...any) error {
	changed, err := t.exec(statement, append([]any{c.base, c.token}, args...)...)
	if err == nil && changed == 0 {
		return checkpoint.ErrClaimLost
	}
	return err
}

func (c *claim) Append(ctx context.Context, rows []checkpoint.Row) error {
	if err := c.usable(); err != nil || len(rows) == 0 {
		return err
	}
	last := c.last
	for _, row := range rows {
		if row.Seq < 1 || row.Seq > math.MaxUint32 || last != 0 && row.Seq != last+1 {
			return fmt.Errorf("row %d can't follow row %d", row.Seq, last)
		}
		last = row.Seq
	}
	var err error
	if appender := c.claims.appender; appender != nil {
		err = c.noteOutcome(appender.append(ctx, c, rows))
	} else {
		err = c.appendEach(ctx, rows)
	}
	if err == nil {
		c.last = last
	}
	return err
}

func (c *claim) Rewrite(ctx context.Context, first, last int64, replace []checkpoint.Row) error {
	if err := c.usable(); err != nil {
		return err
	}
	if first, last = max(first, 1), min(last, c.last); first > last {
		first, last = 1, 0
	}
	epoch := rand.Int64()
	var newLast int64
	err := c.change(ctx, shrinking, func(t *tx) error {
		if err := c.lock(t); err != nil {
			return err
		}
		const remove = `DELETE FROM gyre_rows WHERE key > $1 AND key <= $2`
		if _, err := t.exec(remove, c.base, c.base+first-1); err != nil {
			return err
		}
		if _, err := t.exec(remove, c.base+last, c.base+math.MaxUint32); err != nil {
			return err
		}
		for _, row := range replace {
			changed, err := t.exec(`UPDATE gyre_rows SET data = $1 WHERE key = $2 AND key > $3 AND key <= $4`,
				blob(row.Data), c.base+row.Seq, c.base, c.base+last)
			if err != nil {
				return err
			}
			if changed == 0 {
				return fmt.Errorf("row %d can't be replaced: it is not among those kept", row.Seq)
			}
		}
		// This comes last, since renewals wait for it to commit.
		var err error
		newLast, err = selectOne(ctx, t, scalar[int64],
			`UPDATE gyre_threads SET epoch = $1 WHERE base = $2 RETURNING coalesce(`+lastKey+` - base, 0)`, epoch, c.base)
		return err
	})
	if err == nil {
		c.last = newLast
	}
	return err
}

// lock keeps the thread from being taken over until the transaction ends.
func (c *claim) lock(t *tx) error {
	_, err := selectOne(t.ctx, t, scalar[int64], c.claims.sql.check, c.base, c.token)
	if errors.Is(err, sql.ErrNoRows) {
		return checkpoint.ErrClaimLost
	}
	return err
}

func (c *claim) Release(ctx context.Context, summary *checkpoint.Summary) error {
	cs := c.claims
	cs.mu.Lock()
	ended := c.ended
	c.ended = checkpoint.ErrClaimLost
	delete(cs.held, c.token)
	cs.mu.Unlock()
	if ended != nil {
		return ended
	}

	// A release that a power cut undoes is a claim that ends by itself. Only a
	// new summary must last, since deadlines are found by it.
	mode, stored, updated := bare|lazy, c.thread.Summary, c.thread.Updated
	if summary != nil {
		if summary.Status != stored.Status || !summary.Due.Equal(stored.Due) {
			mode = bare
		}
		stored, updated = *summary, time.Now()
	}
	statement, args := cs.sql.release, []any{string(stored.Status), micros(stored.Due), updated.UnixMicro()}
	if c.last == 0 && c.unsure == nil {
		statement, args = cs.sql.remove, nil
	}
	repeated := false
	return c.change(ctx, mode, func(t *tx) error {
		err := c.fenced(t, statement, args...)
		if repeated && errors.Is(err, checkpoint.ErrClaimLost) {
			return nil // the attempt whose reply was lost ended the claim
		}
		repeated = cs.db.postgres
		return err
	})
}
