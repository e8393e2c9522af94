package state

import "sync"

// A backing is the array behind a list, with the room at its end. The items in
// use never change, and views see no further, so a list can grow into the room
// unnoticed.
//
// A run shares its backings with its subgraphs and its routers' previews.
// Whoever appends first gets the room. The others copy the list, unless they
// append the very same items, as a parent does with its subgraph's.
type backing struct {
	mu    sync.Mutex
	array slice          // its length counts the items that anyone has appended
	index map[string]int // the positions of the keys of a keyed list
	room  slice          // where items are being put; a local variable would be allocated each time
}

// A list that moves gets room for some more items, unless they are large. That
// spares a short one a move for each of its first items.
const (
	spareItems = 16
	spareBytes = 4 << 10
)

// appendTo appends items to a list, in b if it can, and returns the backing
// that the list then has. b may be nil. It reports false and leaves the list
// alone if that is keyed and the items do more than append.
func (b *backing) appendTo(f *Field, list, items *slice) (*backing, bool) {
	if b == nil {
		return moveAndAppend(f, list, items, nil)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.array.data != list.data {
		return moveAndAppend(f, list, items, nil)
	}
	if b.holdsAt(list.len, items, f.item()) {
		list.len += items.len
		list.cap = list.len
		return b, true
	}
	if b.array.len != list.len { // someone else has taken the room
		return moveAndAppend(f, list, items, nil)
	}
	if b.array.cap-b.array.len < items.len {
		index := b.index
		b.index = nil
		return moveAndAppend(f, list, items, index)
	}
	return b, b.push(f, list, items)
}

// moveAndAppend appends in a new backing, which takes over the list's index if it has one.
func moveAndAppend(f *Field, list, items *slice, index map[string]int) (*backing, bool) {
	b := &backing{array: *list, index: index}
	spare := min(spareItems, spareBytes/max(1, int(f.item().size)))
	Of(&b.array).value(f.Type).Grow(max(items.len, spare)) // the list is clipped, so this moves it
	return b, b.push(f, list, items)
}

// push puts items in the room, which must be large enough, and makes list all that is in use.
func (b *backing) push(f *Field, list, items *slice) bool {
	if f.keyed != nil && !f.keyed.allNew(Of(list), Of(items), &b.index) {
		return false
	}
	b.room = slice{b.array.at(b.array.len, f.item()), items.len, items.len}
	f.copyItems(&b.room, items)
	b.array.len += items.len
	*list = slice{b.array.data, b.array.len, b.array.len}
	return true
}

// holdsAt reports whether the array has shallow copies of items from an index on.
func (b *backing) holdsAt(start int, items *slice, item *layout) bool {
	if b.array.len < start+items.len {
		return false
	}
	for i := range items.len {
		if !item.identical(b.array.at(start+i, item), items.at(i, item)) {
			return false
		}
	}
	return true
}
