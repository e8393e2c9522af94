package threadlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"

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

// ErrRewritten means that a thread was pruned, rolled back or restored between two reads.
var ErrRewritten = errors.New("the thread was rewritten while it was read")

// A rowReader is the part of a [checkpoint.Saver] that a scan needs.
type rowReader interface {
	Read(ctx context.Context, thread string, before int64, limit int) (checkpoint.Page, error)
}

// A rowSlice is a whole thread in memory, oldest row first.
type rowSlice []checkpoint.Row

func (rows rowSlice) Read(_ context.Context, _ string, before int64, limit int) (checkpoint.Page, error) {
	end := sort.Search(len(rows), func(i int) bool { return rows[i].Seq >= before })
	page := slices.Clone(rows[max(0, end-limit):end])
	slices.Reverse(page)
	return checkpoint.Page{Rows: page}, nil
}

// A scanner reads the rows of one thread. All that it returns is of one epoch:
// once that has changed, it fails with ErrRewritten.
type scanner struct {
	saver  rowReader
	thread string

	epoch    int64
	hasEpoch bool // some rows have been read
	cache    blobCache
	// known holds the entries of the last page that was loaded, newest first.
	// The next page of a history is mostly built from the same ones.
	known []entry
}

// scanned calls read with a new scanner, and again whenever the thread was
// rewritten under it.
func scanned[T any](saver rowReader, thread string, read func(*scanner) (T, error)) (T, error) {
	for {
		result, err := read(&scanner{saver: saver, thread: thread})
		if !errors.Is(err, ErrRewritten) {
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
		return nil, ErrRewritten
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

// rowsBetween yields the rows numbered first to last, oldest first, as far as
// the log goes. It yields nothing if row first is not there.
func (s *scanner) rowsBetween(ctx context.Context, first, last int64) iter.Seq2[checkpoint.Row, error] {
	return func(yield func(checkpoint.Row, error) bool) {
		next := first
		for limit := int64(firstPage); next <= last; limit = min(pageGrowth*limit, largestPage) {
			end := min(next+limit-1, last) + 1
			rows, err := s.fetch(ctx, end, int(end-next))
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

// oldestFirst yields the thread's rows up to the one numbered last.
func (s *scanner) oldestFirst(ctx context.Context, last int64) iter.Seq2[checkpoint.Row, error] {
	return func(yield func(checkpoint.Row, error) bool) {
		first, err := s.firstRow(ctx)
		if err != nil {
			yield(checkpoint.Row{}, err)
			return
		}
		s.rowsBetween(ctx, first, last)(yield)
	}
}

// firstRow returns the number of the oldest row, or 1 if there is none. A saver
// reads only backwards, so in a pruned thread it takes a binary search.
func (s *scanner) firstRow(ctx context.Context) (int64, error) {
	rows, err := s.fetch(ctx, 2, 1)
	if err != nil || len(rows) > 0 {
		return 1, err
	}
	rows, err = s.fetch(ctx, pastEnd, 1)
	if err != nil || len(rows) == 0 {
		return 1, err
	}
	absent, present := int64(0), rows[0].Seq
	for present-absent > 1 {
		middle := (absent + present) / 2
		rows, err := s.fetch(ctx, middle+1, 1)
		if err != nil {
			return 0, err
		}
		if len(rows) > 0 {
			present = middle
		} else {
			absent = middle
		}
	}
	return present, nil
}

// entries decodes rows. It ends after an error.
func entries(rows iter.Seq2[checkpoint.Row, error]) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for row, err := range rows {
			var e entry
			if err == nil {
				e, err = decodeRow(row)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// entriesBelow yields the records below before, newest first.
func (s *scanner) entriesBelow(ctx context.Context, before int64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		next := before
		for _, e := range s.known {
			if e.Seq != next-1 {
				continue
			}
			if !yield(e, nil) {
				return
			}
			next = e.Seq
		}
		entries(s.rowsBelow(ctx, next))(yield)
	}
}

// newestFirst yields all the thread's records.
func (s *scanner) newestFirst(ctx context.Context) iter.Seq2[entry, error] {
	return s.entriesBelow(ctx, pastEnd)
}

// journalEnd returns the number of the last row with notes on the step after a
// root checkpoint. That is the next root checkpoint's row, or else the newest.
func (s *scanner) journalEnd(ctx context.Context, id ID) (int64, error) {
	var last int64
	for e, err := range entries(s.rowsBetween(ctx, id.Seq(), pastEnd)) {
		if err != nil {
			return 0, err
		}
		isFirst := e.Seq == id.Seq()
		if isFirst && (!e.atRoot() || e.Checkpoint.ID != id) {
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
