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
	// Epoch, Last and Tail identify the log as far as it was read: Last is the
	// number of a row, and Tail is its [checkpoint.Tail].
	Epoch, Last int64
	Tail        string
	// LastRun is the id of the run that wrote row Last.
	LastRun string
	// Replayed counts the bytes of the records that were read, with their blobs in place.
	Replayed int

	record   *Record // that holds the checkpoint
	blobs    blobIndex
	requests recentRequests
}

// endAt records the last row that was read.
func (l *Loaded) endAt(epoch int64, last entry) {
	l.Epoch = epoch
	l.Last = last.Seq
	l.Tail = checkpoint.Tail(last.row.Data)
	l.LastRun = last.Run
}

// Load reads the checkpoint with this id, or the head if id is empty. For a
// thread with no rows, the head's Graph is nil.
func Load(ctx context.Context, saver checkpoint.Saver, thread, id string) (*Loaded, error) {
	page, err := loadPage(ctx, saver, thread, id, 1)
	if err != nil {
		return nil, err
	}
	if len(page) == 0 {
		return &Loaded{}, nil
	}
	return page[0], nil
}

// Each page of a history replays the state, so pages grow to keep their number low.
const (
	firstHistoryPage   = 16
	historyPageGrowth  = 8
	largestHistoryPage = 8192
)

// History yields a thread's checkpoints on all branches, newest first, from
// the one with this id or else the head. It reads as the loop goes on.
func History(ctx context.Context, saver checkpoint.Saver, thread, from string) iter.Seq2[*Loaded, error] {
	return func(yield func(*Loaded, error) bool) {
		scan := &scanner{saver: saver, thread: thread}
		start := from
		repeated := 0 // a later page begins with the checkpoint that ended the one before
		for size := firstHistoryPage; ; size = min(historyPageGrowth*size, largestHistoryPage) {
			page, err := scan.loadPage(ctx, start, size)
			for errors.Is(err, ErrRewritten) {
				scan = &scanner{saver: saver, thread: thread}
				page, err = scan.loadPage(ctx, start, size)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, loaded := range page[min(repeated, len(page)):] {
				start = loaded.Graph.Checkpoint.ID.String()
				if !yield(loaded, nil) {
					return
				}
			}
			if len(page) < size {
				return
			}
			repeated = 1
		}
	}
}

// loadPage returns up to count root checkpoints, newest first, from the one
// with this id or else the head.
func loadPage(ctx context.Context, saver checkpoint.Saver, thread, from string, count int) ([]*Loaded, error) {
	return scanned(saver, thread, func(scan *scanner) ([]*Loaded, error) {
		return scan.loadPage(ctx, from, count)
	})
}

func (s *scanner) loadPage(ctx context.Context, from string, count int) ([]*Loaded, error) {
	var id ID
	var before int64 = pastEnd
	if from != "" {
		if err := id.UnmarshalText([]byte(from)); err != nil || id.IsZero() {
			return nil, fmt.Errorf("checkpoint %q: %w", from, checkpoint.ErrNotFound)
		}
		last, err := s.journalEnd(ctx, id)
		if err != nil {
			return nil, err
		}
		before = last + 1
	}
	l := newLoader(s, count)
	if err := l.gather(ctx, before, id); err != nil {
		return nil, err
	}
	s.known = l.entries
	return l.replay(ctx)
}

// A loader scans back until it has all that the wanted checkpoints are built
// from, and then replays that forwards.
type loader struct {
	scan    *scanner
	entries []entry   // newest first
	blobs   blobIndex // that they use
	watch   watcher   // nil but for a trace

	links map[ID]*link
	// The scan ends when both of these are zero.
	wanted  int // how many more checkpoints the caller asked for
	missing int // how many links are parents whose rows are yet to come
}

func newLoader(scan *scanner, wanted int) *loader {
	return &loader{scan: scan, links: map[ID]*link{}, wanted: wanted}
}

// A link is a root checkpoint that has to be replayed.
type link struct {
	wanted bool // by the caller, and not only as an ancestor
	// subgraphs is set if those in its journal matter. In a mere ancestor they
	// do only if a child carries its tasks over.
	subgraphs bool
	children  int // that are yet to be built from it
	loaded    *Loaded
}

// gather reads the rows below before that are needed. Unless from is zero, no
// checkpoint after that one is wanted.
func (l *loader) gather(ctx context.Context, before int64, from ID) error {
	for e, err := range l.scan.entriesBelow(ctx, before) {
		if err != nil {
			return err
		}
		l.entries = append(l.entries, e)
		l.blobs.add(e.blobs)
		if e.atRoot() && (from.IsZero() || e.Seq <= from.Seq()) {
			l.link(e.Checkpoint)
		}
		if l.wanted == 0 && l.missing == 0 {
			return nil
		}
	}
	onlyNotes := len(l.entries) > 0 && len(l.links) == 0
	if l.missing > 0 || onlyNotes {
		oldest := l.entries[len(l.entries)-1]
		return damaged(oldest.Seq, errors.New("the records before it are missing"))
	}
	return nil
}

// link marks a checkpoint for replaying if it is wanted or is the parent of a
// marked one, and then marks its own parent.
func (l *loader) link(c *Checkpoint) {
	this := l.links[c.ID]
	switch {
	case this != nil:
		l.missing--
	case l.wanted > 0:
		this = &link{}
		l.links[c.ID] = this
	default:
		return // it is on another branch
	}
	if l.wanted > 0 {
		l.wanted--
		this.wanted = true
		this.subgraphs = true
	}
	if !c.needsParent() {
		return
	}
	parent := l.links[c.Parent]
	if parent == nil {
		parent = &link{}
		l.links[c.Parent] = parent
		l.missing++
	}
	parent.children++
	if this.subgraphs && c.carries() {
		parent.subgraphs = true
	}
}

// replay builds the linked checkpoints, and returns the wanted ones, newest first.
func (l *loader) replay(ctx context.Context) ([]*Loaded, error) {
	var page []*Loaded
	var requests recentRequests
	size := 0
	var current *link // the checkpoint whose journal is being read, or nil if that has no link
	for _, e := range slices.Backward(l.entries) {
		if e.Call() != nil { // it is no part of the state, so its large values are not read
			requests.add(e.Record)
			size += e.size
			continue
		}
		if current != nil || e.atRoot() && l.links[e.Checkpoint.ID] != nil {
			var err error
			if e, err = l.scan.expand(ctx, e); err != nil {
				return nil, err
			}
		}
		size += e.size
		if current != nil {
			if err := current.addToJournal(e.Record); err != nil {
				return nil, damaged(e.Seq, err)
			}
			l.showJournal(current, e.Record)
		}
		if !e.atRoot() {
			continue
		}
		current = l.links[e.Checkpoint.ID]
		if current == nil {
			continue
		}
		current.loaded = l.start(e.Record)
		if err := current.loaded.replay(e.Record, nil); err != nil {
			return nil, damaged(e.Seq, err)
		}
		l.show(current, Record{Checkpoint: e.Checkpoint})
		if current.wanted {
			page = append(page, current.loaded)
		}
	}
	for _, loaded := range page {
		loaded.endAt(l.scan.epoch, l.entries[0])
		loaded.Replayed = size
		loaded.blobs = l.blobs
		loaded.requests = requests
	}
	slices.Reverse(page)
	return page, nil
}

// addToJournal enters a record's notes, and its checkpoint if that is a subgraph's.
func (k *link) addToJournal(r *Record) error {
	for i := range r.Notes {
		k.loaded.Apply(&r.Notes[i], r.Run)
	}
	if r.Checkpoint == nil || r.atRoot() || !k.subgraphs {
		return nil
	}
	return k.loaded.replaySubgraph(r)
}

// start returns what a root checkpoint is replayed on: its parent's progress,
// if it needs that. The last child of a mere ancestor takes the parent's state
// over, and any other gets a copy.
func (l *loader) start(r *Record) *Loaded {
	loaded := &Loaded{record: r}
	if !r.Checkpoint.needsParent() {
		return loaded
	}
	parent := l.links[r.Checkpoint.Parent]
	parent.children--
	loaded.Graph = new(*parent.loaded.Graph)
	if parent.wanted || parent.children > 0 {
		loaded.Graph.values = loaded.Graph.values.fork()
	}
	loaded.Children = parent.loaded.Children
	if parent.wanted && r.Checkpoint.carries() {
		loaded.Children = parent.loaded.forkChildren()
	}
	return loaded
}
