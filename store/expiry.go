package store

import (
	"context"
	"sync/atomic"
	"time"
)

// sweepBatch is how many items one write removes, so that others needn't wait long.
const sweepBatch = 1000

// Refresh starts the lifetimes of items anew, without changing them otherwise.
// Items without a TTL, and those that are gone, stay as they are.
func (s *Store) Refresh(ctx context.Context, items ...Item) error {
	var ids []ID
	for _, item := range items {
		id, err := s.id(item.Namespace, item.Key)
		if err != nil {
			return err
		}
		if !item.Expires.IsZero() {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return s.backend.Refresh(ctx, ids, clock())
}

// Sweep erases the expired items of the whole store, and returns their number.
// They are never returned in any case, and [Store.Put] erases them as it goes.
func (s *Store) Sweep(ctx context.Context) (int, error) {
	for total := 0; ; {
		n, err := s.backend.Sweep(ctx, clock(), sweepBatch)
		if total += n; err != nil || n < sweepBatch {
			return total, err
		}
	}
}

// sweepIfDue erases a batch once a minute, or at each call while there is more.
func (s *Store) sweepIfDue(ctx context.Context) error {
	now, due := time.Now().Unix(), s.nextSweep.Load()
	if now < due || !s.nextSweep.CompareAndSwap(due, now+60) {
		return nil
	}
	n, err := s.backend.Sweep(ctx, clock(), sweepBatch)
	if n == sweepBatch {
		s.nextSweep.Store(0)
	}
	return err
}

var lastTick atomic.Int64

// clock returns the time to the microsecond. Calls in quick succession get
// rising times, so that the order of puts is never in doubt.
func clock() time.Time {
	for {
		last, now := lastTick.Load(), time.Now().UnixMicro()
		if now <= last && last-now < time.Second.Microseconds() { // any further, and the clock was set back
			now = last + 1
		}
		if lastTick.CompareAndSwap(last, now) {
			return time.UnixMicro(now).UTC()
		}
	}
}
