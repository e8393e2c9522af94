package events

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/groupcommit"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// ErrSuperseded means that an attempt at a run is no longer the latest.
var ErrSuperseded = errors.New("another process has taken over the run")

// When entries are stored. All that can wait does so until a tick, and shares its commit.
const (
	tick = 50 * time.Millisecond
	// linger is how long an entry that a client waits for gives others to join it.
	linger = time.Millisecond
	// promptBatches is how many of a run's first batches don't wait for a tick. Nor does one after a lull.
	promptBatches = 3
	lull          = 2 * tick
	// seenDelay is for the entries that a reader has had from memory.
	seenDelay = time.Second
)

// What a recorder holds in memory.
const (
	// A run waits for the database once this much is not stored.
	maxUnstored      = 4096
	maxUnstoredBytes = 4 << 20
	// This much of what is stored stays, for readers that are a little behind.
	maxKept      = 1024
	maxKeptBytes = 1 << 20
	// maxFrozen bounds the states among the entries, which may each hold a copy of a large map.
	maxFrozen = 32
)

// A Recorder takes the entries of one attempt at a run. It is safe for concurrent use.
type Recorder struct {
	log                *Log
	thread, run, owner string
	attempt            int
	awaited            bool // a client waits for each entry, maybe in another process

	size atomic.Int64 // see [Recorder.Size]

	mu sync.Mutex // guards the fields below, and is taken before the log's

	// entries holds all that are numbered above dropped, up to last. Those up to stored
	// are in the database, and those up to published may be read.
	entries                          []*Entry
	dropped, stored, published, last int64
	unstoredBytes, keptBytes         int
	frozen                           []*State // the latest states

	blobs   threadlog.Blobs // of the rows that the attempt has stored
	lastRow int64

	due       time.Time // when the entries that no batch has taken are to be stored, or zero
	queued    bool      // for a commit, from then until it is over
	ticket    groupcommit.Ticket[*Recorder]
	batches   int
	lastBatch time.Time

	readers  []*Reader
	closed   bool // the log stores no more of it
	released bool // it will publish no more
	err      error
}

// Record starts the recording of a run that was just taken. Its thread's newest
// stored entry is numbered after, and its newest row lastRow.
func (l *Log) Record(run *ledger.Run, after, lastRow int64, awaited bool) *Recorder {
	// Each earlier attempt may have given out numbers that it did not live to store.
	start := after + int64(run.Attempt-1)*maxUnstored
	r := &Recorder{log: l, thread: run.Thread, run: run.ID, owner: run.Owner, attempt: run.Attempt, awaited: awaited, lastRow: lastRow}
	r.dropped = start
	r.stored = start
	r.published = start
	r.last = start
	l.add(r)
	return r
}

// NoteRows tells of rows that were stored in the thread, to which entries may then refer.
func (r *Recorder) NoteRows(rows []checkpoint.Row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, row := range rows {
		r.blobs.Add(row)
		r.lastRow = row.Seq
	}
}

// Size returns about how many bytes the entries take before compression, less what the thread has.
func (r *Recorder) Size() int64 { return r.size.Load() }

// Add numbers an entry and keeps it. After a failure to store, it returns that.
func (r *Recorder) Add(e *Entry) error {
	e.Run = r.run
	e.Time = time.Now().UnixMilli()
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.isFull() && r.err == nil && !r.closed {
		r.mu.Unlock()
		r.log.commits.Wait(r.enqueue())
		r.mu.Lock()
	}
	if r.err != nil || r.closed {
		return r.err
	}
	r.last++
	e.Seq = r.last
	r.entries = append(r.entries, e)
	r.unstoredBytes += e.weight()
	r.size.Add(charge(e.Kind, e.weight()))
	if e.State != nil {
		r.keepState(e.State)
	}
	r.publish()
	r.schedule(e)
	return nil
}

func (r *Recorder) isFull() bool {
	return r.last-r.stored >= maxUnstored || r.unstoredBytes >= maxUnstoredBytes
}

// weight estimates the memory that the entry's values take.
func (e *Entry) weight() int {
	switch {
	case e.Token != nil:
		return len(e.Token.Text)
	case e.Result != nil:
		return len(e.Result.Output)
	}
	return len(e.Data)
}

// charge is what an entry with a value of some size counts for in a run's size.
func charge(kind Kind, value int) int64 {
	const (
		overhead  = 64
		reference = 4 << 10 // the most that is kept of a value which a step stores
	)
	if kind != Custom && kind != ToolProgress && kind != Token {
		value = min(value, reference)
	}
	return int64(overhead + value)
}

func (r *Recorder) keepState(s *State) {
	if !s.frozen.Load().Saved {
		s.pointer.Through = r.lastRow
	}
	if len(r.frozen) == maxFrozen {
		r.frozen[0].frozen.Store(nil)
		r.frozen = r.frozen[1:]
	}
	r.frozen = append(r.frozen, s)
}

// between returns the entries numbered above after, up to last.
func (r *Recorder) between(after, last int64) []*Entry {
	return r.entries[after-r.dropped : last-r.dropped]
}

// publish lets readers have all entries up to the first that must be stored before.
func (r *Recorder) publish() {
	before := r.published
	for _, e := range r.between(r.published, r.last) {
		if e.Seq > r.stored && e.tellsOfStep() {
			break
		}
		r.published = e.Seq
	}
	if r.published > before {
		r.wakeReaders()
	}
}

func (r *Recorder) wakeReaders() {
	for _, reader := range r.readers {
		reader.wake()
	}
}

// schedule makes sure that a new entry is stored in time.
func (r *Recorder) schedule(e *Entry) {
	read := len(r.readers) > 0
	seen := read && e.Seq <= r.published
	if seen && !r.due.IsZero() {
		return
	}
	now := time.Now()
	var due time.Time
	switch {
	case seen:
		due = nextTick(now.Add(seenDelay))
	case !read && !r.awaited:
		due = nextTick(now.Add(tick)) // a quick run stores all its entries with its end
	case read && e.Token != nil: // it is held up by a step that waits for its tick
		due = now.Add(linger)
	case r.batches < promptBatches || now.Sub(r.lastBatch) > lull:
		due = now.Add(linger)
	default:
		due = nextTick(now)
	}
	if r.due.IsZero() || due.Before(r.due) {
		r.due = due
		r.log.storeAt(r, due)
	}
}

func nextTick(t time.Time) time.Time { return t.Truncate(tick).Add(tick) }

// enqueue puts the recorder in line for a commit, unless it is in line or in one.
func (r *Recorder) enqueue() groupcommit.Ticket[*Recorder] {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.queued && !r.closed && r.err == nil && r.last > r.stored {
		r.queued = true
		r.log.commits.Mutex.Lock()
		r.ticket = r.log.commits.Add(r)
		r.log.commits.Mutex.Unlock()
	}
	return r.ticket
}

// takeBatch encodes the entries that are not stored. No other batch is on its way.
func (r *Recorder) takeBatch() (ledger.Batch, error) {
	r.mu.Lock()
	batch := ledger.Batch{Thread: r.thread, Run: r.run, Attempt: r.attempt, First: r.stored + 1, Last: r.last}
	entries := r.between(r.stored, r.last)
	r.due = time.Time{}
	r.batches++
	r.lastBatch = time.Now()
	r.mu.Unlock()

	var err error
	batch.Data, err = encodeBatch(entries, func(parts []threadlog.Part) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.blobs.Refer(parts)
	})
	return batch, err
}

// noteStored ends the commit of a batch.
func (r *Recorder) noteStored(batch ledger.Batch, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queued = false
	if err != nil {
		r.err = err
		r.release()
		return
	}
	r.markStored(batch.Last)
	r.dropOldest()
	if now := time.Now(); !r.due.IsZero() && !r.due.After(now) {
		r.log.storeAt(r, now) // its time came during this commit
	}
}

func (r *Recorder) markStored(last int64) {
	for _, e := range r.between(r.stored, last) {
		r.unstoredBytes -= e.weight()
		r.keptBytes += e.weight()
	}
	r.stored = last
	r.publish()
}

// dropOldest forgets stored entries beyond what is kept. Readers that keep up lose none.
func (r *Recorder) dropOldest() {
	needed := r.stored // all above this are still to be read
	for _, reader := range r.readers {
		needed = min(needed, reader.taken)
	}
	for r.dropped < r.stored {
		kept := r.stored - r.dropped
		tooMany := kept > maxKept || r.keptBytes > maxKeptBytes
		farTooMany := kept > 2*maxUnstored || r.keptBytes > 2*maxUnstoredBytes
		if !tooMany || r.dropped >= needed && !farTooMany {
			return
		}
		r.keptBytes -= r.entries[0].weight()
		r.entries[0] = nil
		r.entries = r.entries[1:]
		r.dropped++
	}
}

// Close stores nothing more. It returns the entries that are left, so that they
// can be committed together with the run's status.
func (r *Recorder) Close() (ledger.Batch, error) {
	r.mu.Lock()
	r.closed = true
	ticket := r.ticket
	r.mu.Unlock()
	r.log.commits.Wait(ticket)

	r.mu.Lock()
	err := r.err
	r.mu.Unlock()
	if err != nil {
		return ledger.Batch{}, err
	}
	return r.takeBatch()
}

// Release sends readers back to the database, once they have read what they
// may. Committed says that the batch from Close is stored.
func (r *Recorder) Release(committed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if committed {
		r.markStored(r.last)
	}
	r.closed = true
	r.release()
}

func (r *Recorder) release() {
	r.log.remove(r)
	r.released = true
	r.wakeReaders()
}

// Seal ends a run's last batch with its outcome.
func Seal(batch ledger.Batch, outcome *Outcome) (ledger.Batch, error) {
	end, err := encodeBatch([]*Entry{{Kind: End, Time: time.Now().UnixMilli(), Outcome: outcome}}, nil)
	batch.Data = slices.Concat(batch.Data, end)
	batch.Last++
	return batch, err
}

func (r *Recorder) attach(reader *Reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readers = append(r.readers, reader)
}

func (r *Recorder) detach(reader *Reader) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readers = slices.DeleteFunc(r.readers, func(other *Reader) bool { return other == reader })
}

// A window is what a recorder has for a reader.
type window struct {
	// The entries are all that may be read of those above start. The ones before are in the database.
	start   int64
	entries []*Entry
	final   bool // no more will come
}

// window appends to buffer the entries that a reader may have after a number.
func (r *Recorder) window(reader *Reader, after int64, buffer []*Entry) window {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := window{start: max(after, r.dropped), entries: buffer, final: r.released}
	if w.start < r.published {
		w.entries = append(buffer, r.between(w.start, r.published)...)
	}
	reader.taken = r.published
	return w
}
