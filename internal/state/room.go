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

// mayLoop reports whether a value can hold itself, or one of the shapes above it.
func (s *shape) mayLoop(above ...*shape) bool {
	return slices.Contains(above, s) || slices.ContainsFunc(s.refs, func(r ref) bool {
		return r.kind == reflect.Interface || r.kind != reflect.Struct && r.elem().mayLoop(append(above, s)...)
	})
}

// tight returns value, or a copy if a list further in has spare capacity.
func (f *Field) tight(value Ptr) Ptr {
	if !f.nests {
		return value
	}
	p := probe{thorough: f.shape.loops()}
	if p.search(f.shape, value); p.roomy && !p.endless {
		return f.Copy(value)
	}
	return value
}

// A probe searches one value for spare capacity.
type probe struct {
	// thorough goes on after a find, since a map or list that holds itself can't be copied.
	thorough       bool
	depth          int
	roomy, endless bool
	seen           map[pointer]bool
}

// Below this depth a pointer is followed once, as the paths to it can double
// with each level. Most values end above it, and cost no map.
const rememberBelow = 6

// firstVisit reports whether a pointer has yet to be followed.
func (p *probe) firstVisit(to pointer) bool {
	if !p.thorough || p.depth <= rememberBelow {
		return true
	}
	if p.seen == nil {
		p.seen = map[pointer]bool{}
	}
	first := !p.seen[to]
	p.seen[to] = true
	return first
}

// search reports whether there is no need to go on.
func (p *probe) search(s *shape, value Ptr) (done bool) {
	if p.endless = p.depth > codec.MaxDepth; p.endless {
		return true
	}
	for i := range s.refs {
		r := &s.refs[i]
		at := value.add(r.offset)
		if r.kind == reflect.Struct || r.isNil(at) {
			continue
		}
		if r.kind == reflect.Slice && p.depth > 0 && As[slice](at).cap > As[slice](at).len {
			if p.roomy = true; !p.thorough {
				return true
			}
		}
		p.depth++
		done := p.searchBehind(r, at)
		if p.depth--; done {
			return true
		}
	}
	return false
}

func (p *probe) searchBehind(r *ref, at Ptr) (done bool) {
	if r.kind == reflect.Interface {
		held := at.value(r.typ).Elem()
		s := shapeOf(held.Type())
		return len(s.refs) > 0 && s.storable() && p.search(s, box(held))
	}
	elem := r.elem()
	switch {
	case len(elem.refs) == 0:
	case r.kind == reflect.Pointer:
		return p.firstVisit(pointer{*As[Ptr](at), r.typ}) && p.search(elem, *As[Ptr](at))
	case r.kind == reflect.Slice:
		for list, i := As[slice](at), 0; i < list.len; i++ {
			if p.search(elem, list.data.add(uintptr(i)*elem.size)) {
				return true
			}
		}
	default:
		value := reflect.New(r.typ.Elem())
		for it := at.value(r.typ).MapRange(); it.Next(); {
			if value.Elem().SetIterValue(it); p.search(elem, Ptr{value.UnsafePointer()}) {
				return true
			}
		}
	}
	return false
}
