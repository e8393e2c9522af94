// Package quota holds the server and each user to their limits. It goes by counts
// from the database, to which each process adds what it has done since. So several
// processes may together pass a limit for a moment. What belongs to no user counts
// only toward the server's own limits.
package quota

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/userdata"
)

// Limits says how much there may be.
type Limits struct {
	Queue int // unfinished runs in all
	// These are for each user.
	UserQueue, UserCrons int
	UserBytes            int64
}

// A Keeper is safe for concurrent use. Set its exported fields before the first use.
type Keeper struct {
	Ledger ledger.Ledger
	Limits Limits

	backlog backlog
	usages  sync.Map // a *usage for each user who has lately stored something
}

// A backlog counts unfinished runs.
type backlog struct {
	mu      sync.Mutex
	total   int
	byOwner map[string]int
}

// AddRuns counts n more unfinished runs of an owner, or fewer if n is negative.
func (k *Keeper) AddRuns(owner string, n int) {
	b := &k.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byOwner == nil {
		b.byOwner = map[string]int{}
	}
	b.total += n
	b.byOwner[owner] += n
}

// CountRuns counts the unfinished runs anew.
func (k *Keeper) CountRuns(ctx context.Context) error {
	byOwner, err := k.Ledger.CountUnfinished(ctx)
	if err != nil {
		return err
	}
	b := &k.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byOwner = byOwner
	b.total = 0
	for _, n := range byOwner {
		b.total += n
	}
	return nil
}

// CheckRuns refuses n more runs of an owner if too many are unfinished.
func (k *Keeper) CheckRuns(owner string, n int) error {
	b := &k.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total+n > k.Limits.Queue {
		return fault.New(fault.KindOverloaded, "the server has reached its limit of %d unfinished runs", k.Limits.Queue)
	}
	if owner != "" && b.byOwner[owner]+n > k.Limits.UserQueue {
		return fault.New(fault.KindOverloaded, "the user has reached their limit of %d unfinished runs", k.Limits.UserQueue)
	}
	return nil
}

// CheckCrons refuses another cron of an owner who has too many.
func (k *Keeper) CheckCrons(ctx context.Context, owner string) error {
	if owner == "" {
		return nil
	}
	n, err := k.Ledger.CountCrons(ctx, ledger.CronFilter{Owner: owner})
	if err == nil && n >= k.Limits.UserCrons {
		return fault.New(fault.KindOverloaded, "the user has reached their limit of %d crons", k.Limits.UserCrons)
	}
	return err
}

// Counting a user's bytes reads a row for each step that they have stored, so it is seldom done.
const (
	recountAfter = 10 * time.Minute
	// recountShare is the part of the limit after which a process counts again.
	recountShare = 20
	// recountWhenFull is how soon a user who has deleted something can go on.
	recountWhenFull = time.Second
)

// A usage is what this process knows of the bytes that a user has stored.
type usage struct {
	mu        sync.Mutex // is held for a count, so that one serves many requests
	counted   int64
	countedAt time.Time
	countTook time.Duration

	added atomic.Int64 // since the count
}

func (k *Keeper) usageOf(owner string) *usage {
	u, _ := k.usages.LoadOrStore(owner, new(usage))
	return u.(*usage)
}

// AddBytes adds what a run has written to its owner's usage.
func (k *Keeper) AddBytes(owner string, bytes int64) {
	if owner != "" {
		k.usageOf(owner).added.Add(bytes)
	}
}

// RecountSoon has an owner's bytes counted before more are stored.
func (k *Keeper) RecountSoon(owner string) { k.usages.Delete(owner) }

// Reserve refuses to store more for an owner once that would pass their limit.
func (k *Keeper) Reserve(ctx context.Context, owner string, bytes int) error {
	if owner == "" {
		return nil
	}
	const overhead = 200 // of a row, however small
	size := int64(bytes + overhead)
	limit := k.Limits.UserBytes
	u := k.usageOf(owner)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.isStale(size, limit) {
		began := time.Now()
		added := u.added.Load()
		counted, err := k.Ledger.BytesOf(ctx, owner, userdata.Namespace(owner))
		if err != nil {
			return err
		}
		u.counted = counted
		u.countedAt = time.Now()
		u.countTook = time.Since(began)
		u.added.Add(-added)
	}
	if u.counted+u.added.Load()+size > limit {
		return fault.New(fault.KindOverloaded, "the user has reached their limit of %d stored bytes: delete threads or store items", limit)
	}
	u.added.Add(size)
	return nil
}

// isStale reports whether it is worth counting again before size more bytes are stored.
func (u *usage) isStale(size, limit int64) bool {
	age := time.Since(u.countedAt)
	added := u.added.Load()
	doubtful := u.counted+added+size > limit || added > limit/recountShare
	return age > recountAfter || doubtful && age > max(recountWhenFull, 20*u.countTook)
}

// Forget drops the counts that would be made again anyway.
func (k *Keeper) Forget(context.Context) error {
	for owner, value := range k.usages.Range {
		if u := value.(*usage); u.mu.TryLock() {
			if time.Since(u.countedAt) > recountAfter {
				k.usages.Delete(owner)
			}
			u.mu.Unlock()
		}
	}
	return nil
}
