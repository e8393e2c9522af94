package sqldb

import (
	"context"
	"database/sql"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// pollInterval is how often a process asks what others have sent to the threads that it watches.
// Postgres's LISTEN would be quicker, but it needs a session, which a pooler doesn't keep.
const pollInterval = 25 * time.Millisecond

func (c *claim) HasNews() bool { return c.news.HasNews() }

func (c *claim) Items(ctx context.Context) ([]checkpoint.Item, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	newest := c.news.Known()
	items, err := c.claims.db.Items(ctx, c.id)
	if err != nil {
		return nil, err
	}
	if len(items) > 0 {
		newest = max(newest, items[len(items)-1].ID)
	}
	c.news.MarkRead(newest)
	return items, nil
}

func (c *claim) Watch(news func()) (stop func()) {
	stop = c.news.Watch(news)
	select {
	case c.claims.watching <- struct{}{}:
	default:
	}
	return stop
}

// announce tells this process's claim on a thread of an item that was sent to it.
func (cs *claims) announce(thread string, item int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.held {
		if c.id == thread {
			c.news.Announce(item)
		}
	}
}

// pollForNews polls for as long as any claim is watched, and sleeps otherwise.
func (cs *claims) pollForNews(ctx context.Context) {
	var tick <-chan time.Time
	watching := cs.watching
	for {
		select {
		case <-watching:
			watching = nil
			tick = time.After(pollInterval)
		case <-tick:
			if cs.poll(ctx) {
				tick = time.After(pollInterval)
			} else {
				watching = cs.watching
			}
		case <-ctx.Done():
			return
		}
	}
}

// poll brings news to all watched claims with one query, and reports whether there are any.
func (cs *claims) poll(ctx context.Context) bool {
	watched := map[int64]*claim{}
	var bases []int64
	for _, c := range cs.activeClaims() {
		if c.news.Watched() {
			watched[c.token] = c
			bases = append(bases, c.base)
		}
	}
	if len(bases) == 0 {
		return false
	}
	announce := func(rows *sql.Rows) error {
		var holder, waiting int64
		err := rows.Scan(&holder, &waiting)
		if c := watched[holder]; c != nil {
			c.news.Announce(waiting)
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cs.lifetime/2)
	defer cancel()
	query := `SELECT holder, waiting FROM gyre_threads WHERE base IN ` + cs.db.integersIn("$1") + ` AND waiting > 0`
	// The next poll makes up for one that fails, and an outage is reported by the renewals.
	_ = cs.db.stream(ctx, announce, query, integers(bases))
	return true
}
