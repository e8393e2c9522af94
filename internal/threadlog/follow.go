package threadlog

import (
	"context"
	"errors"
	"iter"

	"github.com/gyregraph/gyre/checkpoint"
)

// LoadUpTo reads the head that a thread had when the row numbered last was its
// newest. If the thread has no row up to that, the head's Graph is nil.
func LoadUpTo(ctx context.Context, saver checkpoint.Saver, thread string, last int64) (*Loaded, error) {
	return scanned(saver, thread, func(scan *scanner) (*Loaded, error) {
		return scan.loadUpTo(ctx, last)
	})
}

func (s *scanner) loadUpTo(ctx context.Context, last int64) (*Loaded, error) {
	// A scan expects the row that it starts from, and this one may be gone.
	newest, err := s.fetch(ctx, last+1, 1)
	if err != nil {
		return nil, err
	}
	if len(newest) == 0 {
		return &Loaded{}, nil
	}
	l := newLoader(s, 1)
	if err := l.gather(ctx, newest[0].Seq+1, ID{}); err != nil {
		return nil, err
	}
	page, err := l.replay(ctx)
	if err != nil {
		return nil, err
	}
	return page[0], nil
}

// Follow advances a head by the thread's newer rows, up to the one numbered
// last or to the log's end, and yields each record once it is applied. A record's
// values are all in place, and the caller must not change them. Call it again
// for the rows that were added since.
//
// It fails with [ErrRewritten] if the head's rows are not those that the thread
// has now. After any other error the head is of no further use either.
func (l *Loaded) Follow(ctx context.Context, saver checkpoint.Saver, thread string, last int64) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		scan := &scanner{saver: saver, thread: thread, epoch: l.Epoch, hasEpoch: l.Last > 0}
		for row, err := range l.newerRows(ctx, scan, last) {
			var record *Record
			if err == nil {
				record, err = l.advanceBy(ctx, scan, row)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// newerRows yields the rows after the head's, once it has seen that its last one is still there.
func (l *Loaded) newerRows(ctx context.Context, scan *scanner, last int64) iter.Seq2[checkpoint.Row, error] {
	if l.Last == 0 {
		return scan.oldestFirst(ctx, last)
	}
	return func(yield func(checkpoint.Row, error) bool) {
		checked := false
		for row, err := range scan.rowsBetween(ctx, l.Last, max(l.Last, last)) {
			if err == nil && !checked {
				if checkpoint.Tail(row.Data) != l.Tail {
					break
				}
				checked = true
			} else if !yield(row, err) || err != nil {
				return
			}
		}
		if !checked {
			yield(checkpoint.Row{}, ErrRewritten)
		}
	}
}

// advanceBy applies the row after the head's last.
func (l *Loaded) advanceBy(ctx context.Context, scan *scanner, row checkpoint.Row) (*Record, error) {
	e, err := decodeRow(row)
	if err != nil {
		return nil, err
	}
	if e.atRoot() && e.Checkpoint.needsParent() && !l.isAt(e.Checkpoint.Parent) {
		return l.jumpTo(ctx, scan, e.Seq)
	}
	e, err = scan.expand(ctx, e)
	if err != nil {
		return nil, err
	}
	if err := l.enter(e.Record); err != nil {
		return nil, damaged(e.Seq, err)
	}
	l.blobs.add(e.blobs)
	l.requests.add(e.Record)
	l.Replayed += e.size
	l.endAt(scan.epoch, e)
	return e.Record, nil
}

// enter applies a record that goes on from the head.
func (l *Loaded) enter(r *Record) error {
	if l.Graph == nil && !r.atRoot() {
		return errors.New("the records before it are missing")
	}
	for i := range r.Notes {
		l.Apply(&r.Notes[i], r.Run)
	}
	if r.Checkpoint == nil {
		return nil
	}
	if !r.atRoot() {
		return l.replaySubgraph(r)
	}
	l.record = r
	return l.replay(r, nil)
}

// jumpTo makes a checkpoint on another branch the head, and returns its record.
func (l *Loaded) jumpTo(ctx context.Context, scan *scanner, seq int64) (*Record, error) {
	head, err := scan.loadUpTo(ctx, seq)
	if err != nil {
		return nil, err
	}
	if head.Last != seq {
		return nil, ErrRewritten
	}
	*l = *head
	return l.record, nil
}

// maxLag is how many rows a head may be behind and still catch up. Beyond that
// a load is likely to find a base sooner.
const maxLag = 4096

// CatchUp brings a head that was kept in memory up to the stored thread, by
// reading only the rows that it lacks. The changes to a state that is decoded
// are left in [Graph.Unapplied]. If it reports false, the head is of no further use.
func (l *Loaded) CatchUp(ctx context.Context, saver checkpoint.Saver, stored checkpoint.Thread) (bool, error) {
	if l.Epoch != stored.Epoch || l.Last > stored.Last || stored.Last-l.Last > maxLag {
		return false, nil
	}
	if l.Last == stored.Last && stored.Tail != "" {
		return l.Tail == stored.Tail, nil
	}
	for _, err := range l.Follow(ctx, saver, stored.ID, stored.Last) {
		if errors.Is(err, ErrRewritten) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
	for g := range l.Graphs() {
		if g.dropped {
			return false, nil
		}
	}
	return l.Last == stored.Last, nil
}
