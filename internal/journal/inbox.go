package journal

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An item of the inbox is used in the same commit as the record that holds it,
// so it is used exactly once. A question is decided by whoever first takes its
// key in the inbox: a sender with an answer, or the session, when the deadline
// passes or the question is dropped. So an answer that was accepted is never overruled.

// ErrOvertaken means that a question which the session meant to answer or drop
// got an answer through the inbox first. The session has stored nothing.
var ErrOvertaken = errors.New("a question has just been answered through the inbox")

// A mailbox is what a session knows of its thread's inbox.
type mailbox struct {
	claim checkpoint.InboxClaim // nil if the saver has no inbox

	// delivering is held for all of a delivery. It is taken before the session's lock.
	delivering sync.Mutex
	// newest is the ID of the newest item that was fetched. delivering guards it.
	newest int64

	// The session's lock guards the items that are fetched and not yet used.
	answers []threadlog.Item
	signals []threadlog.Item
	posts   []threadlog.Item
	// hasPosts says whether posts has any, without the lock.
	hasPosts atomic.Bool
}

// HasInbox reports whether anything can be sent to the thread.
func (s *Session) HasInbox() bool { return s.mail.claim != nil }

// Deliver gives the tasks that wait whatever has come for them: answers, signals
// and the ends of deadlines. It stores that, and then wakes the tasks that are parked.
func (s *Session) Deliver() error {
	s.mail.delivering.Lock()
	defer s.mail.delivering.Unlock()
	return s.deliver()
}

// deliver is Deliver with s.mail.delivering held.
func (s *Session) deliver() error {
	now := time.Now()
	overdue := s.overdue(now)
	// A signal that came in time must win over a deadline, even if this process has not heard of it.
	mustFetch := slices.ContainsFunc(overdue, func(w *Waiter) bool { return w.Question.Signal != "" })
	for {
		if err := s.fetch(mustFetch); err != nil {
			return err
		}
		if err := s.deliverItems(); err != nil {
			return err
		}
		if len(overdue) == 0 {
			break
		}
		err := s.expire(now)
		if err == nil {
			break
		}
		if !errors.Is(err, ErrOvertaken) || s.Err() != nil {
			return err
		}
		mustFetch = true
	}
	return s.wakeDelivered()
}

// fetch reads the items that are new, if there may be any.
func (s *Session) fetch(always bool) error {
	m := &s.mail
	if m.claim == nil || !always && !m.claim.HasNews() {
		return nil
	}
	stored, err := m.claim.Items(s.storeCtx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		return s.fail(err)
	}
	for _, raw := range stored {
		if raw.ID <= m.newest {
			continue
		}
		item, err := threadlog.DecodeItem(raw)
		if err != nil {
			return s.fail(err)
		}
		m.newest = item.ID
		m.keep(item)
	}
	return nil
}

func (m *mailbox) keep(item threadlog.Item) {
	switch item.Kind {
	case threadlog.AnswerItem:
		m.answers = append(m.answers, item)
	case threadlog.SignalItem:
		m.signals = append(m.signals, item)
	case threadlog.PostItem:
		m.posts = append(m.posts, item)
		m.hasPosts.Store(true)
	}
}

func (s *Session) overdue(now time.Time) []*Waiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.waits.overdue(now)
}

// deliverItems queues the fetched answers, and the signals that a task waits for.
func (s *Session) deliverItems() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.mail
	for _, item := range m.answers {
		if err := s.deliverAnswer(item); err != nil {
			return err
		}
	}
	m.answers = nil
	kept := m.signals[:0]
	for _, signal := range m.signals {
		w := s.waits.receiverOf(&signal)
		if w == nil {
			kept = append(kept, signal)
		} else if err := s.deliverItem(signal, w.Address); err != nil {
			return err
		}
	}
	m.signals = kept
	return nil
}

func (s *Session) deliverAnswer(item threadlog.Item) error {
	task := s.tree.Find(item.Path...)
	if task != nil && task.Question != nil && task.Question.Key() == item.Key {
		return s.deliverItem(item, item.Path)
	}
	// The task ran again meanwhile and asked something else, so this answers nothing.
	return s.add(nil, nil, &checkpoint.Receipt{Used: []int64{item.ID}})
}

func (s *Session) deliverItem(item threadlog.Item, address []string) error {
	notes := []threadlog.Note{{Kind: threadlog.Answered, Path: address, Value: item.Value, By: item.By, Micros: item.Sent.UnixMicro()}}
	s.wakes.deliver(&notes[0])
	return s.add(nil, notes, &checkpoint.Receipt{Used: []int64{item.ID}})
}

// expire queues the fallbacks of the questions that are overdue, unless one of
// them has been answered in the inbox.
func (s *Session) expire(now time.Time) error {
	overdue := s.overdue(now)
	if err := s.closeKeys(overdue); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := make([]threadlog.Note, 0, len(overdue))
	for _, w := range overdue {
		// Its task may have run on while the lock was free.
		if s.waits.waits(w) {
			notes = append(notes, threadlog.Note{Kind: threadlog.Expired, Path: w.Address, Value: w.Question.Fallback})
			s.wakes.deliver(&notes[len(notes)-1])
		}
	}
	if len(notes) == 0 {
		return nil
	}
	return s.add(nil, notes, nil)
}

// closeKeys takes the keys of overdue questions. That needs no record, since a
// deadline which has passed stays so, whatever becomes of the run.
func (s *Session) closeKeys(overdue []*Waiter) error {
	var receipt checkpoint.Receipt
	for _, w := range overdue {
		if w.Question.Answerable() {
			receipt.Closed = append(receipt.Closed, w.Question.Key())
		}
	}
	if !s.HasInbox() || len(receipt.Closed) == 0 {
		return nil
	}
	err := s.commitAlone(receipt)
	if err == nil || errors.Is(err, ErrOvertaken) {
		return err
	}
	return s.fail(err)
}

// Answer queues the answers that the run's own caller gave.
func (s *Session) Answer(notes []threadlog.Note) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var receipt checkpoint.Receipt
	for i := range notes {
		receipt.Closed = append(receipt.Closed, s.tree.Find(notes[i].Path...).Question.Key())
	}
	return s.add(nil, notes, &receipt)
}

// answerable returns the keys of the questions at or below p that take an answer.
func answerable(p *threadlog.Progress) (keys []string) {
	if p.Children == nil {
		return nil
	}
	for _, q := range p.PendingWhere((*threadlog.Question).Answerable) {
		keys = append(keys, q.Key())
	}
	return keys
}

// MayHavePosts reports, at almost no cost, whether [Session.TakePost] might find one.
func (s *Session) MayHavePosts() bool {
	m := &s.mail
	return m.claim != nil && (m.hasPosts.Load() || m.claim.HasNews())
}

// HasPost reports whether a post that the last delivery fetched matches.
func (s *Session) HasPost(match func(*threadlog.Item) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.mail.posts, func(post threadlog.Item) bool { return match(&post) })
}

// TakePost removes the oldest post from the mailbox and returns it, if there is
// one and accept takes it. The caller uses it with [Session.Advance], [Session.Use] or
// [Session.Discard]. It looks only at what the last delivery fetched.
func (s *Session) TakePost(accept func(*threadlog.Item) bool) *threadlog.Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.mail
	if len(m.posts) == 0 || !accept(&m.posts[0]) {
		return nil
	}
	post := m.posts[0]
	m.posts = slices.Delete(m.posts, 0, 1)
	m.hasPosts.Store(len(m.posts) > 0)
	return &post
}

// Fetch reads the inbox without giving any task anything. It serves a new turn,
// which is about to drop them all.
func (s *Session) Fetch() error {
	s.mail.delivering.Lock()
	defer s.mail.delivering.Unlock()
	return s.fetch(false)
}

// Discard uses up a post that cannot be applied.
func (s *Session) Discard(post *threadlog.Item) error {
	return s.commitAlone(checkpoint.Receipt{Used: []int64{post.ID}})
}

// Use makes the next record use a post. Nothing else may write meanwhile.
func (s *Session) Use(post *threadlog.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = append(s.used, post.ID)
}
