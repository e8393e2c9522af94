package state

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/uid"
)

// All is the key of a marker that removes every item before it.
const All = "__remove_all__"

// Keyed is the reducer of a list whose items have keys: an item with a known
// key replaces the old one in place, and any other is appended. A slice type
// opts in with the method KeyedList() Keyed.
type Keyed interface {
	// prepare returns items with a key on each, and leaves the original alone.
	prepare(items Ptr, overwrite bool) (Ptr, error)
	// allNew reports whether the items can simply be appended, and if so
	// enters them in the list's index, which it makes or drops as needed.
	allNew(list, items Ptr, index *map[string]int) bool
	// rebuild applies the items to a copy of the list.
	rebuild(list, items Ptr) error
	clearKeys(items Ptr)
}

// Keys says how to read items of type E.
type Keys[E any] struct {
	// Key returns the address of the key. An empty key gets a UUID when written.
	Key func(*E) *string
	// Removes reports whether the item is a marker that removes its key.
	Removes func(*E) bool
}

// KeyedBy returns the reducer for slices of E.
func KeyedBy[E any](keys Keys[E]) Keyed { return &keys }

func (k *Keys[E]) prepare(p Ptr, overwrite bool) (Ptr, error) {
	items, copied := *As[[]E](p), false
	for i := range items {
		missing := *k.Key(&items[i]) == ""
		switch removes := k.Removes(&items[i]); {
		case removes && overwrite:
			return p, errors.New("an overwrite cannot hold a removal")
		case removes && missing:
			return p, errors.New("a removal needs an id")
		case missing:
			if !copied {
				clone := slices.Clone(items)
				items, p, copied = clone, Of(&clone), true
			}
			*k.Key(&items[i]) = uid.New()
		}
	}
	return p, nil
}

// Keyless returns a copy of a value of the field's type in which the items of a
// keyed list have no keys, as those may be random.
func (f *Field) Keyless(value Ptr) any {
	clone := f.Copy(value)
	if f.keyed != nil {
		f.keyed.clearKeys(clone)
	}
	return clone.value(f.Type).Interface()
}

func (k *Keys[E]) clearKeys(p Ptr) {
	items := *As[[]E](p)
	for i := range items {
		*k.Key(&items[i]) = ""
	}
}

// Up to this length a search is quicker than keeping an index.
const shortList = 32

func (k *Keys[E]) allNew(listAt, itemsAt Ptr, index *map[string]int) bool {
	list, items := *As[[]E](listAt), *As[[]E](itemsAt)
	if *index == nil && len(list)+len(items) > shortList {
		*index = k.indexOf(list)
	}
	for i := range items {
		key := *k.Key(&items[i])
		_, known := (*index)[key]
		if *index == nil {
			known = k.contains(list, key) || k.contains(items[:i], key)
		}
		if known || k.Removes(&items[i]) {
			*index = nil
			return false
		}
		if *index != nil {
			(*index)[key] = len(list) + i
		}
	}
	return true
}

func (k *Keys[E]) contains(list []E, key string) bool {
	for i := range list {
		if *k.Key(&list[i]) == key {
			return true
		}
	}
	return false
}

func (k *Keys[E]) indexOf(list []E) map[string]int {
	index := make(map[string]int, 2*len(list))
	for i := range list {
		index[*k.Key(&list[i])] = i
	}
	return index
}

func (k *Keys[E]) rebuild(listAt, itemsAt Ptr) error {
	old, items := *As[[]E](listAt), *As[[]E](itemsAt)
	for i := len(items) - 1; i >= 0; i-- {
		if k.Removes(&items[i]) && *k.Key(&items[i]) == All {
			old, items = nil, items[i+1:]
			break
		}
	}
	list := append(make([]E, 0, len(old)+len(items)), old...)
	index := k.indexOf(list)
	// A marker takes its item's place until the end, so that a later item
	// with the same key comes back where it was.
	for i := range items {
		key := *k.Key(&items[i])
		if at, known := index[key]; known {
			list[at] = items[i]
		} else if k.Removes(&items[i]) {
			return fmt.Errorf("there is no item with the id %q to remove", key)
		} else {
			index[key] = len(list)
			list = append(list, items[i])
		}
	}
	kept := list[:0]
	for i := range list {
		if !k.Removes(&list[i]) {
			kept = append(kept, list[i])
		}
	}
	*As[[]E](listAt) = slices.Clip(kept)
	return nil
}
