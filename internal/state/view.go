package state

import "bytes"

// Views hands out zero states for views. It is only for speed: it allocates
// several at a time as a run goes on. It never hands one out twice, since user
// code may keep a view.
type Views struct {
	batch      Ptr
	size, left int
}

// A kept view keeps its batch alive, so batches stay small.
const (
	minBatch      = 4
	maxBatch      = 64
	maxBatchBytes = 1024
)

// New returns a zero state.
func (v *Views) New(s *Schema) Ptr {
	if v.left == 0 {
		fitting := maxBatchBytes / max(1, int(s.size))
		doubled := max(minBatch, 2*v.size)
		v.size = max(1, min(doubled, maxBatch, fitting))
		v.batch = s.Alloc(v.size)
		v.left = v.size
	}
	v.left--
	return s.Nth(v.batch, v.left)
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
	return s.changedField(view, src)
}

// changedField compares field by field, since a difference may lie in padding alone.
func (s *Schema) changedField(view, src Ptr) *Field {
	for _, f := range s.Fields {
		shown, original := f.In(view), f.In(src)
		if f.layout.identical(shown, original) {
			continue
		}
		detached := deepViews && !f.Unsaved
		if !detached || !f.Equal(shown, original) {
			return f
		}
	}
	return nil
}
