// Package journal claims, writes and caches threads for the engine.
//
// A thread is a log of records (see package threadlog). Together they add up to
// a tree that holds the newest checkpoint and what the step after it has done so
// far. A [Session] is one run's hold on a thread. It queues records, enters them
// in the tree at once, and stores them when asked to. When it closes, the tree
// goes into a cache, so that the thread's next turn need not load it.
package journal

import (
	"context"
	"errors"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

// Threads gives one graph its threads. It is safe for concurrent use.
type Threads struct {
	saver   checkpoint.Saver
	cache   threadCache
	waiting waitingRoom
}

// NewThreads returns the threads that saver keeps.
func NewThreads(saver checkpoint.Saver) *Threads {
	return &Threads{saver: saver}
}

// Open claims a thread for the run with this id, which may be empty. If wait is
// set, it waits its turn for a busy thread. The caller must close the session.
func (t *Threads) Open(ctx context.Context, thread, runID string, wait bool) (*Session, error) {
	leave := func() {}
	if wait {
		var err error
		if leave, err = t.waiting.enter(ctx, thread); err != nil {
			return nil, err
		}
	}
	var s *Session
	defer func() {
		if s == nil { // also when the saver panics
			leave()
		}
	}()
	claim, err := t.claim(ctx, thread, wait)
	if err != nil {
		return nil, err
	}
	s = newSession(ctx, t, claim, thread, runID, leave)
	return s, nil
}

// A holder in another process cannot tell us when it is done, so a caller that
// waits asks again, at intervals that grow up to this one.
const maxClaimInterval = 100 * time.Millisecond

func (t *Threads) claim(ctx context.Context, thread string, wait bool) (checkpoint.Claim, error) {
	for interval := time.Millisecond; ; interval = min(2*interval, maxClaimInterval) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		claim, err := t.saver.Claim(ctx, thread)
		if !wait || !errors.Is(err, checkpoint.ErrBusy) {
			return claim, err
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
		}
	}
}
