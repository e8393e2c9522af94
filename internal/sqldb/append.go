package sqldb

import (
	"context"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/checkpoint"
)

// appendEach adds rows to a SQLite file, whose writer groups the commits.
func (c *claim) appendEach(ctx context.Context, rows []checkpoint.Row) error {
	var mode writeMode
	if len(rows) == 1 {
		mode = bare
	}
	return c.change(ctx, mode, func(t *tx) error {
		for _, row := range rows {
			if err := c.fenced(t, c.claims.sql.append, row.Seq, blob(row.Data)); err != nil {
				return err
			}
		}
		return nil
	})
}

// An appender adds rows to Postgres. While every connection has an append, those
// that arrive share the next statement rather than wait for one each.
type appender struct {
	lanes chan struct{} // one for each connection

	mu    sync.Mutex
	queue []*appending
}

type appending struct {
	claim *claim
	rows  []checkpoint.Row
	done  chan error
}

// maxGroupBytes keeps a small step from waiting for many large ones.
const maxGroupBytes = 1 << 20

func (a *appender) append(ctx context.Context, c *claim, rows []checkpoint.Row) error {
	own := &appending{c, rows, make(chan error, 1)}
	a.mu.Lock()
	a.queue = append(a.queue, own)
	a.mu.Unlock()
	for {
		select {
		case err := <-own.done:
			return err
		case a.lanes <- struct{}{}:
		}
		group, waits := a.take(own)
		c.claims.appendAll(context.WithoutCancel(ctx), group)
		if <-a.lanes; !waits {
			return <-own.done
		}
	}
}

// take returns the oldest appends, and whether own is still among the rest.
// It takes none if another caller has taken own.
func (a *appender) take(own *appending) (group []*appending, waits bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := slices.Index(a.queue, own)
	if at < 0 {
		return nil, false
	}
	n := 0
	for size := 0; n < min(len(a.queue), maxGroup) && size < maxGroupBytes; n++ {
		for _, row := range a.queue[n].rows {
			size += len(row.Data)
		}
	}
	group = slices.Clone(a.queue[:n])
	a.queue = slices.Delete(a.queue, 0, n)
	return group, at >= n
}

// appendAll gives each append of a group its outcome.
func (cs *claims) appendAll(ctx context.Context, group []*appending) {
	if len(group) == 0 {
		return
	}
	var bases, tokens, seqs, held []int64
	var data [][]byte
	for _, a := range group {
		bases = append(bases, a.claim.base)
		for _, row := range a.rows {
			tokens, seqs, data = append(tokens, a.claim.token), append(seqs, row.Seq), append(data, blob(row.Data))
		}
	}
	err := cs.db.writeAs(ctx, bare|repeatable, func(t *tx) (err error) {
		held, err = selectAll(t.ctx, t, scalar[int64], cs.sql.append, bases, tokens, seqs, data)
		return err
	})
	for _, a := range group {
		switch {
		case err != nil && len(group) > 1 && !cs.db.transient(err): // it may be another's fault
			cs.appendAll(ctx, []*appending{a})
		case err == nil && !slices.Contains(held, a.claim.token):
			a.done <- checkpoint.ErrClaimLost
		default:
			a.done <- err
		}
	}
}
