package state

import (
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
)

// Two nodes that append to one list with spare capacity write to the same
// memory, so no list in a state may have any. A field's own lists are clipped
// where they are. Those further in are shared with whoever wrote the value,
// which therefore has to be copied if one of them has room.

// clip takes the spare capacity from the lists whose headers are in the value itself.
func (l *layout) clip(value Ptr) {
	for i := range l.refs {
		if r := &l.refs[i]; r.kind == sliceRef {
			list := As[slice](value.add(r.offset))
			list.cap = list.len
		}
	}
}

// nestsLists reports whether a value can hold lists that clip does not reach.
func (l *layout) nestsLists() bool {
	return slices.ContainsFunc(l.refs, func(r ref) bool {
		return r.kind == interfaceRef || r.kind != opaqueRef && !r.elem.flat()
	})
}

// clipNested returns value, or a copy if a list further in has spare capacity.
func (f *Field) clipNested(value Ptr) Ptr {
	if !f.nestsLists {
		return value
	}
	return f.copyIfRoomy(value)
}

func (f *Field) copyIfRoomy(value Ptr) Ptr {
	search := roomSearch{trail: newTrail(f.layout)}
	search.value(f.layout, value, 0)
	if search.found && !search.endless {
		return f.Copy(value)
	}
	return value
}

// A roomSearch looks through one value for a nested list with spare capacity.
type roomSearch struct {
	trail   trail
	found   bool
	endless bool
}

// done is false after a find if the value may hold itself, since a map or list that does can't be copied.
func (s *roomSearch) done() bool { return s.endless || s.found && !s.trail.recursive }

func (s *roomSearch) value(l *layout, value Ptr, depth int) {
	if depth > codec.MaxDepth {
		s.endless = true
	}
	refs := l.refs
	for i := range refs {
		if r := &refs[i]; !r.isNil(value.add(r.offset)) && !s.done() {
			s.ref(r, value.add(r.offset), depth)
		}
	}
}

func (s *roomSearch) ref(r *ref, at Ptr, depth int) {
	switch r.kind {
	case sliceRef:
		s.list(r.elem, As[slice](at), depth)
	case mapRef:
		s.mapValues(r.elem, at.value(r.typ), depth)
	case pointerRef:
		if s.trail.firstVisit(stretch{visit: visit{at.target(), r.typ}}, depth+1) {
			s.value(r.elem, at.target(), depth+1)
		}
	case interfaceRef:
		held := at.value(r.typ).Elem()
		if l := layoutOf(held.Type()); !l.flat() && l.storable() {
			s.value(l, box(held), depth+1)
		}
	}
}

func (s *roomSearch) list(item *layout, list *slice, depth int) {
	if depth > 0 && list.cap > list.len {
		s.found = true
	}
	if item.flat() {
		return
	}
	for i := 0; i < list.len && !s.done(); i++ {
		s.value(item, list.at(i, item), depth+1)
	}
}

func (s *roomSearch) mapValues(elem *layout, m reflect.Value, depth int) {
	if elem.flat() {
		return
	}
	value := newValue(elem.typ)
	for entry := m.MapRange(); !s.done() && entry.Next(); {
		value.SetIterValue(entry)
		s.value(elem, addressOf(value), depth+1)
	}
}
