package store

import (
	"bytes"
	"container/list"
	"context"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
)

// NewMemory returns a store whose items last as long as the process.
func NewMemory(options ...Option) *Store { return New(&memory{}, options...) }

// memory is a tree of namespaces, so that a search costs only what lies under its prefix.
type memory struct {
	mu   sync.RWMutex
	root folder
}

type folder struct {
	records  map[string]*entry  // by key
	children map[string]*folder // by encoded label
	recent   list.List          // the entries here and below, newest first
}

type entry struct {
	Record
	places []*list.Element // in the list of each folder from the root down
}

func (r *Record) alive(now time.Time) bool { return r.Expires.IsZero() || r.Expires.After(now) }

func (r *Record) lacks(part []byte) bool { return !bytes.Contains(r.Value, part) }

func labels(namespace string) iter.Seq[string] {
	return strings.FieldsFuncSeq(namespace, func(r rune) bool { return r == 0 })
}

// find returns a namespace's folder, or an empty one.
func (m *memory) find(namespace string) *folder {
	f := &m.root
	for label := range labels(namespace) {
		if f = f.children[label]; f == nil {
			return &folder{}
		}
	}
	return f
}

// entries yields those here and below, newest first. The loop may remove the one that it has.
func (f *folder) entries(yield func(*entry) bool) {
	for at := f.recent.Front(); at != nil; {
		e := at.Value.(*entry)
		at = at.Next()
		if !yield(e) {
			return
		}
	}
}

// enlist gives an entry its place, which is the first unless puts overtook each other.
func (f *folder) enlist(e *entry) {
	at := f.recent.Front()
	for at != nil && newestFirst(&at.Value.(*entry).Record, &e.Record) < 0 {
		at = at.Next()
	}
	if at == nil {
		e.places = append(e.places, f.recent.PushBack(e))
	} else {
		e.places = append(e.places, f.recent.InsertBefore(e, at))
	}
}

func (m *memory) add(e *entry) {
	f := &m.root
	f.enlist(e)
	for label := range labels(e.Namespace) {
		if f.children == nil {
			f.children = map[string]*folder{}
		}
		if f.children[label] == nil {
			f.children[label] = &folder{records: map[string]*entry{}}
		}
		f = f.children[label]
		f.enlist(e)
	}
	f.records[e.Key] = e
}

// remove also drops the folders that it leaves empty.
func (m *memory) remove(e *entry) {
	f := &m.root
	places := e.places
	f.recent.Remove(places[0])
	for label := range labels(e.Namespace) {
		parent := f
		f = f.children[label]
		places = places[1:]
		f.recent.Remove(places[0])
		if f.recent.Len() == 0 {
			delete(parent.children, label)
		}
	}
	delete(f.records, e.Key)
}

func (m *memory) write(ctx context.Context, change func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	return nil
}

func (m *memory) Put(ctx context.Context, r Record) error {
	return m.write(ctx, func() {
		if old := m.find(r.Namespace).records[r.Key]; old != nil {
			if old.alive(r.Updated) {
				r.Created = old.Created
			}
			m.remove(old)
		}
		m.add(&entry{Record: r})
	})
}

func (m *memory) Delete(ctx context.Context, id ID) error {
	return m.write(ctx, func() {
		if e := m.find(id.Namespace).records[id.Key]; e != nil {
			m.remove(e)
		}
	})
}

func (m *memory) Clear(ctx context.Context, prefix string) error {
	return m.write(ctx, func() {
		for e := range m.find(prefix).entries {
			m.remove(e)
		}
	})
}

func (m *memory) Get(ctx context.Context, id ID, now time.Time) (Record, bool, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if r := m.find(id.Namespace).records[id.Key]; r != nil && r.alive(now) {
		return r.Record, true, ctx.Err()
	}
	return Record{}, false, ctx.Err()
}

func (m *memory) Scan(ctx context.Context, scan Scan, now time.Time, visit func(Record) error) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var parts [][]byte
	for _, part := range scan.Contains {
		parts = append(parts, []byte(part))
	}
	visited := 0
	for e := range m.find(scan.Prefix).entries {
		if !e.alive(now) || scan.Near != nil && e.Vector == nil || slices.ContainsFunc(parts, e.lacks) {
			continue
		}
		if err := visit(e.Record); err != nil {
			return err
		}
		visited++
		if visited == scan.Limit && scan.Near == nil {
			break
		}
	}
	return ctx.Err()
}

// inUse adds to found the namespaces here and below that have a live record.
func (f *folder) inUse(found []string, now time.Time) []string {
	for _, e := range f.records {
		if e.alive(now) {
			found = append(found, e.Namespace)
			break
		}
	}
	for _, child := range f.children {
		found = child.inUse(found, now)
	}
	return found
}

func (m *memory) Namespaces(ctx context.Context, prefix string, now time.Time, visit func(string) bool) error {
	m.mu.RLock()
	found := m.find(prefix).inUse(nil, now)
	m.mu.RUnlock()
	slices.Sort(found)
	for _, namespace := range found {
		if !visit(namespace) {
			break
		}
	}
	return ctx.Err()
}

func (m *memory) Refresh(ctx context.Context, ids []ID, now time.Time) error {
	return m.write(ctx, func() {
		for _, id := range ids {
			if r := m.find(id.Namespace).records[id.Key]; r != nil && r.TTL > 0 && r.alive(now) {
				r.Expires = now.Add(r.TTL).Truncate(time.Microsecond)
			}
		}
	})
}

func (m *memory) Sweep(ctx context.Context, now time.Time, limit int) (int, error) {
	swept := 0
	err := m.write(ctx, func() {
		for e := range m.root.entries {
			if swept == limit {
				return
			}
			if !e.alive(now) {
				m.remove(e)
				swept++
			}
		}
	})
	return swept, err
}
