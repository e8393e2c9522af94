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
	// copy copies the items of one list over those of another, as reflection would at many times the cost.
	copy(dst, src Ptr)
	// clearKeys empties the keys in place.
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
	items := *As[[]E](p)
	needKeys := false
	for i := range items {
		keyless := *k.Key(&items[i]) == ""
		removes := k.Removes(&items[i])
		switch {
		case removes && overwrite:
			return p, errors.New("an overwrite cannot hold a removal")
		case removes && keyless:
			return p, errors.New("a removal needs an id")
		case keyless:
			needKeys = true
		}
	}
	if !needKeys {
		return p, nil
	}
	keyed := slices.Clone(items)
	for i := range keyed {
		if key := k.Key(&keyed[i]); *key == "" {
			*key = uid.New()
		}
	}
	return Of(&keyed), nil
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

func (*Keys[E]) copy(dst, src Ptr) { copy(*As[[]E](dst), *As[[]E](src)) }

func (k *Keys[E]) clearKeys(p Ptr) {
	items := *As[[]E](p)
	for i := range items {
		*k.Key(&items[i]) = ""
	}
}

func (k *Keys[E]) allNew(listAt, itemsAt Ptr, index *map[string]int) bool {
	list, items := *As[[]E](listAt), *As[[]E](itemsAt)
	if *index == nil {
		*index = k.indexOf(list)
	}
	for i := range items {
		before := len(*index)
		(*index)[*k.Key(&items[i])] = len(list) + i
		if len(*index) == before || k.Removes(&items[i]) {
			*index = nil // the list will be rebuilt
			return false
		}
	}
	return true
}

// minIndex spares the index of a new list from growing for its first items.
const minIndex = 28

func (k *Keys[E]) indexOf(list []E) map[string]int {
	index := make(map[string]int, max(2*len(list), minIndex))
	for i := range list {
		index[*k.Key(&list[i])] = i
	}
	return index
}

func (k *Keys[E]) rebuild(listAt, itemsAt Ptr) error {
	old, items := *As[[]E](listAt), *As[[]E](itemsAt)
	for i := len(items) - 1; i >= 0; i-- {
		if k.Removes(&items[i]) && *k.Key(&items[i]) == All {
			old = nil
			items = items[i+1:]
			break
		}
	}
	list := append(make([]E, 0, len(old)+len(items)), old...)
	index := k.indexOf(list)
	// A marker takes its item's place until the end, so that a later item
	// with the same key comes back where it was.
	for i := range items {
		key := *k.Key(&items[i])
		at, known := index[key]
		switch {
		case known:
			list[at] = items[i]
		case k.Removes(&items[i]):
			return fmt.Errorf("there is no item with the id %q to remove", key)
		default:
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
