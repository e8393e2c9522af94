package journal

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Writer is the task on whose behalf the session is used. Once it has ended it
// is refused with [ErrEnded], because its address may be another task's by then.
// A nil Writer is the run itself.
type Writer interface {
	Live() bool
}

// ErrEnded means that user code went on using a task's context after the task had returned.
var ErrEnded = errors.New("the node or task that this context belongs to has ended: give work that outlives it gyre.Detach(ctx)")

// A StorageError means that the session can store nothing any more.
type StorageError struct{ error }

// Unwrap returns the cause.
func (e StorageError) Unwrap() error { return e.error }

// Add queues notes for the next [Session.Flush].
func (s *Session) Add(w Writer, notes ...threadlog.Note) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(w, notes, nil)
}

// Record queues the note of a call, with what is new in its request.
func (s *Session) Record(w Writer, note threadlog.Note, request threadlog.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if hasEnded(w) {
		return ErrEnded
	}
	s.encoder.Abridge(note.Call, request)
	if err := s.encode(w, &threadlog.Record{Notes: []threadlog.Note{note}}); err != nil {
		return err
	}
	s.enqueue(nil)
	return nil
}

// Write stores notes.
func (s *Session) Write(w Writer, notes ...threadlog.Note) error {
	if err := s.Add(w, notes...); err != nil {
		return err
	}
	return s.Flush()
}

// Advance queues the next checkpoint of the graph at host, together with the
// last notes of the step before it. It gives the checkpoint its id and time.
// The record uses a post of the inbox, unless that is nil.
func (s *Session) Advance(w Writer, host *threadlog.Progress, c *threadlog.Checkpoint, notes []threadlog.Note, post *threadlog.Item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encodeCheckpoint(w, c, notes); err != nil {
		return err
	}
	if c.Source == checkpoint.SourceLoop { // its step has finished, so no question is left
		host.Advance(c, s.runID)
		s.enqueue(nil)
		return nil
	}

	for i := range notes {
		s.tree.Apply(&notes[i], s.runID)
	}
	waited := append(answerable(host), s.leftBehind...)
	s.leftBehind = nil
	host.Advance(c, s.runID)
	var receipt checkpoint.Receipt
	if len(c.Path) == 0 {
		receipt.Closed = without(waited, answerable(host))
	}
	if post != nil {
		receipt.Used = []int64{post.ID}
	}
	s.enqueue(&receipt)
	return nil
}

// Step is [Session.Advance] for the checkpoint that ends a step, and also waits as
// [Session.Flush] does. It fails only if it could not make the record:
// [Session.Err] tells whether that was stored.
func (s *Session) Step(w Writer, host *threadlog.Progress, c *threadlog.Checkpoint, notes []threadlog.Note) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encodeCheckpoint(w, c, notes); err != nil {
		return err
	}
	host.Advance(c, s.runID)
	if s.writes.Idle() && len(s.used) == 0 {
		s.storeLoneRow()
		return nil
	}
	s.enqueue(nil)
	s.writes.Flush()
	return nil
}

func (s *Session) encodeCheckpoint(w Writer, c *threadlog.Checkpoint, notes []threadlog.Note) error {
	now := time.Now()
	c.ID = threadlog.NewID(now, s.last+1)
	c.Micros = now.UnixMicro()
	return s.encode(w, &threadlog.Record{Notes: notes, Checkpoint: c})
}

// without returns the keys that are not among the kept.
func without(keys, kept []string) []string {
	slices.Sort(kept)
	return slices.DeleteFunc(keys, func(key string) bool {
		_, found := slices.BinarySearch(kept, key)
		return found
	})
}

// Flush returns once all that was queued is stored. Tasks that flush at the
// same time share a commit.
func (s *Session) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes.Flush()
	return s.Err()
}

// Written returns the bytes of all the records that the session has queued.
func (s *Session) Written() int { return int(s.written.Load()) }

// add queues notes, with what they do to the inbox. The caller holds s.mu.
func (s *Session) add(w Writer, notes []threadlog.Note, receipt *checkpoint.Receipt) error {
	if err := s.encode(w, &threadlog.Record{Notes: notes}); err != nil {
		return err
	}
	s.enqueue(receipt)
	for i := range notes {
		s.tree.Apply(&notes[i], s.runID)
	}
	return nil
}

// encode numbers a record and makes it the last row. The caller holds s.mu until it has called enqueue.
func (s *Session) encode(w Writer, record *threadlog.Record) error {
	switch err := s.Err(); {
	case err != nil:
		return err
	case hasEnded(w):
		return ErrEnded
	case s.last >= math.MaxUint32:
		return s.fail(errors.New("the thread has as many records as it can hold"))
	}
	record.Seq = s.last + 1
	record.Run = s.runID
	if s.writes.Idle() {
		s.buffer = s.buffer[:0]
	}
	buffer, size, err := s.encoder.Append(s.buffer, record)
	if err != nil {
		return s.fail(err)
	}
	s.lastRow = buffer[len(s.buffer):]
	s.buffer = buffer
	s.last = record.Seq
	s.written.Add(int64(size))
	return nil
}

func hasEnded(w Writer) bool { return w != nil && !w.Live() }
