package journal

import (
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/internal/threadlog"
)

// A task is woken while something that was delivered to it, or to a task within
// it, has not been read. A task that pauses beside others that still work is
// parked, and is told as soon as it is woken.

// wakes holds the deliveries that have not been read, and the tasks that wait
// for one. The session's lock guards it, but for the counters.
type wakes struct {
	// delivered counts the session's deliveries, and unread holds that count for each unread one.
	delivered atomic.Int64
	unread    map[*threadlog.Note]int64
	anyUnread atomic.Bool
	// fresh holds the deliveries that parked tasks have not been told of.
	fresh  []*threadlog.Note
	parked map[*threadlog.Progress]func()

	// While there are watchers, news and deadlines are delivered as they come.
	watchers int
	stopNews func()
	timer    *time.Timer
	timerAt  time.Time // zero if the timer is not running
}

func (w *wakes) deliver(note *threadlog.Note) {
	if w.unread == nil {
		w.unread = map[*threadlog.Note]int64{}
	}
	w.unread[note] = w.delivered.Add(1)
	w.anyUnread.Store(true)
	w.fresh = append(w.fresh, note)
}

func (w *wakes) markRead(note *threadlog.Note) {
	delete(w.unread, note)
	w.anyUnread.Store(len(w.unread) > 0)
}

// woken reports whether an unread delivery lies at or below p. It first counts
// those up to the mark as read: the task has run since, and did not come to them.
func (w *wakes) woken(p *threadlog.Progress, mark Mark) bool {
	if p == nil || p.Result != nil || p.Failure != nil || p.Cancelled {
		return false
	}
	woken := false
	for _, answer := range p.Answers {
		switch number, unread := w.unread[answer.Note]; {
		case !unread:
		case number <= int64(mark):
			w.markRead(answer.Note)
		default:
			woken = true
		}
	}
	for _, child := range p.Children {
		woken = w.woken(child, mark) || woken
	}
	return woken
}

// A Mark is a moment in a session's deliveries.
type Mark int64

// Mark returns the present moment.
func (s *Session) Mark() Mark { return Mark(s.wakes.delivered.Load()) }

// AnyWoken reports, at almost no cost, whether any task may be woken.
func (s *Session) AnyWoken() bool { return s.wakes.anyUnread.Load() }

// Woken reports whether the task at an address is woken. One that has failed or was cancelled is not.
func (s *Session) Woken(address []string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wakes.woken(s.tree.Find(address...), 0)
}

// Read notes that a task has been given an answer.
func (s *Session) Read(answer threadlog.Answer) {
	if !s.AnyWoken() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakes.markRead(answer.Note)
}

// Park has wake called once, when the paused task at an address is woken. The
// task's last execution began at the mark. wake may be called before Park returns,
// and must not block.
func (s *Session) Park(address []string, began Mark, wake func()) {
	s.mu.Lock()
	w := &s.wakes
	task := s.tree.Find(address...)
	woken := s.AnyWoken() && w.woken(task, began)
	if !woken && task != nil {
		if w.parked == nil {
			w.parked = map[*threadlog.Progress]func(){}
		}
		w.parked[task] = wake
	}
	s.mu.Unlock()
	if woken {
		wake()
	}
}

// wakeDelivered stores the fresh deliveries, and then tells the parked tasks above them.
func (s *Session) wakeDelivered() error {
	if err := s.Flush(); err != nil {
		return err
	}
	s.mu.Lock()
	w := &s.wakes
	var calls []func()
	for _, note := range w.fresh {
		if _, unread := w.unread[note]; !unread {
			continue
		}
		task := &s.tree.Progress
		for _, key := range note.Path {
			task = task.Find(key)
			if wake := w.parked[task]; wake != nil {
				calls = append(calls, wake)
				delete(w.parked, task)
			}
		}
	}
	w.fresh = nil
	if w.watchers > 0 {
		s.setTimer(s.waits.due())
	}
	s.mu.Unlock()
	for _, wake := range calls {
		wake()
	}
	return nil
}

// Watch makes the session deliver news and deadlines as they come, until stop is called.
func (s *Session) Watch() (stop func()) {
	s.mail.delivering.Lock()
	defer s.mail.delivering.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.wakes
	w.watchers++
	if w.watchers == 1 {
		s.setTimer(s.waits.due())
		if s.HasInbox() {
			w.stopNews = s.mail.claim.Watch(s.deliverIfWatched)
		}
	}
	return s.unwatch
}

// unwatch returns once no delivery of the watch is under way.
func (s *Session) unwatch() {
	s.mail.delivering.Lock()
	defer s.mail.delivering.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.wakes
	w.watchers--
	if w.watchers > 0 {
		return
	}
	s.setTimer(time.Time{})
	if s.HasInbox() {
		w.stopNews()
	}
}

func (s *Session) deliverIfWatched() {
	s.mail.delivering.Lock()
	defer s.mail.delivering.Unlock()
	// watchers changes only with both locks held.
	if s.wakes.watchers > 0 {
		_ = s.deliver() // a failure has stopped the run
	}
}

// watchDeadline makes a watch cover a new deadline. The caller holds s.mu.
func (s *Session) watchDeadline(deadline time.Time) {
	w := &s.wakes
	if w.watchers == 0 || deadline.IsZero() {
		return
	}
	if w.timerAt.IsZero() || deadline.Before(w.timerAt) {
		s.setTimer(deadline)
	}
}

// setTimer has a delivery made at a moment, or never if that is zero. The caller holds s.mu.
func (s *Session) setTimer(at time.Time) {
	w := &s.wakes
	if w.timer != nil {
		w.timer.Stop()
	}
	w.timerAt = at
	if !at.IsZero() {
		w.timer = time.AfterFunc(time.Until(at), s.deliverIfWatched)
	}
}
