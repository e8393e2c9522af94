package state

import (
	"reflect"
	"sync"
)

// A tail is a list's array with room at its end. What is in use never changes,
// and views see no further, so a list can grow into the room unnoticed.
//
// A run shares its tails with its subgraphs and its routers' previews. Whoever
// appends first gets the room, and appending the same items again costs nothing.
type tail struct {
	mu sync.Mutex
	slice
	room  slice          // scratch, here so that it is not allocated anew
	index map[string]int // the positions of keys, once a keyed list is long
}

// appendTo appends items to the list at dst, in t if it can, and returns the
// tail that the list is then in. It does nothing and reports false if the list
// is keyed and the items do more than append.
func (t *tail) appendTo(f *Field, dst, items Ptr) (*tail, bool) {
	list, more, item := As[slice](dst), As[slice](items), f.shape.refs[0].elem()
	var index map[string]int
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		switch {
		case t.data != list.data:
		case t.len >= list.len+more.len && item.sameItems(t.data.add(uintptr(list.len)*item.size), more):
			list.len += more.len
			list.cap = list.len
			return t, true
		case t.len == list.len && t.cap-t.len >= more.len:
			return t, t.push(f, list, items)
		case t.len == list.len:
			index, t.index = t.index, nil
		}
	}
	grown := &tail{slice: *list, index: index}
	Of(&grown.slice).value(f.Type).Grow(max(more.len, 4)) // the list is clipped, so this moves it
	return grown, grown.push(f, list, items)
}

func (t *tail) push(f *Field, list *slice, items Ptr) bool {
	if f.keyed != nil && !f.keyed.allNew(Of(list), items, &t.index) {
		return false
	}
	n := As[slice](items).len
	item := f.shape.refs[0].elem()
	if t.room = (slice{t.data.add(uintptr(t.len) * item.size), n, n}); item.pointers {
		reflect.Copy(Of(&t.room).value(f.Type), items.value(f.Type))
	} else {
		copy(t.room.data.bytes(uintptr(n)*item.size), As[slice](items).data.bytes(uintptr(n)*item.size))
	}
	t.len += n
	*list = slice{t.data, t.len, t.len}
	return true
}

// sameItems reports whether the array at first holds shallow copies of items.
func (s *shape) sameItems(first Ptr, items *slice) bool {
	for i := range uintptr(items.len) {
		if !s.identical(first.add(i*s.size), items.data.add(i*s.size)) {
			return false
		}
	}
	return true
}
