package state

import (
	"fmt"
	"reflect"
	"slices"
	"sort"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A Schema is the table of a state type's fields. It does not change once it
// is in use. Its methods take states of its type.
type Schema struct {
	Type   reflect.Type
	Fields []*Field // by offset

	typ      Type
	size     uintptr
	byName   map[string]*Field // former names too
	watched  []*Field
	defaults []func(Ptr)
	input    map[string]bool      // the declared input fields, or nil
	public   func() []publicField // lazy, as only callers who speak JSON need it
}

// NewSchema inspects a state type. It returns every fault that it finds, and a
// schema of the sound fields so that the caller can go on looking for others.
func NewSchema(typ Type) (*Schema, []error) {
	t := typ.reflected()
	s := &Schema{Type: t, typ: typ, size: t.Size(), byName: map[string]*Field{}}
	s.public = sync.OnceValue(s.publicFields)
	if t.Kind() != reflect.Struct {
		return s, []error{fmt.Errorf("the state must be a struct, not %v", t)}
	}
	return s, s.addFields(t, 0)
}

// addFields adds those of a struct at an offset in the state.
func (s *Schema) addFields(t reflect.Type, offset uintptr) (faults []error) {
	for sf := range t.Fields() {
		untagged := sf.Tag.Get("json") == "" && sf.Tag.Get("gyre") == ""
		switch {
		case sf.Name == "_":
		case sf.Anonymous && sf.Type.Kind() == reflect.Struct && untagged:
			faults = append(faults, s.addFields(sf.Type, offset+sf.Offset)...)
		default:
			if err := s.addField(sf, offset+sf.Offset); err != nil {
				faults = append(faults, fmt.Errorf("state field %s: %w", sf.Name, err))
			}
		}
	}
	return faults
}

func (s *Schema) addField(sf reflect.StructField, offset uintptr) error {
	f, err := inspectField(sf)
	if err != nil {
		return err
	}
	f.index = len(s.Fields)
	f.offset = offset
	for _, name := range append([]string{f.Name}, f.Former...) {
		if other := s.byName[name]; other != nil {
			return fmt.Errorf("%s has the JSON name %q too", other.GoName, name)
		}
		s.byName[name] = f
	}
	s.Fields = append(s.Fields, f)
	if f.watched {
		s.watched = append(s.watched, f)
	}
	return nil
}

// SetReducer gives a custom reducer to the field whose address pick returns.
// The reducer folds delta into value, and owns both.
func (s *Schema) SetReducer(pick func(state Ptr) Ptr, t reflect.Type, reduce func(value, delta Ptr) error) error {
	state := s.Alloc(1)
	f, err := s.FieldAt(state, pick(state), t)
	if err != nil {
		return fmt.Errorf("a reducer's field: %w", err)
	}
	if f.Reducer != Last {
		return fmt.Errorf("state field %s: it already has a reducer", f.GoName)
	}
	f.Reducer = Custom
	f.custom = reduce
	return nil
}

// AddDefaults adds a function that fills in a fresh state.
func (s *Schema) AddDefaults(fill func(state Ptr)) { s.defaults = append(s.defaults, fill) }

// Storable returns a fault for each saved field that JSON cannot hold exactly.
func (s *Schema) Storable() (faults []error) {
	for _, f := range s.Fields {
		if f.Unsaved {
			continue
		}
		if err := codec.Storable(f.Type); err != nil {
			faults = append(faults, fmt.Errorf("state field %s cannot be saved: %w", f.GoName, err))
		}
	}
	return faults
}

// Named returns the field that has or had this JSON name, or nil.
func (s *Schema) Named(name string) *Field { return s.byName[name] }

// FieldAt returns the field of type t whose address in view is at.
func (s *Schema) FieldAt(view, at Ptr, t reflect.Type) (*Field, error) {
	offset := uintptr(at.p) - uintptr(view.p) // an address below the view wraps around
	if offset >= s.size {
		return nil, outsideView(t)
	}
	next := sort.Search(len(s.Fields), func(i int) bool { return s.Fields[i].offset > offset })
	f := s.Fields[max(0, next-1)]
	if f.offset != offset || f.Type != t {
		return nil, insideField(t, f)
	}
	return f, nil
}

func outsideView(t reflect.Type) error {
	return fmt.Errorf("the address of a %v is not that of a field of this task's state: "+
		"pass &s.Field, with the s that the task was given", t)
}

func insideField(t reflect.Type, f *Field) error {
	return fmt.Errorf("the address of a %v at field %s is not that of the field itself: write the whole field", t, f.GoName)
}

// Alloc returns the first of n adjacent zero states.
func (s *Schema) Alloc(n int) Ptr { return s.typ.alloc(n) }

// Nth returns one of the states that Alloc made.
func (s *Schema) Nth(first Ptr, i int) Ptr { return first.add(uintptr(i) * s.size) }

// Assign makes dst a shallow copy of src.
func (s *Schema) Assign(dst, src Ptr) { s.typ.assign(dst, src) }

// Init gives a zero state its defaults.
func (s *Schema) Init(state Ptr) {
	if len(s.defaults) == 0 {
		return
	}
	for _, fill := range s.defaults {
		fill(state)
	}
	for _, f := range s.Fields {
		// A default is as if written: without spare capacity, and with keys.
		if value, err := f.Prepare(f.In(state), true); err == nil {
			f.Set(f.In(state), value)
		}
	}
}

// Clip takes the spare capacity from a state's slices, so that appending to
// one always copies.
func (s *Schema) Clip(state Ptr) {
	for _, f := range s.Fields {
		f.Set(f.In(state), f.clipNested(f.In(state)))
	}
}

// ResetUnsaved returns the unsaved fields to their defaults.
func (s *Schema) ResetUnsaved(state Ptr) {
	if !slices.ContainsFunc(s.Fields, func(f *Field) bool { return f.Unsaved }) {
		return
	}
	fresh := s.Alloc(1)
	s.Init(fresh)
	for _, f := range s.Fields {
		if f.Unsaved {
			f.Set(f.In(state), f.In(fresh))
		}
	}
}

// ClearInternal zeroes the unexported fields of a state.
func (s *Schema) ClearInternal(state Ptr) {
	for _, f := range s.Fields {
		if f.Internal {
			f.In(state).value(f.Type).SetZero()
		}
	}
}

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

// Interface returns a deep copy of a state without its hidden fields.
func (s *Schema) Interface(state Ptr) any { return s.Clone(state, true).value(s.Type).Interface() }

// detach turns the saved fields of a shallow copy into deep copies.
func (s *Schema) detach(state Ptr) {
	for _, f := range s.Fields {
		if !f.Unsaved {
			f.layout.detach(f.In(state))
		}
	}
}
