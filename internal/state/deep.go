package state

import (
	"bytes"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
)

// Clone returns a deep copy of v. Handles within it stay shared.
func Clone[T any](v T) T {
	shapeOf(reflect.TypeFor[T]()).detach(Of(&v))
	return v
}

// detach turns a shallow copy into a deep one.
func (s *shape) detach(value Ptr) {
	if len(s.refs) > 0 {
		new(walk).detach(s, value)
	}
}

// A walk is one deep copy or comparison.
type walk struct {
	seen map[pointer]Ptr // so that cycles end
	old  slice           // scratch, here so that it is not allocated anew
}

type pointer struct {
	to  Ptr
	typ reflect.Type
}

func (w *walk) visit(from pointer, to Ptr) {
	if w.seen == nil {
		w.seen = map[pointer]Ptr{}
	}
	w.seen[from] = to
}

func (w *walk) detach(s *shape, value Ptr) {
	for i := range s.refs {
		r := &s.refs[i]
		at := value.add(r.offset)
		if r.isNil(at) {
			continue
		}
		switch r.kind {
		case reflect.Struct:
			if _, clone, err := codec.TypeOf(r.typ).RoundTrip(at.value(r.typ)); err == nil {
				at.value(r.typ).Set(clone)
			}
		case reflect.Slice:
			w.detachSlice(r, at)
		case reflect.Map:
			w.detachMap(r, at)
		case reflect.Pointer:
			from := pointer{*As[Ptr](at), r.typ}
			clone, seen := w.seen[from]
			if !seen {
				clone = box(from.to.value(r.typ.Elem()))
				w.visit(from, clone)
				w.detach(r.elem(), clone)
			}
			*As[Ptr](at) = clone
		default:
			v := at.value(r.typ)
			if held := shapeOf(v.Elem().Type()); len(held.refs) > 0 {
				clone := box(v.Elem())
				w.detach(held, clone)
				v.Set(clone.value(held.typ))
			}
		}
	}
}

func (w *walk) detachSlice(r *ref, at Ptr) {
	list := As[slice](at)
	if n := list.len; n > 0 {
		w.old, *list = *list, slice{}
		v := at.value(r.typ)
		v.Grow(n)
		list.len = n
		reflect.Copy(v, Of(&w.old).value(r.typ))
	}
	list.cap = list.len
	if elem := r.elem(); len(elem.refs) > 0 {
		for i := range list.len {
			w.detach(elem, list.data.add(uintptr(i)*elem.size))
		}
	}
}

func (w *walk) detachMap(r *ref, at Ptr) {
	if len(r.elem().refs) == 0 {
		cloneMap(r.typ, at)
		return
	}
	m := at.value(r.typ)
	clone := reflect.MakeMapWithSize(r.typ, m.Len())
	key, value := reflect.New(r.typ.Key()).Elem(), reflect.New(r.typ.Elem())
	for it := m.MapRange(); it.Next(); {
		key.SetIterKey(it)
		value.Elem().SetIterValue(it)
		w.detach(r.elem(), Ptr{value.UnsafePointer()})
		clone.SetMapIndex(key, value.Elem())
	}
	m.Set(clone)
}

// untouched reports whether a deep copy is still as detach left it.
func (w *walk) untouched(s *shape, clone, original Ptr) bool {
	for i := range s.refs {
		r := &s.refs[i]
		a, b := clone.add(r.offset), original.add(r.offset)
		if r.equal(clone, original) {
			continue
		}
		if r.isNil(a) || r.isNil(b) || !w.refUntouched(r, a, b) {
			return false
		}
	}
	return s.plainEqual(clone, original)
}

// isNil looks at the first word, which tells for every kind of ref but a struct.
func (r *ref) isNil(at Ptr) bool { return r.kind != reflect.Struct && As[Ptr](at).IsNil() }

func (w *walk) refUntouched(r *ref, a, b Ptr) bool {
	switch r.kind {
	case reflect.Struct:
		x, errX := codec.TypeOf(r.typ).Marshal(a.value(r.typ))
		y, errY := codec.TypeOf(r.typ).Marshal(b.value(r.typ))
		return errX != nil && errY != nil || bytes.Equal(x, y)
	case reflect.Slice:
		x, y, elem := As[slice](a), As[slice](b), r.elem()
		if size := uintptr(x.len) * elem.size; x.len != y.len || len(elem.refs) == 0 {
			return x.len == y.len && bytes.Equal(x.data.bytes(size), y.data.bytes(size))
		}
		for i := range uintptr(x.len) {
			if !w.untouched(elem, x.data.add(i*elem.size), y.data.add(i*elem.size)) {
				return false
			}
		}
		return true
	case reflect.Map:
		x, y := a.value(r.typ), b.value(r.typ)
		for key, value := range x.Seq2() {
			if was := y.MapIndex(key); !was.IsValid() || !w.untouched(r.elem(), box(value), box(was)) {
				return false
			}
		}
		return x.Len() == y.Len()
	case reflect.Pointer:
		from, original := pointer{*As[Ptr](a), r.typ}, *As[Ptr](b)
		if w.seen[from] == original {
			return true
		}
		w.visit(from, original)
		return w.untouched(r.elem(), from.to, original)
	default:
		x, y := a.value(r.typ).Elem(), b.value(r.typ).Elem()
		return x.Type() == y.Type() && w.untouched(shapeOf(x.Type()), box(x), box(y))
	}
}
