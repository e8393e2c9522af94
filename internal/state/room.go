package state

import (
	"reflect"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
)

// Two nodes that append to one list with spare capacity write to the same
// memory. A field's own lists are clipped where they are, but those further
// in are shared with whoever wrote the value, which therefore has to be copied.

// nests reports whether a value can hold lists that clip does not reach.
func (s *shape) nests() bool {
	return slices.ContainsFunc(s.refs, func(r ref) bool {
		return r.kind == reflect.Interface || r.kind != reflect.Struct && len(r.elem().refs) > 0
	})
}

// tight returns value, or a copy if a list further in has spare capacity.
func (f *Field) tight(value Ptr) Ptr {
	if f.nests && new(probe).roomy(f.shape, value) {
		return f.Copy(value)
	}
	return value
}

// A probe searches one value for spare capacity.
type probe struct {
	depth  int
	cyclic bool
}

func (p *probe) roomy(s *shape, value Ptr) bool {
	if p.cyclic = p.cyclic || p.depth > codec.MaxDepth; p.cyclic {
		return false
	}
	for i := range s.refs {
		r := &s.refs[i]
		at := value.add(r.offset)
		if r.kind == reflect.Struct || r.isNil(at) {
			continue
		}
		if r.kind == reflect.Slice && p.depth > 0 && As[slice](at).cap > As[slice](at).len {
			return true
		}
		p.depth++
		found := p.roomyBehind(r, at)
		if p.depth--; found {
			return true
		}
	}
	return false
}

func (p *probe) roomyBehind(r *ref, at Ptr) bool {
	if r.kind == reflect.Interface {
		held := at.value(r.typ).Elem()
		s := shapeOf(held.Type())
		return len(s.refs) > 0 && s.storable() && p.roomy(s, box(held))
	}
	elem := r.elem()
	switch {
	case len(elem.refs) == 0:
	case r.kind == reflect.Pointer:
		return p.roomy(elem, *As[Ptr](at))
	case r.kind == reflect.Slice:
		for list, i := As[slice](at), 0; i < list.len; i++ {
			if p.roomy(elem, list.data.add(uintptr(i)*elem.size)) {
				return true
			}
		}
	default:
		value := reflect.New(r.typ.Elem())
		for it := at.value(r.typ).MapRange(); it.Next(); {
			if value.Elem().SetIterValue(it); p.roomy(elem, Ptr{value.UnsafePointer()}) {
				return true
			}
		}
	}
	return false
}
