package state

import (
	"bytes"
	"reflect"
	"slices"
)

// A Change is what a step did to the JSON of a field, after reducers ran.
type Change struct {
	Field    *Field
	Op       Op
	At, Drop int // of a Splice
	Value    []byte
	Write    int // the index of a write with the same JSON as Value, or -1
}

// An Op is a kind of change.
type Op uint8

// The kinds of change.
const (
	none   Op = iota
	Set       // Value is the new value
	Splice    // the items of Value replace Drop items from At on
	Put       // the members of Value are added or replaced
	Delete    // the members named in Value are removed
)

// compare appends the changes that turn a field's current value into its
// staged one, in place of those that were noted before. It replaces the
// changed parts of the staged value with what their JSON decodes to.
func (s *Store) compare(f *Field, writes []Write, changes *[]Change) error {
	if f.Reducer != Add || s.fields[f.index].absolute != 0 {
		*changes = slices.DeleteFunc(*changes, func(c Change) bool { return c.Field == f })
	}
	d := differ{field: f, writes: writes, changes: changes}
	staged := f.In(s.Staged)
	if !f.codec.Container {
		return d.set(staged)
	}
	old, now := f.In(s.Current).value(f.Type), staged.value(f.Type)
	switch {
	case old.Len() == 0 || now.Len() == 0:
		return d.set(staged)
	case f.IsList():
		return d.lists(old, now)
	default:
		return d.maps(old, now)
	}
}

type differ struct {
	field   *Field
	writes  []Write
	changes *[]Change
}

// note appends a change that holds value, and returns the value as read back.
func (d *differ) note(c Change, value Ptr) (Ptr, error) {
	w := Write{Field: d.field, Value: value}
	if err := w.Encode(); err != nil {
		return Ptr{}, err
	}
	c.Field, c.Value, c.Write = d.field, w.JSON, -1
	if d.field.Reducer != Add {
		c.Write = slices.IndexFunc(d.writes, func(other Write) bool { return bytes.Equal(other.JSON, w.JSON) })
	}
	*d.changes = append(*d.changes, c)
	return w.Value, nil
}

func (d *differ) set(value Ptr) error {
	stored, err := d.note(Change{Op: Set}, value)
	if err == nil && stored != value {
		d.field.Set(value, stored)
	}
	return err
}

// maxMisses bounds the searches that run to the end of the old list, which
// keeps comparing two lists linear.
const maxMisses = 8

// lists finds splices greedily, which suits what reducers do to lists: drop a
// stretch, replace or insert a few items, append.
func (d *differ) lists(old, now reflect.Value) error {
	item, oldItems, newItems := d.field.shape.refs[0].elem(), Ptr{old.UnsafePointer()}, Ptr{now.UnsafePointer()}
	same := func(i, j int) bool {
		// Most items are copies of old ones, which is quick to see.
		var w walk
		return w.untouched(item, newItems.add(uintptr(j)*item.size), oldItems.add(uintptr(i)*item.size)) ||
			item.pointers && reflect.DeepEqual(old.Index(i).Addr().Interface(), now.Index(j).Addr().Interface())
	}
	// The old items from i on stand at index from of the list so far.
	i, from, misses := 0, 0, 0
	for j := 0; j < now.Len() && misses < maxMisses; j++ {
		match := i
		for match < old.Len() && !same(match, j) {
			match++
		}
		if match == old.Len() {
			misses++
			continue
		}
		if err := d.splice(now, from, j, match-i); err != nil {
			return err
		}
		i, from = match+1, j+1
	}
	// What is left may still end alike.
	oldEnd, end := old.Len(), now.Len()
	for oldEnd > i && end > from && same(oldEnd-1, end-1) {
		oldEnd, end = oldEnd-1, end-1
	}
	return d.splice(now, from, end, oldEnd-i)
}

func (d *differ) splice(now reflect.Value, from, to, drop int) error {
	if from == to && drop == 0 {
		return nil
	}
	items := now.Slice(from, to)
	stored, err := d.note(Change{Op: Splice, At: from, Drop: drop}, box(items))
	if err == nil {
		reflect.Copy(items, stored.value(d.field.Type))
	}
	return err
}

func (d *differ) maps(old, now reflect.Value) error {
	t := d.field.Type
	gone, put := reflect.MakeMap(t), reflect.MakeMap(t)
	for key := range old.Seq() {
		if !now.MapIndex(key).IsValid() {
			gone.SetMapIndex(key, reflect.Zero(t.Elem()))
		}
	}
	for key, value := range now.Seq2() {
		if was := old.MapIndex(key); !was.IsValid() || !reflect.DeepEqual(was.Interface(), value.Interface()) {
			put.SetMapIndex(key, value)
		}
	}
	if gone.Len() > 0 {
		if _, err := d.note(Change{Op: Delete}, box(gone)); err != nil {
			return err
		}
	}
	if put.Len() == 0 {
		return nil
	}
	stored, err := d.note(Change{Op: Put}, box(put))
	if err == nil {
		putAll(now, stored.value(t))
	}
	return err
}
