// Package news tells the holder of a claim when its thread's inbox has an item
// that it has not read. The savers share it.
package news

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Tracker compares the newest item that is known with the newest that was
// read. That is enough, since items become visible in the order of their IDs.
// The zero Tracker is ready, and it is safe for concurrent use.
type Tracker struct {
	// known and read change with mu held. Every step reads them, and takes no lock for that.
	known, read atomic.Int64

	mu       sync.Mutex
	watchers []*watcher
}

type watcher struct{ notify func() }

// HasNews reports whether an item is known that was not read.
func (t *Tracker) HasNews() bool { return t.Read() < t.Known() }

// Watch has notify called, on another goroutine, if there is news now and whenever more is announced.
func (t *Tracker) Watch(notify func()) (stop func()) {
	added := &watcher{notify}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, added)
	if t.HasNews() {
		go notify()
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.watchers = slices.DeleteFunc(t.watchers, func(w *watcher) bool { return w == added })
	}
}

// Watched reports whether anybody is watching.
func (t *Tracker) Watched() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.watchers) > 0
}

// Announce records that the inbox has, or had, an unused item with this ID.
func (t *Tracker) Announce(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id <= t.Known() {
		return
	}
	t.known.Store(id)
	t.notify()
}

// Known returns the ID of the newest item that was announced.
func (t *Tracker) Known() int64 { return t.known.Load() }

// MarkRead records that all unused items up to this ID were read.
func (t *Tracker) MarkRead(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read.Store(max(t.Read(), id))
}

// Read returns the ID up to which all unused items were read.
func (t *Tracker) Read() int64 { return t.read.Load() }

// PutBack records that used items, of which this is the newest, are unused again.
// They may be older than those that were read, so all count as unread.
func (t *Tracker) PutBack(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known.Store(max(t.Known(), id))
	t.read.Store(0)
	t.notify()
}

func (t *Tracker) notify() {
	if !t.HasNews() {
		return
	}
	for _, w := range t.watchers {
		go w.notify()
	}
}
