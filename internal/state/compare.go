package state

import (
	"bytes"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
)

// isCopy reports whether a value is a shallow or deep copy of another, and has
// not been changed since. Plain bytes must be the same, so two equal strings
// differ if they were made separately, and a NaN equals itself.
func (l *layout) isCopy(clone, original Ptr) bool {
	var c comparer
	return c.isCopy(l, clone, original)
}

// A comparer makes one comparison.
type comparer struct {
	originals map[visit]Ptr // of the clone's pointers that have been followed
}

func (c *comparer) isCopy(l *layout, clone, original Ptr) bool {
	for i := range l.refs {
		r := &l.refs[i]
		if !r.sameBytes(clone, original) && !c.isRefCopy(r, clone.add(r.offset), original.add(r.offset)) {
			return false
		}
	}
	return l.samePlain(clone, original)
}

// isRefCopy compares what two different refs lead to.
func (c *comparer) isRefCopy(r *ref, clone, original Ptr) bool {
	if r.isNil(clone) || r.isNil(original) {
		return false
	}
	switch r.kind {
	case sliceRef:
		return c.isSliceCopy(r.elem, As[slice](clone), As[slice](original))
	case mapRef:
		return c.isMapCopy(r.elem, clone.value(r.typ), original.value(r.typ))
	case pointerRef:
		return c.isPointerCopy(r, clone.target(), original.target())
	case interfaceRef:
		return c.isHeldCopy(clone.value(r.typ).Elem(), original.value(r.typ).Elem())
	default:
		return sameJSON(clone.value(r.typ), original.value(r.typ))
	}
}

func (c *comparer) isSliceCopy(item *layout, clone, original *slice) bool {
	if clone.len != original.len {
		return false
	}
	if item.flat() {
		return bytes.Equal(clone.bytes(item), original.bytes(item))
	}
	for i := range clone.len {
		if !c.isCopy(item, clone.at(i, item), original.at(i, item)) {
			return false
		}
	}
	return true
}

func (c *comparer) isMapCopy(elem *layout, clone, original reflect.Value) bool {
	if clone.Len() != original.Len() {
		return false
	}
	for key, value := range clone.Seq2() {
		was := original.MapIndex(key)
		if !was.IsValid() || !c.isCopy(elem, box(value), box(was)) {
			return false
		}
	}
	return true
}

func (c *comparer) isPointerCopy(r *ref, clone, original Ptr) bool {
	followed := visit{clone, r.typ}
	if c.originals[followed] == original {
		return true
	}
	if c.originals == nil {
		c.originals = map[visit]Ptr{}
	}
	c.originals[followed] = original
	return c.isCopy(r.elem, clone, original)
}

func (c *comparer) isHeldCopy(clone, original reflect.Value) bool {
	return clone.Type() == original.Type() && c.isCopy(layoutOf(clone.Type()), box(clone), box(original))
}

// sameJSON reports whether two values encode alike, or both fail to.
func sameJSON(a, b reflect.Value) bool {
	t := codec.TypeOf(a.Type())
	x, errX := t.Marshal(a)
	y, errY := t.Marshal(b)
	return errX != nil && errY != nil || bytes.Equal(x, y)
}
