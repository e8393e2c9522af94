package threadlog

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/gyregraph/gyre/checkpoint"
)

// errRewritten means that a thread was pruned or rolled back between two reads.
var errRewritten = errors.New("the thread was rewritten while it was read")

// newest is above the number of any row.
const newest = math.MaxUint32 + 1

// A scanner reads a thread's rows backwards, in growing pages.
type scanner struct {
	saver  checkpoint.Saver
	thread string
	epoch  int64
	read   bool // epoch is known

	before int64
	limit  int
	page   []checkpoint.Row
}

func (s *scanner) seek(before int64) { s.before, s.limit, s.page = before, 8, nil }

func (s *scanner) fetch(ctx context.Context, before int64, limit int) ([]checkpoint.Row, error) {
	page, err := s.saver.Read(ctx, s.thread, before, limit)
	if err != nil {
		return nil, err
	}
	if s.read && page.Epoch != s.epoch {
		return nil, errRewritten
	}
	s.epoch, s.read = page.Epoch, len(page.Rows) > 0
	return page.Rows, nil
}

// next returns the next older row, or a zero one when there are no more.
func (s *scanner) next(ctx context.Context) (checkpoint.Row, error) {
	if len(s.page) == 0 && s.before > 1 {
		var err error
		if s.page, err = s.fetch(ctx, s.before, s.limit); err != nil {
			return checkpoint.Row{}, err
		}
		s.limit = min(4*s.limit, 2048)
	}
	if len(s.page) == 0 {
		return checkpoint.Row{}, nil
	}
	row := s.page[0]
	if s.before != newest && row.Seq != s.before-1 {
		return checkpoint.Row{}, damaged(s.before-1, errors.New("it is missing"))
	}
	s.page, s.before = s.page[1:], row.Seq
	return row, nil
}

// seekJournalEnd makes the scan begin with the first root checkpoint after
// the one with this id, whose row holds the last notes of its step.
func (s *scanner) seekJournalEnd(ctx context.Context, id ID) error {
	notFound := fmt.Errorf("checkpoint %v: %w", id, checkpoint.ErrNotFound)
	for from, n := id.seq(), 4; ; from, n = from+int64(n), 2*n {
		rows, err := s.fetch(ctx, from+int64(n), n)
		if err != nil {
			return err
		}
		end := from
		for i := len(rows) - 1; i >= 0; i-- {
			if rows[i].Seq < from {
				continue
			}
			record, err := decodeRow(rows[i])
			if err != nil {
				return err
			}
			if end == id.seq() && (!record.atRoot() || record.Checkpoint.ID != id) {
				return notFound
			}
			if end = record.Seq + 1; record.atRoot() && record.Checkpoint.ID != id {
				s.seek(end)
				return nil
			}
		}
		if end == id.seq() {
			return notFound
		}
		if end < from+int64(n) {
			s.seek(end)
			return nil
		}
	}
}

// atRoot reports whether the record holds a checkpoint of the root graph.
func (r *Record) atRoot() bool { return r.Checkpoint != nil && len(r.Checkpoint.Path) == 0 }
