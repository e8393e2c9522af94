package runs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A thread's id is the topic for its log and its runs, and with this prefix the
// topic for cancelling them.
const cancelPrefix = "cancel:"

// ErrStopped means that this process will tell no more: the client should ask again.
var ErrStopped = errors.New("the server is shutting down")

// A Watcher waits for changes to a thread's runs and log.
type Watcher struct {
	woken   chan struct{}
	stopped <-chan struct{}
	Close   func()
}

// Watch notices all changes from now on, whichever process makes them.
func (s *Service) Watch(thread string) *Watcher {
	w := &Watcher{woken: make(chan struct{}, 1), stopped: s.stopped}
	w.Close = s.hub.Watch(thread, func() {
		select {
		case w.woken <- struct{}{}:
		default:
		}
	})
	return w
}

// Wait returns true when there may be a change, or false if idle receives first.
func (w *Watcher) Wait(ctx context.Context, idle <-chan time.Time) (bool, error) {
	select {
	case <-w.woken:
	case <-idle:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-w.stopped:
		select {
		case <-w.woken: // what was stored last is still to be told
		default:
			return false, ErrStopped
		}
	}
	return true, nil
}

// lookOut makes up for wake-ups that were lost, or that another process had no
// way to send. It asks about all watched threads together, so that thousands of
// idle streams cost next to nothing.
func (s *Service) lookOut() {
	var before map[string]ledger.Mark
	s.every(time.Second, "looking for changes", func(ctx context.Context) error {
		threads := s.hub.Topics()
		for i, topic := range threads {
			threads[i] = strings.TrimPrefix(topic, cancelPrefix)
		}
		slices.Sort(threads)
		threads = slices.Compact(threads)
		now, err := s.Ledger.Marks(ctx, threads)
		if err != nil {
			return err
		}
		for _, id := range threads {
			old, seen := before[id]
			mark := now[id]
			if now[id] = mark; !seen || mark != old { // a missing thread counts as seen from now on
				s.hub.Wake(id)
			}
			if mark.Updated != old.Updated {
				s.hub.Wake(cancelPrefix + id)
			}
		}
		before = now
		return nil
	})
}

// every does a chore at once and then again and again, until the service stops.
func (s *Service) every(period time.Duration, doing string, chore func(context.Context) error) {
	for tick := time.Tick(period); ; {
		if err := chore(s.background); err != nil && s.background.Err() == nil {
			s.Log.Error(doing, "error", err)
		}
		select {
		case <-tick:
		case <-s.stopped:
			return
		}
	}
}
