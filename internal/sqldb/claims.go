package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// claims hands out a DB's claims, keeps them alive and brings them news.
type claims struct {
	db       *DB
	lifetime time.Duration
	sql      claimStatements
	shortcut shortcut
	// number counts on from a random start, so that the threads of one process
	// lie together in the table and those of two rarely collide.
	number atomic.Uint32

	mu   sync.Mutex
	held map[int64]*claim // by token, from before they are taken until they end

	watching   chan struct{} // wakes the poll for news
	stop       context.CancelFunc
	background sync.WaitGroup
}

// A shortcut does what every run does in the way that is quickest on one kind of
// database. It handles only the usual case. What it leaves undone, because the
// claim is lost, there is news or a row is locked, is done by the general statements.
type shortcut interface {
	// take claims a thread that is new or free, and reports whether it did.
	take(ctx context.Context, c *claim) (bool, error)
	// write sets w.appended and w.released for the parts that it did.
	write(ctx context.Context, w *write) error
}

// A write is some rows to append, a release, or the one and then the other.
// Each part is done only if the inbox has nothing that would be new to it.
type write struct {
	claim   *claim
	rows    []checkpoint.Row
	release bool
	summary *checkpoint.Summary // for the release

	appended, released bool
	repeated           bool // a try whose reply was lost may have done it already
}

// claimStatements are the statements that depend on the dialect or the lifetime.
//
// On Postgres, a write holds a key-share lock on its thread until it commits.
// That lets renewals and senders pass, but keeps the next holder from taking the
// thread over and missing the write.
type claimStatements struct {
	expiry string // when a claim that is taken or renewed now will end
	held   string // finds the thread with base $1 while the claim with token $2 is alive
	found  string // the columns that [claim.scan] reads

	take, create, share, lock string
}

func newClaimStatements(db *DB, lifetime time.Duration) claimStatements {
	s := claimStatements{
		expiry: fmt.Sprintf(`%s + %d`, db.now(), lifetime.Microseconds()),
		held:   ` WHERE base = $1 AND holder = $2 AND expires > ` + db.now(),
		found:  threadColumns + `, base, waiting, ` + db.tailColumn(),
	}
	free := `id = $1 AND (holder = $2 OR expires <= ` + db.now() + `)`
	s.take = `UPDATE gyre_threads SET holder = $2, expires = ` + s.expiry + ` WHERE ` +
		db.pick(free, `base = (SELECT base FROM gyre_threads WHERE `+free+` FOR UPDATE SKIP LOCKED)`)
	s.create = `INSERT INTO gyre_threads (base, id, epoch, created, updated, holder, expires)
		VALUES ($1, $2, $3, $4, $4, 0, 0) ON CONFLICT DO NOTHING`
	s.share = `SELECT waiting FROM gyre_threads` + s.held + db.pick(``, ` FOR KEY SHARE`)
	s.lock = `SELECT waiting FROM gyre_threads` + s.held + db.pick(``, ` FOR NO KEY UPDATE`)
	return s
}

// startClaims makes db.claims, whose shortcut the caller must set.
func (db *DB) startClaims(lifetime time.Duration) {
	ctx, stop := context.WithCancel(context.Background())
	cs := &claims{
		db:       db,
		lifetime: lifetime,
		sql:      newClaimStatements(db, lifetime),
		held:     map[int64]*claim{},
		watching: make(chan struct{}, 1),
		stop:     stop,
	}
	cs.number.Store(rand.Uint32())
	cs.background.Go(func() { cs.keepAlive(ctx) })
	cs.background.Go(func() { cs.pollForNews(ctx) })
	db.claims = cs
}

// Claim implements [checkpoint.Saver].
func (db *DB) Claim(ctx context.Context, thread string) (checkpoint.Claim, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cs := db.claims
	c := &claim{claims: cs, id: thread, token: rand.Int64()}
	// It is listed first, so that it hears of an item which is sent while it is being taken.
	cs.mu.Lock()
	cs.held[c.token] = c
	cs.mu.Unlock()

	started := time.Now()
	err := cs.take(ctx, c)

	cs.mu.Lock()
	defer cs.mu.Unlock()
	if err != nil {
		delete(cs.held, c.token)
		return nil, err
	}
	c.renewed = started
	c.active = true
	return c, nil
}

func (cs *claims) take(ctx context.Context, c *claim) error {
	taken, err := cs.shortcut.take(ctx, c)
	if taken || err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		// A power cut that undoes a claim on a file also ends its holder.
		err := cs.db.writeSteadily(ctx, bare|lazy, func(t *tx) error { return cs.tryToTake(t, c) })
		if !errors.Is(err, errLocked) {
			return err
		}
		if pause > time.Second {
			return checkpoint.ErrBusy
		}
		time.Sleep(pause)
	}
}

// errLocked means that a thread is free, but that a sender, or a renewal which
// raced the release, has it locked for a moment.
var errLocked = errors.New("the thread is locked")

func (cs *claims) tryToTake(t *tx, c *claim) error {
	for {
		if _, err := t.exec(cs.sql.take, blob(c.id), c.token); err != nil {
			return err
		}
		var holder, expires int64
		err := t.one(into(&holder, &expires), `SELECT holder, expires FROM gyre_threads WHERE id = $1`, blob(c.id))
		switch {
		case errors.Is(err, sql.ErrNoRows):
			if err := cs.create(t, c.id); err != nil {
				return err
			}
		case err != nil:
			return err
		case holder == c.token:
			// Only a statement that starts now is sure to see the last holder's rows.
			return t.one(c.scan, `SELECT `+cs.sql.found+` FROM gyre_threads WHERE id = $1`, blob(c.id))
		case expires == 0:
			return errLocked
		default:
			return checkpoint.ErrBusy
		}
	}
}

// create adds a thread that nobody holds, unless its id or the base chosen for it is taken.
func (cs *claims) create(t *tx, id string) error {
	created, err := t.exec(cs.sql.create, cs.nextBase(), blob(id), rand.Int64(), time.Now().UnixMicro())
	if err == nil && created == 0 {
		cs.number.Store(rand.Uint32()) // the following bases are likely to be taken too
	}
	return err
}

// nextBase returns the base for a new thread. Its rows' keys are that plus their numbers.
func (cs *claims) nextBase() int64 { return int64(cs.number.Add(1)&math.MaxInt32) << 32 }

// activeClaims returns the claims that are taken and are not being released.
func (cs *claims) activeClaims() []*claim {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	var active []*claim
	for _, c := range cs.held {
		if c.active {
			active = append(active, c)
		}
	}
	return active
}

// lose is called with cs.mu held.
func (cs *claims) lose(c *claim, cause error) {
	delete(cs.held, c.token)
	c.active = false
	c.ended = cause
	if c.onLost != nil {
		go c.onLost()
	}
}

func (cs *claims) close() {
	cs.stop()
	cs.background.Wait()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.held {
		cs.lose(c, fmt.Errorf("%w: %w", checkpoint.ErrClaimLost, errClosed))
	}
}
