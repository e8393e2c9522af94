package runs

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
)

// A thread's id is the topic for its log and its runs, and with this prefix the
// topic for cancelling them.
const cancelPrefix = "cancel:"

// A watcher waits for changes to a thread's runs and log.
type watcher struct {
	woken   chan struct{}
	stopped <-chan struct{}
	close   func()
}

// watch notices all changes from now on, whichever process makes them.
func (s *Service) watch(thread string) *watcher {
	w := &watcher{woken: make(chan struct{}, 1), stopped: s.stopped}
	w.close = s.hub.Watch(thread, w.wake)
	return w
}

func (w *watcher) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// wait returns true when there may be a change, or false if idle receives first.
func (w *watcher) wait(ctx context.Context, idle <-chan time.Time) (bool, error) {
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

// pollWatched makes up for wake-ups that were lost, or that another process had
// no way to send. It asks about all watched threads together, so that thousands
// of idle streams cost next to nothing.
func (s *Service) pollWatched() {
	var before map[string]ledger.Mark
	s.every(time.Second, "looking for changes", func(ctx context.Context) error {
		threads := s.watchedThreads()
		now, err := s.ledger.Marks(ctx, threads)
		if err != nil {
			return err
		}
		for _, id := range threads {
			old, seen := before[id]
			mark := now[id]
			now[id] = mark // a missing thread counts as seen from now on
			if !seen || mark != old {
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

func (s *Service) watchedThreads() []string {
	threads := s.hub.Topics()
	for i, topic := range threads {
		threads[i] = strings.TrimPrefix(topic, cancelPrefix)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}
