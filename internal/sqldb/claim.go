package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/news"
)

// A claim is the right to write a thread. Every write shows its token.
type claim struct {
	claims *claims
	id     string
	token  int64

	// These are set when it is taken.
	thread checkpoint.Thread
	base   int64

	// These belong to the holder, who makes one write at a time.
	last     int64 // the number of the newest row
	trimmed  bool  // whether it has trimmed the used items, which it does before using any
	finished bool  // whether Finish has released it
	// mayBeReleased is set if a reply to Finish was lost.
	mayBeReleased bool
	// unsure is the error of a write that may have taken effect all the same.
	// The claim no longer knows the thread's last row, and can only be released.
	unsure error

	news    news.Tracker
	reading sync.Mutex // keeps Items from marking as read what a Rewrite puts back meanwhile

	// These are guarded by claims.mu.
	active  bool // whether it is to be renewed
	renewed time.Time
	ended   error
	onLost  func()
}

// scan reads the thread that the claim has just taken.
func (c *claim) scan(rows *sql.Rows) error {
	var found takenThread
	if err := rows.Scan(found.columns()...); err != nil {
		return err
	}
	c.begin(&found)
	return nil
}

// A takenThread is what a claim learns of its thread.
type takenThread struct {
	checkpoint.Thread
	base, waiting int64
	tail          []byte
}

func (t *takenThread) columns() []any {
	return append(threadFields(&t.Thread), &t.base, &t.waiting, &t.tail)
}

func (c *claim) begin(found *takenThread) {
	tail, err := c.claims.db.sealer.open(rowData, found.tail, []any{c.id, found.Last})
	if err != nil {
		tail = found.tail // the damage is reported by Read, and must not keep the thread from being deleted
	}
	c.thread = found.Thread
	c.thread.Tail = checkpoint.Tail(tail)
	c.base = found.base
	c.last = found.Last
	c.news.Announce(found.waiting)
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
	if c.finished {
		return checkpoint.ErrClaimLost
	}
	return c.unsure
}

// change runs a write to the end, even if ctx is cancelled, so that its outcome is known.
func (c *claim) change(ctx context.Context, mode writeMode, fn func(*tx) error) error {
	return c.noteOutcome(c.claims.db.writeAs(context.WithoutCancel(ctx), mode|repeatable, fn))
}

// noteOutcome remembers the error of a write that may have taken effect.
func (c *claim) noteOutcome(err error) error {
	db := c.claims.db
	if err != nil && db.postgres && db.transient(err) {
		c.unsure = fmt.Errorf("an earlier write has an unknown outcome: %w", err)
	}
	return err
}

// hold checks the claim with claims.sql.share or claims.sql.lock. Both keep the thread
// from being taken over until the transaction ends, and the second also keeps senders
// out. It returns the ID of the newest unused item.
func (c *claim) hold(t *tx, statement string) (waiting int64, err error) {
	waiting, err = selectOne(t.ctx, t, scalar[int64], statement, c.base, c.token)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, checkpoint.ErrClaimLost
	}
	return waiting, err
}

func (c *claim) Append(ctx context.Context, rows []checkpoint.Row) error {
	return c.append(ctx, &write{claim: c, rows: rows})
}

// append stores a write's rows, by the shortcut if it can.
func (c *claim) append(ctx context.Context, w *write) error {
	if err := c.usable(); err != nil || len(w.rows) == 0 {
		return err
	}
	last, err := c.lastAfter(w.rows)
	if err != nil {
		return err
	}
	err = c.noteOutcome(c.claims.shortcut.write(context.WithoutCancel(ctx), w))
	if err == nil && !w.appended {
		err = c.change(ctx, growing, func(t *tx) error {
			waiting, err := c.hold(t, c.claims.sql.share)
			if err != nil {
				return err
			}
			c.news.Announce(waiting)
			return c.insert(t, w.rows)
		})
	}
	if err != nil {
		return err
	}
	c.last = last
	return nil
}

// lastAfter checks the numbers of rows to be added, and returns that of the thread's last row then.
func (c *claim) lastAfter(rows []checkpoint.Row) (int64, error) {
	last := c.last
	for _, row := range rows {
		follows := last == 0 || row.Seq == last+1
		if !follows || row.Seq < 1 || row.Seq > math.MaxUint32 {
			return 0, fmt.Errorf("row %d can't follow row %d", row.Seq, last)
		}
		last = row.Seq
	}
	return last, nil
}

// insert adds rows in a transaction that holds the thread. After a lost reply it meets its own rows.
func (c *claim) insert(t *tx, rows []checkpoint.Row) error {
	// A fail-over may keep a claim and lose its latest rows. More would leave a gap.
	stored, err := selectOne(t.ctx, t, scalar[int64], `SELECT `+lastSeq+` FROM gyre_threads WHERE base = $1`, c.base)
	if err != nil {
		return err
	}
	if stored < c.last {
		return fmt.Errorf("%w: the database went back from row %d to row %d", checkpoint.ErrClaimLost, c.last, stored)
	}
	for _, row := range rows {
		const insert = `INSERT INTO gyre_rows (key, data) VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET data = excluded.data`
		if _, err := t.exec(insert, c.base+row.Seq, c.stored(row)); err != nil {
			return err
		}
	}
	return nil
}

// stored returns a row's data as an argument.
func (c *claim) stored(row checkpoint.Row) []byte {
	return c.claims.db.seal(rowData, row.Data, c.id, row.Seq)
}
