// Package groupcommit lets writers that arrive together share one commit.
//
// A writer adds an item to a [Queue] and waits for it. The first to wait stores
// the queued items on its own goroutine, and those that arrive meanwhile share
// the next group. A writer that is alone pays for no goroutine, channel or allocation.
package groupcommit

import (
	"runtime"
	"sync"
	"time"
)

// A Queue gathers items into groups, and stores the groups in order. Configure it
// before the first use, and don't copy it afterwards. [Queue.Do], [Queue.Wait] and
// [Queue.Len] take its Mutex, and the callers of the other methods hold that.
type Queue[T any] struct {
	// Store stores one group, and must not keep the slice. It leaves the outcome
	// where the waiters will look, in the items or in their owner. If it panics,
	// the panic goes to the caller of Wait that ran it, and the other waiters
	// return as usual, so the outcome should read as a failure until it is known.
	Store func(items []T)
	// Lanes is how many calls of Store may run at once. Zero means one.
	Lanes int
	// Overtake is how long a call of Store must have run before another starts beside
	// it. So groups stay large while calls are quick, and a slow one holds up nobody else.
	Overtake time.Duration
	// Gather has a waiter let other goroutines run before it stores a group, if the writers of
	// the group before have not come back yet. Steady writers otherwise fall into two halves that
	// take turns. With 16 of them on Postgres, it stores a quarter more.
	Gather bool
	// MaxItems, unless zero, is the most items in a group.
	MaxItems int
	// Size, unless nil, measures an item. A group that has reached MaxSize takes no more.
	Size    func(item T) int
	MaxSize int

	// Mutex guards the fields below, and those of every group. It is not held while
	// Store runs, so the queue's owner may guard what goes with the items by it too.
	Mutex sync.Mutex
	// The queued groups are a list from oldest to newest, and only that one takes more items.
	oldest, newest *group[T]
	last           Ticket[T] // of the item that was added last
	storing        int       // how many calls of Store are running
	spare          *group[T] // a list of stored groups, kept for their memory
	bypass         group[T]  // has no items, and stands for each call of Bypass
	returning      int       // how many writers of the group that was stored last have added nothing since

	// These serve Overtake.
	leader   *group[T] // the group that was started last, until it is stored
	deadline time.Time // when it may be overtaken
	alarmSet bool
}

// A group holds the items for one call of Store, and is then used again.
type group[T any] struct {
	next    *group[T] // in its list
	items   []T
	size    int
	started bool
	round   uint64    // how often the group has been stored
	changed sync.Cond // the group was stored, or a lane is free
}

// A Ticket stands for an item that was added. The zero Ticket counts as stored.
type Ticket[T any] struct {
	group *group[T]
	round uint64
}

// Do queues an item, and returns once Store has dealt with it.
func (q *Queue[T]) Do(item T) {
	q.Mutex.Lock()
	defer q.Mutex.Unlock()
	q.wait(q.Add(item))
}

// Add queues an item without waiting. The item is stored once somebody waits for
// it or for a later one.
func (q *Queue[T]) Add(item T) Ticket[T] {
	if q.newest == nil || q.full(q.newest) {
		q.addGroup()
	}
	g := q.newest
	g.items = append(g.items, item)
	q.returning = max(q.returning-1, 0)
	if q.Size != nil {
		g.size += q.Size(item)
	}
	q.last = Ticket[T]{group: g, round: g.round}
	return q.last
}

// Wait returns once Store has dealt with the ticket's item. With one lane, it
// has then dealt with all earlier items too. The caller must hold no lock that Store takes.
func (q *Queue[T]) Wait(ticket Ticket[T]) {
	q.Mutex.Lock()
	defer q.Mutex.Unlock()
	q.wait(ticket)
}

// Flush waits for the item that was added last, and lets go of the Mutex meanwhile.
func (q *Queue[T]) Flush() { q.wait(q.last) }

// Bypass calls store in place of a call of Store, and so without the Mutex. The
// queue must be idle. Later items and flushes wait for it as for a group.
func (q *Queue[T]) Bypass(store func()) {
	g := &q.bypass
	g.changed.L = &q.Mutex
	g.started = true
	q.last = Ticket[T]{group: g, round: g.round}
	q.storing++
	q.Mutex.Unlock()
	defer func() {
		q.Mutex.Lock()
		g.round++
		g.changed.Broadcast()
		q.storing--
		q.offerLane()
	}()
	store()
}

func (q *Queue[T]) wait(ticket Ticket[T]) {
	g := ticket.group
	for yields := 0; g != nil && g.round == ticket.round; {
		switch {
		case g.started || !q.laneIsFree():
			g.changed.Wait()
		case yields < maxYields && q.expectsMore():
			yields++
			q.Mutex.Unlock()
			runtime.Gosched()
			q.Mutex.Lock()
		default:
			q.storeOldest()
		}
	}
}

// maxYields bounds the wait for writers that may never come back.
const maxYields = 4

// expectsMore reports whether the oldest group should wait for writers that were just released.
func (q *Queue[T]) expectsMore() bool {
	return q.Gather && q.oldest == q.newest && q.returning > 0
}

// Idle reports whether Store has dealt with all items.
func (q *Queue[T]) Idle() bool { return q.oldest == nil && q.storing == 0 }

// Len returns the number of items that Store has not been given yet.
func (q *Queue[T]) Len() int {
	q.Mutex.Lock()
	defer q.Mutex.Unlock()
	n := 0
	for g := q.oldest; g != nil; g = g.next {
		n += len(g.items)
	}
	return n
}

// laneIsFree reports whether a call of Store may start now. If only time is
// lacking, it has the waiters woken once that has passed.
func (q *Queue[T]) laneIsFree() bool {
	if q.storing >= max(q.Lanes, 1) {
		return false
	}
	if q.leader == nil {
		return true
	}
	left := time.Until(q.deadline)
	if left > 0 && !q.alarmSet {
		q.alarmSet = true
		time.AfterFunc(left, func() {
			q.Mutex.Lock()
			defer q.Mutex.Unlock()
			q.alarmSet = false
			q.offerLane()
		})
	}
	return left <= 0
}

// offerLane wakes one waiter of each queued group.
func (q *Queue[T]) offerLane() {
	for g := q.oldest; g != nil; g = g.next {
		g.changed.Signal()
	}
}

func (q *Queue[T]) full(g *group[T]) bool {
	if q.MaxItems > 0 && len(g.items) >= q.MaxItems {
		return true
	}
	return q.Size != nil && g.size >= q.MaxSize
}

// addGroup queues an empty group.
func (q *Queue[T]) addGroup() {
	g := q.spare
	if g == nil {
		g = new(group[T])
		g.changed.L = &q.Mutex
	}
	q.spare = g.next
	g.next = nil
	if q.newest == nil {
		q.oldest = g
	} else {
		q.newest.next = g
	}
	q.newest = g
}

// storeOldest is called with q.Mutex held, and lets go of it while Store runs.
func (q *Queue[T]) storeOldest() {
	g := q.oldest
	q.oldest = g.next
	if q.oldest == nil {
		q.newest = nil
	}
	g.started = true
	q.storing++
	if q.Overtake > 0 {
		q.leader = g
		q.deadline = time.Now().Add(q.Overtake)
	}
	q.Mutex.Unlock()
	defer func() {
		q.Mutex.Lock()
		q.finish(g)
	}()
	q.Store(g.items)
}

// finish releases the waiters of a group, and frees its lane.
func (q *Queue[T]) finish(g *group[T]) {
	q.returning = len(g.items)
	clear(g.items)
	g.items = g.items[:0]
	g.size = 0
	g.started = false
	g.round++
	g.changed.Broadcast()
	g.next = q.spare
	q.spare = g

	q.storing--
	if q.leader == g {
		q.leader = nil
	}
	q.offerLane()
}
