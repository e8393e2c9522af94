package state

import (
	"reflect"
	"unsafe"
)

// A Ptr points at a value whose type is known from context.
type Ptr struct{ p unsafe.Pointer }

// Of erases a pointer's type.
func Of[T any](p *T) Ptr { return Ptr{unsafe.Pointer(p)} }

// As restores the type that [Of] erased.
func As[T any](p Ptr) *T { return (*T)(p.p) }

// Cast returns a state as an S, if that is the schema's type.
func Cast[S any](schema *Schema, state Ptr) (*S, bool) {
	if schema.Type != reflect.TypeFor[S]() {
		return nil, false
	}
	return As[S](state), true
}

// IsNil reports whether p points at nothing.
func (p Ptr) IsNil() bool { return p.p == nil }

func (p Ptr) add(offset uintptr) Ptr { return Ptr{unsafe.Add(p.p, offset)} }

func (p Ptr) address() uint64 { return uint64(uintptr(p.p)) }

func (p Ptr) bytes(size uintptr) []byte { return unsafe.Slice((*byte)(p.p), size) }

// value returns what p points at as a settable value of type t.
func (p Ptr) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, p.p).Elem() }

// target returns the first word at p: where a pointer, a map or a slice leads.
func (p Ptr) target() Ptr { return *As[Ptr](p) }

// addressOf returns the address of an addressable value.
func addressOf(v reflect.Value) Ptr { return Ptr{v.Addr().UnsafePointer()} }

// newValue returns an addressable zero value.
func newValue(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }

// box copies v to where it has an address.
func box(v reflect.Value) Ptr {
	boxed := newValue(v.Type())
	boxed.Set(v)
	return addressOf(boxed)
}

// A slice is the header of a slice of any type.
type slice struct {
	data     Ptr
	len, cap int
}

// at returns the address of the i-th item, which has the given layout.
func (s *slice) at(i int, item *layout) Ptr { return s.data.add(uintptr(i) * item.size) }

// bytes returns the memory of the items.
func (s *slice) bytes(item *layout) []byte { return s.data.bytes(uintptr(s.len) * item.size) }

// A Type allocates and copies values of one state type at compiled speed.
type Type interface {
	reflected() reflect.Type
	alloc(n int) Ptr
	assign(dst, src Ptr)
}

// TypeFor returns the Type of S.
func TypeFor[S any]() Type { return typeFor[S]{} }

type typeFor[S any] struct{}

func (typeFor[S]) reflected() reflect.Type { return reflect.TypeFor[S]() }
func (typeFor[S]) alloc(n int) Ptr         { return Of(unsafe.SliceData(make([]S, n))) }
func (typeFor[S]) assign(dst, src Ptr)     { *As[S](dst) = *As[S](src) }
