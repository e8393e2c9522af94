package store

import (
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
	records  map[string]*Record // by key
	children map[string]*folder // by encoded label
}

func (r *Record) alive(now time.Time) bool { return r.Expires.IsZero() || r.Expires.After(now) }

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

// edit changes a namespace's folder, and drops the folders that this leaves empty.
func (f *folder) edit(namespace string, change func(*folder)) {
	if namespace == "" {
		change(f)
		return
	}
	label, rest, _ := strings.Cut(namespace, "\x00")
	child := f.children[label]
	if child == nil {
		if f.children == nil {
			f.children = map[string]*folder{}
		}
		child = &folder{records: map[string]*Record{}}
		f.children[label] = child
	}
	child.edit(rest, change)
	if len(child.records)+len(child.children) == 0 {
		delete(f.children, label)
	}
}

// walk yields a folder and all below it.
func (f *folder) walk(yield func(*folder) bool) bool {
	if !yield(f) {
		return false
	}
	for _, child := range f.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

func (m *memory) under(prefix string) iter.Seq[*folder] {
	return func(yield func(*folder) bool) { m.find(prefix).walk(yield) }
}

func (m *memory) edit(ctx context.Context, namespace string, change func(*folder)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.root.edit(namespace, change)
	return nil
}

func (m *memory) Put(ctx context.Context, r Record) error {
	return m.edit(ctx, r.Namespace, func(f *folder) {
		if old := f.records[r.Key]; old != nil && old.alive(r.Updated) {
			r.Created = old.Created
		}
		f.records[r.Key] = &r
	})
}

func (m *memory) Delete(ctx context.Context, id ID) error {
	return m.edit(ctx, id.Namespace, func(f *folder) { delete(f.records, id.Key) })
}

func (m *memory) Clear(ctx context.Context, prefix string) error {
	return m.edit(ctx, prefix, func(f *folder) { *f = folder{} })
}

func (m *memory) Get(ctx context.Context, id ID, now time.Time) (Record, bool, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if r := m.find(id.Namespace).records[id.Key]; r != nil && r.alive(now) {
		return *r, true, ctx.Err()
	}
	return Record{}, false, ctx.Err()
}

func (m *memory) Scan(ctx context.Context, scan Scan, now time.Time, visit func(Record) error) error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for f := range m.under(scan.Prefix) {
		for _, r := range f.records {
			if r.alive(now) && (scan.Near == nil || r.Vector != nil) {
				if err := visit(*r); err != nil {
					return err
				}
			}
		}
	}
	return ctx.Err()
}

func (m *memory) Namespaces(ctx context.Context, prefix string, now time.Time, visit func(string) bool) error {
	var found []string
	m.mu.RLock()
	for f := range m.under(prefix) {
		for _, r := range f.records {
			if r.alive(now) {
				found = append(found, r.Namespace)
				break
			}
		}
	}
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
	return m.edit(ctx, "", func(*folder) {
		for _, id := range ids {
			if r := m.find(id.Namespace).records[id.Key]; r != nil && r.TTL > 0 && r.alive(now) {
				r.Expires = now.Add(r.TTL).Truncate(time.Microsecond)
			}
		}
	})
}

func (m *memory) Sweep(ctx context.Context, now time.Time, limit int) (int, error) {
	var expired []ID
	err := m.edit(ctx, "", func(root *folder) {
		root.walk(func(f *folder) bool {
			for _, r := range f.records {
				if !r.alive(now) {
					if expired = append(expired, r.ID); len(expired) == limit {
						return false
					}
				}
			}
			return true
		})
		for _, id := range expired {
			root.edit(id.Namespace, func(f *folder) { delete(f.records, id.Key) })
		}
	})
	return len(expired), err
}
