package gyre

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A session is a claim on a thread. It writes the records of a run and of its
// subgraphs, and keeps the journal that they add up to.
type session struct {
	thread, runID string
	// rejoins is set if calls without an id have gone on with this run meanwhile.
	rejoins bool
	claim   checkpoint.Claim
	// ctx is never cancelled, since what has finished must still be stored.
	ctx  context.Context
	stop context.CancelCauseFunc

	mu      sync.Mutex
	root    *threadlog.Progress
	last    int64 // the number of the newest row
	written int   // bytes
	queue   batch
	asked   map[string]bool // the questions that this run reached
	err     error           // once storage has failed

	// One task stores a batch at a time. Those that finish meanwhile share the next.
	storing bool
	stored  int64     // the number of the newest stored row
	done    sync.Cond // a batch is stored
	spare   batch
}

type batch struct {
	rows []checkpoint.Row
	data []byte
}

// progress returns a copy of what the journal says of a task on a thread.
func (t *task) progress() (threadlog.Progress, error) {
	s := t.run.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !t.live() {
		return threadlog.Progress{}, errEnded
	}
	if p := s.root.Find(t.appendAddress(nil)...); p != nil {
		return *p, nil
	}
	return threadlog.Progress{}, nil
}

// host returns the progress of a task that hosts a graph.
func (s *session) host(t *task) (*threadlog.Progress, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !t.live() {
		return nil, errEnded
	}
	return s.root.Ensure(t.appendAddress(nil)...), nil
}

// add queues notes for the next flush, unless their owner has ended.
func (s *session) add(owner *task, notes ...threadlog.Note) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.enqueue(owner, &threadlog.Record{Notes: notes}); err != nil {
		return err
	}
	for i := range notes {
		s.root.Apply(&notes[i])
	}
	return nil
}

// write stores notes, unless their owner has ended.
func (s *session) write(owner *task, notes ...threadlog.Note) error {
	if err := s.add(owner, notes...); err != nil {
		return err
	}
	return s.flush()
}

// advance queues the next checkpoint of the graph at host, with the last notes
// of its step, and gives it its id and time.
func (s *session) advance(owner *task, host *threadlog.Progress, c *threadlog.Checkpoint, notes []threadlog.Note) error {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	c.ID, c.Micros = threadlog.NewID(now, s.last+1), now.UnixMicro()
	if err := s.enqueue(owner, &threadlog.Record{Notes: notes, Checkpoint: c}); err != nil {
		return err
	}
	host.Advance(c, s.runID)
	return nil
}

func (s *session) enqueue(owner *task, record *threadlog.Record) error {
	switch {
	case s.err != nil:
		return s.err
	case !owner.live(): // its address may be another task's by now
		return errEnded
	case s.last >= math.MaxUint32:
		return s.fail(errors.New("the thread has as many records as it can hold"))
	}
	record.Seq, record.Run = s.last+1, s.runID
	start := len(s.queue.data)
	data, err := record.Append(s.queue.data)
	if err != nil {
		return s.fail(err)
	}
	s.last, s.written = record.Seq, s.written+len(data)-start
	s.queue.data, s.queue.rows = data, append(s.queue.rows, checkpoint.Row{Seq: record.Seq, Data: data[start:]})
	return nil
}

// flush returns once all that was queued is stored.
func (s *session) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wanted := s.last; s.stored < wanted && (s.err == nil || s.storing); {
		if s.storing {
			s.done.Wait()
		} else {
			s.store()
		}
	}
	return s.err
}

var errSaverPanicked = errors.New("the saver panicked")

// store stores the queue, and lets go of the lock meanwhile.
func (s *session) store() {
	last, err := s.last, errSaverPanicked
	s.queue, s.spare, s.storing = batch{s.spare.rows[:0], s.spare.data[:0]}, s.queue, true
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		if s.stored, s.storing = last, false; err != nil {
			_ = s.fail(err)
		}
		s.done.Broadcast()
	}()
	err = s.claim.Append(s.ctx, s.spare.rows)
}

// abort fails the session and stops its run.
func (s *session) abort(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fail(err)
}

func (s *session) fail(err error) error {
	if s.err == nil {
		s.err = mistake{err} // so that no retry or handler goes on without storage
		s.stop(err)
	}
	return s.err
}
