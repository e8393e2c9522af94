package journal

import (
	"errors"

	"github.com/gyregraph/gyre/checkpoint"
)

// A write waits to be stored. It is a row, or else a receipt alone.
type write struct {
	row checkpoint.Row
	// receipt is what the write does to the inbox, or nil.
	receipt *checkpoint.Receipt
	// outcome is where a receipt without a row leaves its error.
	outcome *error
}

func (w *write) isRow() bool { return w.outcome == nil }

// enqueue queues the last row, to be committed with a receipt, which may be nil.
func (s *Session) enqueue(receipt *checkpoint.Receipt) {
	if len(s.used) > 0 {
		receipt = addReceipt(&checkpoint.Receipt{Used: s.used}, receipt)
		s.used = nil
	}
	s.writes.Add(write{row: checkpoint.Row{Seq: s.last, Data: s.lastRow}, receipt: receipt})
}

// addReceipt adds a receipt to a sum of them, and returns that. Either may be nil.
func addReceipt(sum, r *checkpoint.Receipt) *checkpoint.Receipt {
	if r == nil || len(r.Used)+len(r.Closed) == 0 {
		return sum
	}
	if sum == nil {
		sum = new(checkpoint.Receipt)
	}
	sum.Used = append(sum.Used, r.Used...)
	sum.Closed = append(sum.Closed, r.Closed...)
	return sum
}

// commitAlone stores what is queued, and then a receipt that needs no row.
// If only the receipt is refused, the session can go on.
func (s *Session) commitAlone(receipt checkpoint.Receipt) error {
	err := errNotTried
	s.writes.Do(write{receipt: &receipt, outcome: &err})
	if errors.Is(err, errNotTried) {
		return s.Err()
	}
	return err
}

var (
	errNotTried      = errors.New("the session had failed")
	errSaverPanicked = errors.New("the saver panicked")
)

// store stores one group of writes: all its rows in one commit, and then each receipt
// that is alone. After a failure it stores no more, since the log must have no gap.
func (s *Session) store(writes []write) {
	err := errSaverPanicked
	defer s.failOn(&err)
	refused := s.storeRows(writes)
	for i := range writes {
		if w := &writes[i]; !w.isRow() && refused == nil {
			*w.outcome = s.commit(nil, w.receipt)
		}
	}
	err = refused
}

func (s *Session) storeRows(writes []write) error {
	var receipt *checkpoint.Receipt
	s.batch = s.batch[:0]
	for i := range writes {
		if w := &writes[i]; w.isRow() {
			s.batch = append(s.batch, w.row)
			receipt = addReceipt(receipt, w.receipt)
		}
	}
	switch err := s.Err(); {
	case err != nil || len(s.batch) == 0:
		return err
	case receipt != nil && s.HasInbox():
		return s.commit(s.batch, receipt)
	}
	return s.append(s.batch)
}

// storeLoneRow stores the last row while nothing else is queued, as at the end of most
// steps. It is only for speed, and takes about a twentieth off a step saved in memory.
func (s *Session) storeLoneRow() {
	s.batch = append(s.batch[:0], checkpoint.Row{Seq: s.last, Data: s.lastRow})
	s.writes.Bypass(func() {
		err := errSaverPanicked
		defer s.failOn(&err)
		err = s.append(s.batch)
	})
}

// failOn fails the session if a write has left an error.
func (s *Session) failOn(err *error) {
	if *err != nil {
		_ = s.fail(*err)
	}
}

// commit stores a receipt together with rows, of which there may be none.
func (s *Session) commit(rows []checkpoint.Row, receipt *checkpoint.Receipt) error {
	err := s.mail.claim.Commit(s.storeCtx, rows, *receipt)
	if errors.Is(err, checkpoint.ErrDuplicate) {
		return ErrOvertaken
	}
	return err
}

// append stores rows. A run's last ones release the thread too, where the saver can do both at once.
func (s *Session) append(rows []checkpoint.Row) error {
	if summary := s.finalSummary.Load(); summary != nil && rows[len(rows)-1].Seq == s.last {
		if finisher, ok := s.claim.(checkpoint.Finisher); ok {
			return finisher.Finish(s.storeCtx, rows, summary)
		}
	}
	return s.claim.Append(s.storeCtx, rows)
}

// Err returns the error with which storage has failed, or nil.
func (s *Session) Err() error {
	if err := s.failed.Load(); err != nil {
		return *err
	}
	return nil
}

// lose is called if the claim is lost while nothing is being written.
func (s *Session) lose() { _ = s.fail(checkpoint.ErrClaimLost) }

// fail stops the run, and returns the session's first failure.
func (s *Session) fail(err error) error {
	if s.failed.CompareAndSwap(nil, &StorageError{err}) {
		s.stopRun(err)
	}
	return s.Err()
}
