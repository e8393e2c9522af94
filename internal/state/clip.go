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
		return r.kind == interfaceRef || r.kind != opaqueRef && !r.elem().flat()
	})
}

// clipNested returns value, or a copy if a list further in has spare capacity.
func (f *Field) clipNested(value Ptr) Ptr {
	if !f.nestsLists {
		return value
	}
	search := roomSearch{recursive: f.layout.recursive()}
	search.value(f.layout, value, 0)
	if search.found && !search.endless {
		return f.Copy(value)
	}
	return value
}

// A roomSearch looks through one value for a nested list with spare capacity.
type roomSearch struct {
	// recursive is set if the value may hold itself. The search then goes on
	// after a find, since a map or list that holds itself can't be copied.
	recursive bool
	found     bool
	endless   bool
	followed  map[visit]bool
}

func (s *roomSearch) done() bool { return s.endless || s.found && !s.recursive }

func (s *roomSearch) value(l *layout, value Ptr, depth int) {
	if depth > codec.MaxDepth {
		s.endless = true
	}
	for i := 0; i < len(l.refs) && !s.done(); i++ {
		r := &l.refs[i]
		at := value.add(r.offset)
		if r.isNil(at) {
			continue
		}
		switch r.kind {
		case sliceRef:
			s.list(r.elem(), As[slice](at), depth)
		case mapRef:
			s.mapValues(r.elem(), at.value(r.typ), depth)
		case pointerRef:
			if s.shouldFollow(visit{at.target(), r.typ}, depth) {
				s.value(r.elem(), at.target(), depth+1)
			}
		case interfaceRef:
			held := at.value(r.typ).Elem()
			if l := layoutOf(held.Type()); !l.flat() && l.storable() {
				s.value(l, box(held), depth+1)
			}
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

// shallowDepth is how far a walk goes before it remembers where it has been.
// The paths to a pointer can double with each level, but most values end above
// this one, and cost no map.
const shallowDepth = 6

func (s *roomSearch) shouldFollow(pointer visit, depth int) bool {
	if !s.recursive || depth < shallowDepth {
		return true
	}
	if s.followed[pointer] {
		return false
	}
	if s.followed == nil {
		s.followed = map[visit]bool{}
	}
	s.followed[pointer] = true
	return true
}
