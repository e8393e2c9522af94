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

// A differ finds the changes to a field whose reducer does not tell them.
//
// It also replaces each changed part of the new value with what its JSON
// decodes to, so that the run goes on with what a later process would read.
type differ struct {
	field   *Field
	writes  []Write // of the step, whose JSON a change may share
	changes *[]Change
}

// diff appends the changes that turn one value of the field into another.
func (d *differ) diff(old, now Ptr) error {
	f := d.field
	if !f.codec.Container {
		return d.set(now)
	}
	before, after := old.value(f.Type), now.value(f.Type)
	switch {
	case before.Len() == 0 || after.Len() == 0: // only a set tells null from empty
		return d.set(now)
	case f.IsList():
		return d.lists(before, after)
	default:
		return d.maps(before, after)
	}
}

// add appends a change that holds value, and returns the value as read back.
func (d *differ) add(c Change, value Ptr) (Ptr, error) {
	w := Write{Field: d.field, Value: value}
	if err := w.Encode(); err != nil {
		return Ptr{}, err
	}
	c.Field = d.field
	c.Value = w.JSON
	c.Write = -1
	if d.field.Reducer != Add { // a number is shorter than a reference to it
		c.Write = slices.IndexFunc(d.writes, func(other Write) bool { return bytes.Equal(other.JSON, w.JSON) })
	}
	*d.changes = append(*d.changes, c)
	return w.Value, nil
}

func (d *differ) set(value Ptr) error {
	stored, err := d.add(Change{Op: Set}, value)
	if err != nil {
		return err
	}
	if stored != value {
		d.field.Set(value, stored)
	}
	return nil
}

func (d *differ) lists(old, now reflect.Value) error {
	item := d.field.item()
	same := func(i, j int) bool {
		before, after := old.Index(i), now.Index(j)
		// Most items are copies of old ones, which is quick to see.
		if item.isCopy(addressOf(after), addressOf(before)) {
			return true
		}
		return item.hasPointers && reflect.DeepEqual(before.Addr().Interface(), after.Addr().Interface())
	}
	for _, s := range findSplices(old.Len(), now.Len(), same) {
		items := now.Slice(s.at, s.end)
		stored, err := d.add(Change{Op: Splice, At: s.at, Drop: s.drop}, box(items))
		if err != nil {
			return err
		}
		reflect.Copy(items, stored.value(d.field.Type))
	}
	return nil
}

// A splice says that the new list's items from at to end replace drop old ones.
// Once the splices before it are applied, those old items start at index at too.
type splice struct{ at, end, drop int }

// maxMisses bounds the searches that run to the end of the old list, which
// keeps comparing two lists linear.
const maxMisses = 8

// findSplices compares two lists, given their lengths and whether old item i is
// the same as new item j. It matches items greedily, which suits what reducers
// do to lists: drop a stretch, replace or insert a few items, append.
func findSplices(oldLen, newLen int, same func(i, j int) bool) []splice {
	var splices []splice
	var oldStart, newStart int // the items after the last match
	spliceUpTo := func(oldEnd, newEnd int) {
		if oldEnd > oldStart || newEnd > newStart {
			splices = append(splices, splice{at: newStart, end: newEnd, drop: oldEnd - oldStart})
		}
	}

	misses := 0
	for j := 0; j < newLen && misses < maxMisses; j++ {
		i := oldStart
		for i < oldLen && !same(i, j) {
			i++
		}
		if i == oldLen {
			misses++
			continue
		}
		spliceUpTo(i, j)
		oldStart, newStart = i+1, j+1
	}

	// What is left may still end alike.
	oldEnd, newEnd := oldLen, newLen
	for oldEnd > oldStart && newEnd > newStart && same(oldEnd-1, newEnd-1) {
		oldEnd--
		newEnd--
	}
	spliceUpTo(oldEnd, newEnd)
	return splices
}

func (d *differ) maps(old, now reflect.Value) error {
	put, gone := diffMaps(old, now)
	if gone.Len() > 0 {
		if _, err := d.add(Change{Op: Delete}, box(gone)); err != nil {
			return err
		}
	}
	if put.Len() > 0 {
		stored, err := d.add(Change{Op: Put}, box(put))
		if err != nil {
			return err
		}
		putAll(now, stored.value(d.field.Type))
	}
	return nil
}

// DiffMaps returns the entries of now that are new or changed, and those of old
// that are gone, with zero values.
func DiffMaps[M ~map[K]V, K comparable, V any](old, now M) (put, gone M) {
	p, g := diffMaps(reflect.ValueOf(old), reflect.ValueOf(now))
	return p.Interface().(M), g.Interface().(M)
}

func diffMaps(old, now reflect.Value) (put, gone reflect.Value) {
	put = reflect.MakeMap(now.Type())
	for key, value := range now.Seq2() {
		was := old.MapIndex(key)
		if !was.IsValid() || !reflect.DeepEqual(was.Interface(), value.Interface()) {
			put.SetMapIndex(key, value)
		}
	}
	gone = reflect.MakeMap(old.Type())
	for key := range old.Seq() {
		if !now.MapIndex(key).IsValid() {
			gone.SetMapIndex(key, reflect.Zero(old.Type().Elem()))
		}
	}
	return put, gone
}
