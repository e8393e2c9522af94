package threadlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// pastEnd is above the number of any row.
const pastEnd = math.MaxUint32 + 1

// Pages of rows start small, as most scans end soon, and grow so that a long
// scan takes few queries.
const (
	firstPage   = 8
	pageGrowth  = 4
	largestPage = 2048
)

// errRewritten means that a thread was pruned or rolled back between two reads.
var errRewritten = errors.New("the thread was rewritten while it was read")

// A scanner reads the rows of one thread. All that it returns is of one epoch:
// once that has changed, it fails with errRewritten.
type scanner struct {
	saver  checkpoint.Saver
	thread string

	epoch    int64
	hasEpoch bool // some rows have been read
}

// scanned calls read with a new scanner, and again whenever the thread was
// rewritten under it.
func scanned[T any](saver checkpoint.Saver, thread string, read func(*scanner) (T, error)) (T, error) {
	for {
		result, err := read(&scanner{saver: saver, thread: thread})
		if !errors.Is(err, errRewritten) {
			return result, err
		}
	}
}

// fetch returns up to limit of the rows below before, newest first.
func (s *scanner) fetch(ctx context.Context, before int64, limit int) ([]checkpoint.Row, error) {
	page, err := s.saver.Read(ctx, s.thread, before, limit)
	if err != nil {
		return nil, err
	}
	if s.hasEpoch && page.Epoch != s.epoch {
		return nil, errRewritten
	}
	if len(page.Rows) > 0 {
		s.epoch = page.Epoch
		s.hasEpoch = true
	}
	return page.Rows, nil
}

// rowsBelow yields the rows below before, newest first. A gap is an error.
func (s *scanner) rowsBelow(ctx context.Context, before int64) iter.Seq2[checkpoint.Row, error] {
	return func(yield func(checkpoint.Row, error) bool) {
		for limit := firstPage; before > 1; limit = min(pageGrowth*limit, largestPage) {
			rows, err := s.fetch(ctx, before, limit)
			if err != nil {
				yield(checkpoint.Row{}, err)
				return
			}
			if len(rows) == 0 {
				return
			}
			for _, row := range rows {
				if before != pastEnd && row.Seq != before-1 {
					yield(checkpoint.Row{}, damaged(before-1, errors.New("it is missing")))
					return
				}
				if !yield(row, nil) {
					return
				}
				before = row.Seq
			}
		}
	}
}

// rowsFrom yields the rows from the one numbered first on, oldest first. It
// yields nothing if there is no such row.
func (s *scanner) rowsFrom(ctx context.Context, first int64) iter.Seq2[checkpoint.Row, error] {
	return func(yield func(checkpoint.Row, error) bool) {
		next := first
		for limit := firstPage; ; limit = min(pageGrowth*limit, largestPage) {
			end := next + int64(limit)
			rows, err := s.fetch(ctx, end, limit)
			if err != nil {
				yield(checkpoint.Row{}, err)
				return
			}
			for _, row := range slices.Backward(rows) {
				switch {
				case row.Seq < next: // the log ends before end, so the page begins earlier
					continue
				case row.Seq > next && next == first:
					return
				case row.Seq > next:
					yield(checkpoint.Row{}, damaged(next, errors.New("it is missing")))
					return
				}
				if !yield(row, nil) {
					return
				}
				next++
			}
			if next < end {
				return
			}
		}
	}
}

// An entry is a row, and the record that it holds.
type entry struct {
	*Record
	row checkpoint.Row
}

// entries decodes rows. It ends after an error.
func entries(rows iter.Seq2[checkpoint.Row, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for row, err := range rows {
			var record *Record
			if err == nil {
				record, err = decodeRow(row)
			}
			if !yield(entry{record, row}, err) || err != nil {
				return
			}
		}
	}
}

// newestFirst yields all the thread's records.
func (s *scanner) newestFirst(ctx context.Context) iter.Seq2[entry, error] {
	return entries(s.rowsBelow(ctx, pastEnd))
}

// journalEnd returns the number of the last row with notes on the step after a
// root checkpoint. That is the next root checkpoint's row, or else the newest.
func (s *scanner) journalEnd(ctx context.Context, id ID) (int64, error) {
	var last int64
	for e, err := range entries(s.rowsFrom(ctx, id.seq())) {
		if err != nil {
			return 0, err
		}
		isFirst := e.Seq == id.seq()
		if isFirst && !(e.atRoot() && e.Checkpoint.ID == id) {
			break
		}
		last = e.Seq
		if !isFirst && e.atRoot() {
			break
		}
	}
	if last == 0 {
		return 0, fmt.Errorf("checkpoint %v: %w", id, checkpoint.ErrNotFound)
	}
	return last, nil
}
