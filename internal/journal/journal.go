// Package journal claims, writes and caches threads for the engine.
//
// A thread is a log of records (see package threadlog). Together they add up to
// a tree that holds the newest checkpoint and what the step after it has done so
// far. A [Session] is one run's hold on a thread. It queues records, enters them
// in the tree at once, and stores them when asked to. When it closes, the tree
// goes into a cache, so that the thread's next turn need not load it.
//
// The session also empties the thread's inbox. [Session.Deliver] (inbox.go) turns
// answers, signals and the ends of deadlines into records, and wake.go tells the
// tasks that they are for.
package journal

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Threads gives one graph its threads. It is safe for concurrent use.
type Threads struct {
	saver   checkpoint.Saver
	cache   threadCache
	waiting waitingRoom
	open    openSessions
}

// NewThreads returns the threads that saver keeps.
func NewThreads(saver checkpoint.Saver) *Threads {
	return &Threads{saver: saver}
}

// Open claims a thread for the run with this id, which may be empty. If wait is
// set, it waits its turn for a busy thread. The caller must close the session.
func (t *Threads) Open(ctx context.Context, thread, runID string, wait bool) (*Session, error) {
	leave := func() {}
	queued := false
	if wait {
		var err error
		if leave, queued, err = t.waiting.enter(ctx, thread); err != nil {
			return nil, err
		}
	}
	var s *Session
	defer func() {
		if s == nil { // also when the saver panics
			leave()
		}
	}()
	claim, retried, err := t.claim(ctx, thread, wait)
	if err != nil {
		return nil, err
	}
	s = newSession(ctx, t, claim, thread, runID, leave)
	s.waited = queued || retried
	return s, nil
}

// A holder in another process cannot tell us when it is done, so a caller that
// waits asks again, at intervals that grow up to this one.
const maxClaimInterval = 100 * time.Millisecond

func (t *Threads) claim(ctx context.Context, thread string, wait bool) (_ checkpoint.Claim, retried bool, _ error) {
	for interval := time.Millisecond; ; interval = min(2*interval, maxClaimInterval) {
		if err := ctx.Err(); err != nil {
			return nil, retried, err
		}
		claim, err := t.saver.Claim(ctx, thread)
		if !wait || !errors.Is(err, checkpoint.ErrBusy) {
			return claim, retried, err
		}
		retried = true
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}

// FindWaiters returns the questions of a thread that wait and match, in the order
// of their tasks. The caller hopes for at least so many.
func (t *Threads) FindWaiters(ctx context.Context, thread string, wanted int, match func(*threadlog.Question) bool) ([]Waiter, error) {
	var found []Waiter
	search := func(root *threadlog.Progress) {
		found = nil
		for address, q := range root.PendingWhere(match) {
			found = append(found, Waiter{address, q})
		}
	}
	// A run has taken its thread out of the cache, so asking it saves loading all of that.
	t.open.view(thread, search)
	if len(found) >= wanted {
		return found, nil
	}
	err := t.ReadHead(ctx, thread, func(head *threadlog.Loaded) error {
		search(&head.Progress)
		return nil
	})
	return found, err
}

// openSessions holds the sessions of this process that are at their threads' heads.
type openSessions struct {
	mu       sync.RWMutex // guards sessions, and keeps them open while they are viewed
	sessions map[string]*Session
}

func (o *openSessions) add(s *Session) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sessions == nil {
		o.sessions = map[string]*Session{}
	}
	o.sessions[s.thread] = s
}

func (o *openSessions) remove(s *Session) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sessions[s.thread] == s { // else its claim was lost, and another has taken over
		delete(o.sessions, s.thread)
	}
}

// view calls read with the tree of a thread's session, if it has one.
func (o *openSessions) view(thread string, read func(root *threadlog.Progress)) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	if s := o.sessions[thread]; s != nil {
		s.View(read)
	}
}
