package threadlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// Loaded is a checkpoint of a thread's root graph, with its state and journal.
type Loaded struct {
	Progress
	// Epoch and Last identify the log as far as it was read.
	Epoch, Last int64
	// LastRun is the id of the run that wrote row Last.
	LastRun string
	// Replayed counts the bytes of the rows that were read.
	Replayed int

	record *Record
}

// Load reads the checkpoint with this id, or the head if id is empty. For a
// thread with no rows, the head's Graph is nil.
func Load(ctx context.Context, saver checkpoint.Saver, thread, id string) (*Loaded, error) {
	page, err := loadPage(ctx, saver, thread, id, 1)
	switch {
	case err != nil:
		return nil, err
	case len(page) == 0:
		return &Loaded{}, nil
	}
	return page[0], nil
}

// History yields a thread's checkpoints on all branches, newest first, from
// the one with this id or else the head. It reads as the loop goes on.
func History(ctx context.Context, saver checkpoint.Saver, thread, from string) iter.Seq2[*Loaded, error] {
	return func(yield func(*Loaded, error) bool) {
		// Each page replays the state, so pages grow to keep their number low.
		for from, size, seen := from, 16, 0; ; size, seen = min(8*size, 8192), 1 {
			page, err := loadPage(ctx, saver, thread, from, size)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, loaded := range page[min(seen, len(page)):] {
				if from = loaded.Graph.Checkpoint.ID.String(); !yield(loaded, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
		}
	}
}

// loadPage returns up to count checkpoints, newest first.
func loadPage(ctx context.Context, saver checkpoint.Saver, thread, from string, count int) ([]*Loaded, error) {
	var id ID
	if from != "" && (id.UnmarshalText([]byte(from)) != nil || id.IsZero()) {
		return nil, fmt.Errorf("checkpoint %q: %w", from, checkpoint.ErrNotFound)
	}
	for {
		l := loader{scanner: scanner{saver: saver, thread: thread}, links: map[ID]*link{}}
		switch err := l.gather(ctx, id, count); {
		case errors.Is(err, errRewritten):
		case err != nil:
			return nil, err
		default:
			return l.fold()
		}
	}
}

// A loader scans back until it has all that the wanted checkpoints are built
// from, then replays that forwards.
type loader struct {
	scanner
	records []*Record // newest first
	size    int
	links   map[ID]*link
}

// A link is a checkpoint that has to be replayed.
type link struct {
	wanted   bool
	inner    bool // the subgraphs in its journal matter
	children int  // that are yet to be built from it
	loaded   *Loaded
}

func (l *loader) gather(ctx context.Context, from ID, count int) error {
	l.seek(newest)
	if !from.IsZero() {
		if err := l.seekJournalEnd(ctx, from); err != nil {
			return err
		}
	}
	for missing := 0; count > 0 || missing > 0; {
		row, err := l.next(ctx)
		switch {
		case err != nil:
			return err
		case row.Seq == 0 && (missing > 0 || len(l.records) > 0 && len(l.links) == 0):
			return damaged(l.before, errors.New("the records before it are missing"))
		case row.Seq == 0:
			return nil
		}
		record, err := decodeRow(row)
		if err != nil {
			return err
		}
		l.records, l.size = append(l.records, record), l.size+len(row.Data)
		if !record.atRoot() || !from.IsZero() && record.Seq > from.seq() {
			continue
		}
		c := record.Checkpoint
		this := l.links[c.ID]
		if this != nil {
			missing--
		} else if count > 0 {
			this = &link{}
			l.links[c.ID] = this
		} else {
			continue
		}
		if count > 0 {
			this.wanted, this.inner, count = true, true, count-1
		}
		if c.needsParent() {
			parent := l.links[c.Parent]
			if parent == nil {
				parent, missing = &link{}, missing+1
				l.links[c.Parent] = parent
			}
			parent.children++
			parent.inner = parent.inner || this.inner && c.carries()
		}
	}
	return nil
}

func (c *Checkpoint) needsParent() bool { return c.Base == nil || c.carries() }

func (l *loader) fold() ([]*Loaded, error) {
	var page []*Loaded
	var current *link // the checkpoint whose journal is being read, if it matters
	for _, record := range slices.Backward(l.records) {
		if current != nil {
			for i := range record.Notes {
				current.loaded.Apply(&record.Notes[i])
			}
		}
		var err error
		if record.atRoot() {
			if current = l.links[record.Checkpoint.ID]; current != nil {
				current.loaded, err = l.build(record)
				if current.wanted {
					page = append(page, current.loaded)
				}
			}
		} else if record.Checkpoint != nil && current != nil && current.inner {
			err = current.loaded.replayInner(record)
		}
		if err != nil {
			return nil, damaged(record.Seq, err)
		}
	}
	slices.Reverse(page)
	return page, nil
}

// build replays a root checkpoint on top of its parent.
func (l *loader) build(record *Record) (*Loaded, error) {
	last := l.records[0]
	loaded := &Loaded{Epoch: l.epoch, Last: last.Seq, LastRun: last.Run, Replayed: l.size, record: record}
	if c := record.Checkpoint; c.needsParent() {
		parent := l.links[c.Parent]
		graph := *parent.loaded.Graph
		if parent.children--; parent.wanted || parent.children > 0 {
			graph.values = graph.values.fork()
		}
		loaded.Graph, loaded.Children = &graph, parent.loaded.Children
		if parent.wanted && c.carries() {
			loaded.Children = parent.loaded.forkChildren()
		}
	}
	return loaded, loaded.replay(record, nil)
}
