package journal

import (
	"errors"
	"math"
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
	return s.add(w, notes)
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
func (s *Session) Advance(w Writer, host *threadlog.Progress, c *threadlog.Checkpoint, notes []threadlog.Note) error {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	c.ID = threadlog.NewID(now, s.last+1)
	c.Micros = now.UnixMicro()
	if err := s.enqueue(w, &threadlog.Record{Notes: notes, Checkpoint: c}); err != nil {
		return err
	}
	host.Advance(c, s.runID)
	return nil
}

// Flush returns once all that was queued is stored. Tasks that flush at the
// same time share a commit.
func (s *Session) Flush() error {
	s.mu.Lock()
	ticket := s.ticket
	s.mu.Unlock()
	s.rows.Wait(ticket)
	return s.failure()
}

// Written returns the bytes of all the records that the session has queued.
func (s *Session) Written() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// add is Add with s.mu held.
func (s *Session) add(w Writer, notes []threadlog.Note) error {
	if err := s.enqueue(w, &threadlog.Record{Notes: notes}); err != nil {
		return err
	}
	for i := range notes {
		s.tree.Apply(&notes[i], s.runID)
	}
	return nil
}

// enqueue numbers, encodes and queues a record. The caller holds s.mu.
func (s *Session) enqueue(w Writer, record *threadlog.Record) error {
	switch {
	case s.err != nil:
		return s.err
	case hasEnded(w):
		return ErrEnded
	case s.last >= math.MaxUint32:
		return s.fail(errors.New("the thread has as many records as it can hold"))
	}
	record.Seq = s.last + 1
	record.Run = s.runID
	if s.unsaved == 0 {
		s.buffer = s.buffer[:0]
	}
	buffer, size, err := s.encoder.Append(s.buffer, record)
	if err != nil {
		return s.fail(err)
	}
	row := checkpoint.Row{Seq: record.Seq, Data: buffer[len(s.buffer):]}
	s.buffer = buffer
	s.last = row.Seq
	copy(s.tail[:], checkpoint.Tail(row.Data))
	s.written += size
	s.unsaved++
	s.ticket = s.rows.Add(row)
	return nil
}

func hasEnded(w Writer) bool { return w != nil && !w.Live() }

var errSaverPanicked = errors.New("the saver panicked")

// store stores one group of rows. After a failure it stores no more, since the
// log must have no gap.
func (s *Session) store(rows []checkpoint.Row) {
	if s.failure() != nil {
		return
	}
	err := errSaverPanicked
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unsaved -= len(rows)
		if err != nil {
			_ = s.fail(err)
		}
	}()
	err = s.claim.Append(s.storeCtx, rows)
}

func (s *Session) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// lose is called if the claim is lost while nothing is being written.
func (s *Session) lose() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.fail(checkpoint.ErrClaimLost)
}

// fail stops the run, and returns the session's first failure. The caller holds s.mu.
func (s *Session) fail(err error) error {
	if s.err == nil {
		s.err = StorageError{err}
		s.stopRun(err)
	}
	return s.err
}
