package state

import (
	"bytes"
	"reflect"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A layout is the memory of a type, with its structs and arrays flattened into
// plain bytes and references.
type layout struct {
	typ   reflect.Type
	size  uintptr
	plain []span // every byte but padding and refs
	refs  []ref
	// hasPointers is set if the garbage collector has to see the value being
	// copied. A string has pointers, though it is plain.
	hasPointers bool
	// recursive is set if a value may hold itself.
	recursive bool
	// storable reports false for a handle, whose insides may be changing.
	storable func() bool
}

// A span is a stretch of a value's bytes.
type span struct{ offset, size uintptr }

// A ref is a part of a value that a shallow copy shares with its original.
type ref struct {
	span
	typ  reflect.Type
	kind refKind
	// elem is the layout of a slice's items, a map's values or a pointer's target.
	elem *layout
}

type refKind uint8

const (
	sliceRef refKind = iota
	mapRef
	pointerRef
	interfaceRef
	opaqueRef // a struct that only its JSON can copy, such as a big.Int
)

var layouts sync.Map // of *layout by reflect.Type

func layoutOf(t reflect.Type) *layout {
	if l, ok := layouts.Load(t); ok {
		return l.(*layout)
	}
	made := map[reflect.Type]*layout{}
	l := newLayout(t, made)
	for _, each := range made {
		each.recursive = each.reachesItself(map[*layout]bool{})
	}
	layouts.Store(t, l)
	return l
}

// newLayout makes the layout of t, and those of the types that it leads to. Types
// may be recursive, so made holds the layouts that have been begun.
func newLayout(t reflect.Type, made map[reflect.Type]*layout) *layout {
	if l := made[t]; l != nil {
		return l
	}
	l := &layout{typ: t, size: t.Size()}
	made[t] = l
	l.storable = sync.OnceValue(func() bool { return codec.Storable(t) == nil })
	l.add(t, 0, true)
	for i := range l.refs {
		if r := &l.refs[i]; r.kind != interfaceRef && r.kind != opaqueRef {
			r.elem = newLayout(r.typ.Elem(), made)
		}
	}
	return l
}

// add enters a part of type t. It is exported if all the fields that lead to it are.
func (l *layout) add(t reflect.Type, offset uintptr, exported bool) {
	part := span{offset, t.Size()}
	switch kind := t.Kind(); {
	case kind == reflect.Struct && exported && codec.Opaque(t):
		l.addRef(part, t, opaqueRef)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			if field.Name != "_" {
				l.add(field.Type, offset+field.Offset, exported && (field.IsExported() || field.Anonymous))
			}
		}
	case kind == reflect.Array:
		for i := range uintptr(t.Len()) {
			l.add(t.Elem(), offset+i*t.Elem().Size(), exported)
		}
	case kind == reflect.Slice:
		l.addRef(part, t, sliceRef)
	case kind == reflect.Map:
		l.addRef(part, t, mapRef)
	case kind == reflect.Interface && exported:
		l.addRef(part, t, interfaceRef)
	case kind == reflect.Pointer && exported && codec.Storable(t) == nil:
		l.addRef(part, t, pointerRef)
	default:
		// Other pointers are left shared. An unexported one may matter by its
		// identity, as a time's location does, and one to what JSON can't hold
		// is a handle.
		l.addPlain(part)
		if kind > reflect.Complex128 { // neither a boolean nor a number
			l.hasPointers = true
		}
	}
}

func (l *layout) addRef(part span, t reflect.Type, kind refKind) {
	l.refs = append(l.refs, ref{span: part, typ: t, kind: kind})
	l.hasPointers = true
}

func (l *layout) addPlain(part span) {
	if n := len(l.plain); n > 0 && l.plain[n-1].offset+l.plain[n-1].size == part.offset {
		l.plain[n-1].size += part.size
		return
	}
	l.plain = append(l.plain, part)
}

// flat reports whether a shallow copy of a value is a deep one.
func (l *layout) flat() bool { return len(l.refs) == 0 }

// reachesItself reports whether the refs lead to an interface, or back to l or
// to a layout on the path to it.
func (l *layout) reachesItself(path map[*layout]bool) bool {
	if onPath, seen := path[l]; seen {
		return onPath
	}
	path[l] = true
	defer func() { path[l] = false }()
	return slices.ContainsFunc(l.refs, func(r ref) bool {
		return r.kind == interfaceRef || r.kind != opaqueRef && r.elem.reachesItself(path)
	})
}

// isNil reports whether the ref at this address leads nowhere.
func (r *ref) isNil(at Ptr) bool { return r.kind != opaqueRef && at.target().IsNil() }

// A visit identifies a pointer that a walk has followed, so that cycles end.
type visit struct {
	target Ptr
	typ    reflect.Type
}

// identical reports whether one value is a shallow copy of the other.
func (l *layout) identical(a, b Ptr) bool {
	for i := range l.refs {
		if !l.refs[i].sameBytes(a, b) {
			return false
		}
	}
	return l.samePlain(a, b)
}

func (l *layout) samePlain(a, b Ptr) bool {
	for _, part := range l.plain {
		if !part.sameBytes(a, b) {
			return false
		}
	}
	return true
}

func (s span) sameBytes(a, b Ptr) bool {
	return bytes.Equal(a.add(s.offset).bytes(s.size), b.add(s.offset).bytes(s.size))
}
