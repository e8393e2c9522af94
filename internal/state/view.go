package state

import "bytes"

// Views hands out zero states for views. It allocates several at a time as a
// run goes on, and never hands one out twice.
type Views struct {
	next        Ptr
	left, batch int32
}

// A kept view keeps its batch alive, so batches stay small.
const (
	maxBatch      = 64
	maxBatchBytes = 1024
)

// New returns a zero state.
func (v *Views) New(s *Schema) Ptr {
	if v.left == 0 {
		v.batch = int32(max(1, min(uintptr(max(4, 2*v.batch)), maxBatch, maxBatchBytes/max(1, s.size))))
		v.next, v.left = s.Alloc(int(v.batch)), v.batch
	}
	v.left--
	return s.Nth(v.next, int(v.left))
}

// View makes dst a copy of src for user code to read. It is shallow, except
// in builds with the race detector, where [Schema.Changed] then sees changes
// inside maps, slices and pointers too.
func (s *Schema) View(dst, src Ptr) {
	s.Assign(dst, src)
	if deepViews {
		s.detach(dst)
	}
}

// Changed returns a field in which a view no longer equals its source, or nil.
func (s *Schema) Changed(view, src Ptr) *Field {
	if !deepViews && bytes.Equal(view.bytes(s.size), src.bytes(s.size)) {
		return nil
	}
	// The difference may lie in padding alone.
	for _, f := range s.Fields {
		a, b := f.In(view), f.In(src)
		if f.shape.identical(a, b) {
			continue
		}
		if !deepViews || f.Unsaved || !f.Equal(a, b) {
			return f
		}
	}
	return nil
}

// Equal reports whether a value of the field's type is a copy of another.
func (f *Field) Equal(clone, original Ptr) bool { return new(walk).untouched(f.shape, clone, original) }

// Clone returns a copy of a state that shares only its unsaved fields with it.
// With hide, the private and unsaved fields are left zero.
func (s *Schema) Clone(state Ptr, hide bool) Ptr {
	clone := s.Alloc(1)
	s.Assign(clone, state)
	for _, f := range s.Fields {
		if hide && f.Hidden() {
			f.In(clone).value(f.Type).SetZero()
		}
	}
	s.detach(clone)
	return clone
}

// ClearInternal zeroes the unexported fields of a state.
func (s *Schema) ClearInternal(state Ptr) {
	for _, f := range s.Fields {
		if f.Internal {
			f.In(state).value(f.Type).SetZero()
		}
	}
}

func (s *Schema) detach(state Ptr) {
	for _, f := range s.Fields {
		if !f.Unsaved {
			f.shape.detach(f.In(state))
		}
	}
}

// Interface returns a deep copy of a state without its hidden fields.
func (s *Schema) Interface(state Ptr) any { return s.Clone(state, true).value(s.Type).Interface() }
