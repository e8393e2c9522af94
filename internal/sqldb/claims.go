package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/codec"
)

// claims hands out a DB's claims and keeps them alive.
type claims struct {
	db       *DB
	lifetime time.Duration
	sql      claimStatements
	appender *appender // on Postgres
	// number counts on from a random start, so that the threads of one process
	// lie together in the table and those of two rarely collide.
	number atomic.Uint32

	mu   sync.Mutex
	held map[int64]*claim // by token

	stop    context.CancelFunc
	stopped chan struct{}
}

// claimStatements take the thread's base as $1 and the claim's token as $2, or lists of them.
//
// On Postgres, a write holds a key-share lock on its thread until it commits.
// That lets renewals pass, but keeps the next holder from taking the thread
// over and missing the write.
type claimStatements struct {
	take, create, renew, check, append, release, remove string
}

func newClaimStatements(db *DB, lifetime time.Duration) claimStatements {
	expiry := fmt.Sprintf(`%s + %d`, db.now(), lifetime.Microseconds())
	alive := `expires > ` + db.now()
	held := ` WHERE base = $1 AND holder = $2 AND ` + alive
	integers := db.pick(`(SELECT value FROM json_each(%s))`, `(SELECT value::bigint FROM json_array_elements_text(%s::text::json))`)
	return claimStatements{
		// This one finds the thread by its id.
		take: `UPDATE gyre_threads SET holder = $2, expires = ` + expiry + ` WHERE ` + db.pick(
			`id = $1 AND (holder = $2 OR NOT `+alive+`)`,
			`base = (SELECT base FROM gyre_threads WHERE id = $1 AND (holder = $2 OR NOT `+alive+`) FOR UPDATE SKIP LOCKED)`),
		create: `INSERT INTO gyre_threads (base, holder, id, epoch, created, updated, expires)
			VALUES ($1, $2, $3, $4, $5, $5, ` + expiry + `) ON CONFLICT DO NOTHING`,
		renew: `UPDATE gyre_threads SET expires = ` + expiry + ` WHERE base IN ` + fmt.Sprintf(integers, "$1") +
			` AND holder IN ` + fmt.Sprintf(integers, "$2") + ` AND ` + alive + ` RETURNING holder`,
		check: `SELECT base FROM gyre_threads` + held + db.pick(``, ` FOR KEY SHARE`),
		// Postgres takes the rows of many threads, each with its token, and returns the
		// tokens that held. After a lost reply it meets its own rows.
		append: db.pick(
			`INSERT INTO gyre_rows (key, data) SELECT base + $3, $4 FROM gyre_threads`+held,
			`WITH held AS (
				SELECT base, holder AS token FROM gyre_threads WHERE base = ANY ($1) AND holder = ANY ($2) AND `+alive+` FOR KEY SHARE
			), added AS (
				INSERT INTO gyre_rows (key, data) SELECT base + seq, data
				FROM held JOIN unnest($2::bigint[], $3::bigint[], $4::bytea[]) AS given (token, seq, data) USING (token)
				ON CONFLICT (key) DO UPDATE SET data = excluded.data
			) SELECT token FROM held`),
		release: `UPDATE gyre_threads SET expires = 0, status = $3, due = $4, updated = $5` + held,
		remove:  `DELETE FROM gyre_threads` + held,
	}
}

func startClaims(db *DB, lifetime time.Duration) *claims {
	ctx, stop := context.WithCancel(context.Background())
	cs := &claims{
		db: db, lifetime: lifetime, sql: newClaimStatements(db, lifetime),
		held: map[int64]*claim{}, stop: stop, stopped: make(chan struct{}),
	}
	cs.number.Store(rand.Uint32())
	go cs.keepAlive(ctx)
	return cs
}

// Claim implements [checkpoint.Saver].
func (db *DB) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	cs := db.claims
	c := &claim{claims: cs, token: rand.Int64()}
	// A statement that is cut off may still take effect, and block the thread for a lifetime.
	steady := context.WithoutCancel(ctx)
	err := db.retry(ctx, func() error {
		// A power cut that undoes a claim on a file also ends its holder.
		return db.backend.write(steady, bare|lazy, func(t *tx) error { return cs.take(t, c, blob(thread)) })
	})
	if err != nil {
		return nil, err
	}
	c.last = c.thread.Last
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.held[c.token] = c
	return c, nil
}

func (cs *claims) take(t *tx, c *claim, id []byte) error {
	for pause := time.Millisecond; ; {
		c.renewed = time.Now()
		taken, err := t.exec(cs.sql.take, id, c.token)
		if err == nil && taken == 0 {
			base := int64(cs.number.Add(1)&math.MaxInt32) << 32
			_, err = t.exec(cs.sql.create, base, c.token, id, rand.Int64(), c.renewed.UnixMicro())
		}
		if err != nil {
			return err
		}
		// Only a statement that starts now is sure to see the last holder's rows.
		var found bool
		var token, expires int64
		err = t.each(func(rows *sql.Rows) (err error) {
			found = true
			c.thread, err = scanThread(rows, &c.base, &token, &expires)
			return err
		}, `SELECT `+threadColumns+`, base, holder, expires FROM gyre_threads WHERE id = $1`, id)
		switch {
		case err != nil:
			return err
		case !found: // another thread has that base
			cs.number.Store(rand.Uint32())
		case token != c.token && expires == 0 && pause < time.Second:
			// It is free, but was skipped: a renewal that raced its release still locks it.
			time.Sleep(pause)
			pause *= 2
		case token != c.token:
			return checkpoint.ErrBusy
		default:
			return nil
		}
	}
}

func (cs *claims) keepAlive(ctx context.Context) {
	defer close(cs.stopped)
	ticker := time.NewTicker(cs.lifetime / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			cs.renew(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// renew extends all claims in one statement, and tells those that it couldn't.
func (cs *claims) renew(ctx context.Context) {
	cs.mu.Lock()
	due := slices.Collect(maps.Values(cs.held))
	cs.mu.Unlock()
	if len(due) == 0 {
		return
	}
	// Giving up on a silent connection leaves time to try another.
	ctx, cancel := context.WithTimeout(ctx, cs.lifetime/2)
	defer cancel()
	started := time.Now()
	extended, err := cs.extend(ctx, due)

	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range due {
		switch {
		case cs.held[c.token] == nil: // released meanwhile
		case extended[c.token]:
			c.renewed = started
		case err == nil:
			cs.lose(c, checkpoint.ErrClaimLost)
		case time.Since(c.renewed) > cs.lifetime:
			cs.lose(c, fmt.Errorf("%w: renewing it: %v", checkpoint.ErrClaimLost, err)) //nolint:errorlint // no longer a timeout or transient
		}
	}
}

// extend returns the tokens of the claims that were still alive.
func (cs *claims) extend(ctx context.Context, due []*claim) (map[int64]bool, error) {
	var bases, tokens []int64
	for _, c := range due {
		bases, tokens = append(bases, c.base), append(tokens, c.token)
	}
	var alive []int64
	err := cs.db.writeAs(ctx, bare|lazy|urgent, func(t *tx) (err error) {
		alive, err = selectAll(ctx, t, scalar[int64], cs.sql.renew, jsonList(bases), jsonList(tokens))
		return err
	})
	if err != nil {
		return nil, err
	}
	extended := make(map[int64]bool, len(alive))
	for _, token := range alive {
		extended[token] = true
	}
	return extended, nil
}

func jsonList(integers []int64) string {
	list, _ := codec.Marshal(integers) // integers always encode
	return string(list)
}

// lose is called with cs.mu held.
func (cs *claims) lose(c *claim, cause error) {
	delete(cs.held, c.token)
	c.ended = cause
	if c.onLost != nil {
		go c.onLost()
	}
}

func (cs *claims) close() {
	cs.stop()
	<-cs.stopped
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.held {
		cs.lose(c, fmt.Errorf("%w: %w", checkpoint.ErrClaimLost, errClosed))
	}
}
