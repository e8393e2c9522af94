// Package state turns a user's struct into a table of fields and reducers, and
// applies writes to values of it. It is the only package that uses unsafe.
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

func (p Ptr) bytes(size uintptr) []byte { return unsafe.Slice((*byte)(p.p), size) }

func (p Ptr) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, p.p).Elem() }

// box copies v to where it has an address.
func box(v reflect.Value) Ptr {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return Ptr{p.UnsafePointer()}
}

// slice is the layout of every slice type.
type slice struct {
	data     Ptr
	len, cap int
}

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
func (typeFor[S]) assign(dst, src Ptr)     { *As[S](dst) = *As[S](src) }

func (typeFor[S]) alloc(n int) Ptr {
	if n == 1 {
		return Of(new(S))
	}
	return Of(unsafe.SliceData(make([]S, n)))
}
