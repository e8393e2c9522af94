package state

import (
	"maps"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
)

// Clone returns a deep copy of v. Handles within it stay shared.
func Clone[T any](v T) T {
	layoutOf(reflect.TypeFor[T]()).detach(Of(&v))
	return v
}

// detach turns a shallow copy into a deep one, whose lists have no spare capacity.
func (l *layout) detach(value Ptr) {
	if !l.flat() {
		new(cloner).detach(l, value)
	}
}

// A cloner makes one deep copy.
type cloner struct {
	clones map[visit]Ptr
	source slice // of the list that is being copied; a local variable would be allocated for each
}

func (c *cloner) detach(l *layout, value Ptr) {
	for i := range l.refs {
		r := &l.refs[i]
		at := value.add(r.offset)
		if r.isNil(at) {
			continue
		}
		switch r.kind {
		case sliceRef:
			c.detachSlice(r, at)
		case mapRef:
			c.detachMap(r, at)
		case pointerRef:
			c.detachPointer(r, at)
		case interfaceRef:
			c.detachInterface(at.value(r.typ))
		case opaqueRef:
			detachOpaque(at.value(r.typ))
		}
	}
}

func (c *cloner) detachSlice(r *ref, at Ptr) {
	list := As[slice](at)
	if list.len > 0 {
		c.source = *list
		*list = slice{}
		clone := at.value(r.typ)
		clone.Grow(c.source.len)
		list.len = c.source.len
		reflect.Copy(clone, Of(&c.source).value(r.typ))
	}
	list.cap = list.len
	if item := r.elem; !item.flat() {
		for i := range list.len {
			c.detach(item, list.at(i, item))
		}
	}
}

func (c *cloner) detachMap(r *ref, at Ptr) {
	if r.elem.flat() {
		cloneMap(r.typ, at)
		return
	}
	m := at.value(r.typ)
	clone := reflect.MakeMapWithSize(r.typ, m.Len())
	key := newValue(r.typ.Key())
	value := newValue(r.typ.Elem())
	for entry := m.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		c.detach(r.elem, addressOf(value))
		clone.SetMapIndex(key, value)
	}
	m.Set(clone)
}

func (c *cloner) detachPointer(r *ref, at Ptr) {
	original := visit{at.target(), r.typ}
	clone, seen := c.clones[original]
	if !seen {
		clone = box(original.target.value(r.typ.Elem()))
		if c.clones == nil {
			c.clones = map[visit]Ptr{}
		}
		c.clones[original] = clone
		c.detach(r.elem, clone)
	}
	*As[Ptr](at) = clone
}

func (c *cloner) detachInterface(v reflect.Value) {
	held := layoutOf(v.Elem().Type())
	if held.flat() {
		return
	}
	clone := box(v.Elem())
	c.detach(held, clone)
	v.Set(clone.value(held.typ))
}

// detachOpaque leaves a value shared if it can't be encoded.
func detachOpaque(v reflect.Value) {
	if _, clone, err := codec.TypeOf(v.Type()).RoundTrip(v); err == nil {
		v.Set(clone)
	}
}

// cloneMap replaces the map at p with a shallow copy, which is never nil.
func cloneMap(t reflect.Type, p Ptr) {
	if cloneCommonMap(t, p) {
		return
	}
	m := p.value(t)
	clone := reflect.MakeMapWithSize(t, m.Len())
	putAll(clone, m)
	m.Set(clone)
}

// cloneCommonMap is only for speed: the runtime copies a map ten times as fast
// as reflection does, but only one whose type the compiler knows.
func cloneCommonMap(t reflect.Type, p Ptr) bool {
	if t.Key() != reflect.TypeFor[string]() || p.target().IsNil() {
		return false
	}
	switch t.Elem() {
	case reflect.TypeFor[string]():
		cloneMapOf[string](p)
	case reflect.TypeFor[int]():
		cloneMapOf[int](p)
	case reflect.TypeFor[float64]():
		cloneMapOf[float64](p)
	case reflect.TypeFor[bool]():
		cloneMapOf[bool](p)
	case reflect.TypeFor[any]():
		cloneMapOf[any](p)
	default:
		return false
	}
	return true
}

func cloneMapOf[V any](p Ptr) {
	m := As[map[string]V](p)
	*m = maps.Clone(*m)
}

// putAll puts the entries of one map into another.
func putAll(dst, src reflect.Value) {
	key := newValue(src.Type().Key())
	value := newValue(src.Type().Elem())
	for entry := src.MapRange(); entry.Next(); {
		key.SetIterKey(entry)
		value.SetIterValue(entry)
		dst.SetMapIndex(key, value)
	}
}
