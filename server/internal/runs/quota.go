package runs

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/userdata"
)

// Limits are held against counts from the database, to which each process adds
// what it has done since. So several processes may together pass one for a moment.
// What belongs to no user counts only toward the server's own limits.

// A backlog counts unfinished runs.
type backlog struct {
	mu      sync.Mutex
	total   int
	byOwner map[string]int
}

func (b *backlog) add(owner string, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byOwner == nil {
		b.byOwner = map[string]int{}
	}
	b.total += n
	b.byOwner[owner] += n
}

func (s *Service) countBacklog(ctx context.Context) error {
	byOwner, err := s.ledger.CountUnfinished(ctx)
	if err != nil {
		return err
	}
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byOwner = byOwner
	b.total = 0
	for _, n := range byOwner {
		b.total += n
	}
	return nil
}

// checkRoom refuses n more runs of an owner if too many are unfinished.
func (s *Service) checkRoom(owner string, n int) error {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total+n > s.limits.Queue {
		return fault.New(fault.KindOverloaded, "the server has reached its limit of %d unfinished runs", s.limits.Queue)
	}
	if owner != "" && b.byOwner[owner]+n > s.limits.UserQueue {
		return fault.New(fault.KindOverloaded, "the user has reached their limit of %d unfinished runs", s.limits.UserQueue)
	}
	return nil
}

// checkCronRoom refuses another cron of an owner who has too many.
func (s *Service) checkCronRoom(ctx context.Context, owner string) error {
	if owner == "" {
		return nil
	}
	n, err := s.ledger.CountCrons(ctx, ledger.CronFilter{Owner: owner})
	if err == nil && n >= s.limits.UserCrons {
		return fault.New(fault.KindOverloaded, "the user has reached their limit of %d crons", s.limits.UserCrons)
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

func (s *Service) usageOf(owner string) *usage {
	u, _ := s.usages.LoadOrStore(owner, new(usage))
	return u.(*usage)
}

// noteStored adds what a run has written to its owner's usage.
func (s *Service) noteStored(owner string, bytes int64) {
	if owner != "" {
		s.usageOf(owner).added.Add(bytes)
	}
}

// recountSoon has an owner's bytes counted before more are stored.
func (s *Service) recountSoon(owner string) { s.usages.Delete(owner) }

// Reserve refuses to store more for the caller once that would pass their
// limit. A front end calls it before it writes to [Client.Store].
func (c *Client) Reserve(ctx context.Context, bytes int) error {
	return c.service.reserve(ctx, c.owner(), bytes)
}

func (s *Service) reserve(ctx context.Context, owner string, bytes int) error {
	if owner == "" {
		return nil
	}
	const overhead = 200 // of a row, however small
	size := int64(bytes + overhead)
	limit := s.limits.UserBytes
	u := s.usageOf(owner)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.isStale(size, limit) {
		began := time.Now()
		added := u.added.Load()
		counted, err := s.ledger.BytesOf(ctx, owner, userdata.Namespace(owner))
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

// forgetUsages drops the counts that would be made again anyway.
func (s *Service) forgetUsages(context.Context) error {
	for owner, value := range s.usages.Range {
		if u := value.(*usage); u.mu.TryLock() {
			if time.Since(u.countedAt) > recountAfter {
				s.usages.Delete(owner)
			}
			u.mu.Unlock()
		}
	}
	return nil
}
