// Package news tells the holder of a claim when its thread's inbox has an item
// that it has not read. The savers share it.
package news

import (
	"slices"
	"sync"
)

// A Tracker compares the newest item that is known with the newest that was
// read. That is enough, since items become visible in the order of their IDs.
// The zero Tracker is ready, and it is safe for concurrent use.
type Tracker struct {
	mu       sync.Mutex
	known    int64
	read     int64
	watchers []*watcher
}

type watcher struct{ notify func() }

// HasNews reports whether an item is known that was not read.
func (t *Tracker) HasNews() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known > t.read
}

// Watch has notify called, on another goroutine, if there is news now and whenever more is announced.
func (t *Tracker) Watch(notify func()) (stop func()) {
	added := &watcher{notify}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, added)
	if t.known > t.read {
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
	if id <= t.known {
		return
	}
	t.known = id
	t.notify()
}

// Known returns the ID of the newest item that was announced.
func (t *Tracker) Known() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known
}

// MarkRead records that all unused items up to this ID were read.
func (t *Tracker) MarkRead(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read = max(t.read, id)
}

// Read returns the ID up to which all unused items were read.
func (t *Tracker) Read() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.read
}

// PutBack records that used items, of which this is the newest, are unused again.
// They may be older than those that were read, so all count as unread.
func (t *Tracker) PutBack(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known = max(t.known, id)
	t.read = 0
	t.notify()
}

func (t *Tracker) notify() {
	if t.known <= t.read {
		return
	}
	for _, w := range t.watchers {
		go w.notify()
	}
}
