package state

import (
	"bytes"
	"reflect"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A shape is the memory layout of a type, flattened for copying and comparing.
type shape struct {
	typ   reflect.Type
	size  uintptr
	plain []span // every byte but padding and refs
	refs  []ref
	// pointers is set if the garbage collector has to see the value being copied.
	pointers bool
	// storable is false for a handle, whose insides may be changing.
	storable func() bool
	loops    func() bool // mayLoop, worked out once
}

type span struct{ offset, size uintptr }

// A ref is a slice, map, pointer or interface that a deep copy follows, or a
// struct that only its JSON can copy.
type ref struct {
	span
	typ  reflect.Type
	kind reflect.Kind
	elem func() *shape // lazy, as types may be recursive
}

var shapes sync.Map // of *shape by reflect.Type

func shapeOf(t reflect.Type) *shape {
	if s, ok := shapes.Load(t); ok {
		return s.(*shape)
	}
	s := &shape{typ: t, size: t.Size(), storable: sync.OnceValue(func() bool { return codec.Storable(t) == nil })}
	s.loops = sync.OnceValue(func() bool { return s.mayLoop() })
	s.add(t, 0, true)
	shapes.Store(t, s)
	return s
}

func (s *shape) add(t reflect.Type, offset uintptr, exported bool) {
	kind := t.Kind()
	s.pointers = s.pointers || kind > reflect.Complex128 && kind != reflect.Struct && kind != reflect.Array
	switch {
	case kind == reflect.Struct && exported && codec.Opaque(t):
		s.pointers, s.refs = true, append(s.refs, ref{span: span{offset, t.Size()}, typ: t, kind: kind})
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				s.add(field.Type, offset+field.Offset, exported && (field.IsExported() || field.Anonymous))
			}
		}
	case kind == reflect.Array:
		for i := range t.Len() {
			s.add(t.Elem(), offset+uintptr(i)*t.Elem().Size(), exported)
		}
	// An unexported pointer may matter by its identity, as a time's location
	// does, and a pointer to what JSON can't hold is a handle.
	case kind == reflect.Slice, kind == reflect.Map, kind == reflect.Interface && exported,
		kind == reflect.Pointer && exported && codec.Storable(t) == nil:
		s.refs = append(s.refs, ref{span{offset, t.Size()}, t, kind, sync.OnceValue(func() *shape { return shapeOf(t.Elem()) })})
	case len(s.plain) > 0 && s.plain[len(s.plain)-1].offset+s.plain[len(s.plain)-1].size == offset:
		s.plain[len(s.plain)-1].size += t.Size()
	default:
		s.plain = append(s.plain, span{offset, t.Size()})
	}
}

func (s span) equal(a, b Ptr) bool {
	return bytes.Equal(a.add(s.offset).bytes(s.size), b.add(s.offset).bytes(s.size))
}

func (s *shape) plainEqual(a, b Ptr) bool {
	for _, span := range s.plain {
		if !span.equal(a, b) {
			return false
		}
	}
	return true
}

// identical reports whether one value is a shallow copy of the other.
func (s *shape) identical(a, b Ptr) bool {
	for _, r := range s.refs {
		if !r.equal(a, b) {
			return false
		}
	}
	return s.plainEqual(a, b)
}

func (s *shape) clip(value Ptr) {
	for i := range s.refs {
		if r := &s.refs[i]; r.kind == reflect.Slice {
			list := As[slice](value.add(r.offset))
			list.cap = list.len
		}
	}
}
