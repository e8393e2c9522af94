package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A Schema is the table of a state type's fields. It does not change once it
// is in use.
type Schema struct {
	Type   reflect.Type
	Fields []*Field // by offset

	typ      Type
	size     uintptr
	byName   map[string]*Field // former names too
	defaults []func(Ptr)
	public   func() []publicField
}

// A Field is one top-level field of a state, those of embedded structs included.
type Field struct {
	Name    string // in JSON; for an unsaved field "-" and its Go name
	GoName  string
	Former  []string
	Type    reflect.Type
	Reducer Reducer
	Private bool
	Unsaved bool
	// Internal is set for an unexported field, which neither comes in with the
	// input nor goes out with the result.
	Internal bool

	index  int
	offset uintptr
	tag    reflect.StructTag
	shape  *shape
	nests  bool
	codec  *codec.Type
	add    func(sum, delta Ptr) error
	keyed  Keyed
	custom func(value, delta Ptr) error
}

// A Reducer says how writes to a field combine.
type Reducer uint8

// The reducers.
const (
	Last Reducer = iota
	Append
	Add
	Merge
	ByKey
	Custom
)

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

func (s *Schema) addFields(t reflect.Type, base uintptr) (faults []error) {
	for sf := range t.Fields() {
		if sf.Anonymous && sf.Type.Kind() == reflect.Struct && sf.Tag.Get("json") == "" && sf.Tag.Get("gyre") == "" {
			faults = append(faults, s.addFields(sf.Type, base+sf.Offset)...)
		} else if err := s.addField(sf, base); err != nil {
			faults = append(faults, fmt.Errorf("state field %s: %w", sf.Name, err))
		}
	}
	return faults
}

func (s *Schema) addField(sf reflect.StructField, base uintptr) error {
	name, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
	f := &Field{
		Name: cmp.Or(name, sf.Name), GoName: sf.Name, Type: sf.Type, Unsaved: sf.Tag.Get("json") == "-",
		index: len(s.Fields), offset: base + sf.Offset, tag: sf.Tag,
	}
	switch {
	case sf.Name == "_":
		return nil
	case sf.Anonymous && sf.Type.Kind() == reflect.Pointer:
		return errors.New("embed the struct itself, not a pointer to it")
	case sf.Type.Size() == 0:
		return errors.New("it has size zero, so it has no address of its own")
	case f.Unsaved:
		f.Name, f.Internal = "-"+sf.Name, !sf.IsExported()
	case !sf.IsExported():
		return errors.New("it is unexported and could not be saved: export it, or tag it `json:\"-\"`")
	}
	f.shape, f.codec = shapeOf(f.Type), codec.TypeOf(f.Type)
	f.nests = !f.Unsaved && f.shape.nests() && f.shape.storable()
	if err := errors.Join(f.findReducerMethod(), f.readTag(sf.Tag.Get("gyre"))); err != nil {
		return err
	}
	if inner := privateWithin(f.Type, map[reflect.Type]bool{}); inner != "" && !f.Hidden() {
		return fmt.Errorf("%s within it is tagged private, but only a whole field of the state can be", inner)
	}
	for _, name := range append([]string{f.Name}, f.Former...) {
		if other := s.byName[name]; other != nil {
			return fmt.Errorf("%s has the JSON name %q too", other.GoName, name)
		}
		s.byName[name] = f
	}
	s.Fields = append(s.Fields, f)
	return nil
}

func (f *Field) readTag(tag string) error {
	for word := range strings.SplitSeq(tag, ",") {
		word = strings.TrimSpace(word)
		if former, ok := strings.CutPrefix(word, "was="); ok && former != "" {
			f.Former = append(f.Former, former)
		} else if word == "private" {
			f.Private = true
		} else if word != "" {
			if err := f.useBuiltIn(word); err != nil {
				return err
			}
		}
	}
	return nil
}

// privateWithin names a nested field whose tag would wrongly suggest that it is hidden.
func privateWithin(t reflect.Type, visited map[reflect.Type]bool) string {
	if visited[t] {
		return ""
	}
	visited[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return privateWithin(t.Elem(), visited)
	case reflect.Struct:
		for field := range t.Fields() {
			if slices.Contains(strings.Split(strings.ReplaceAll(field.Tag.Get("gyre"), " ", ""), ","), "private") {
				return t.String() + "." + field.Name
			}
			if inner := privateWithin(field.Type, visited); inner != "" {
				return inner
			}
		}
	}
	return ""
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
	f.Reducer, f.custom = Custom, reduce
	return nil
}

// AddDefaults adds a function that fills in a fresh state.
func (s *Schema) AddDefaults(fill func(state Ptr)) { s.defaults = append(s.defaults, fill) }

// Storable returns a fault for each saved field that JSON cannot hold exactly.
func (s *Schema) Storable() (faults []error) {
	for _, f := range s.Fields {
		if err := codec.Storable(f.Type); err != nil && !f.Unsaved {
			faults = append(faults, fmt.Errorf("state field %s cannot be saved: %w", f.GoName, err))
		}
	}
	return faults
}

// Named returns the field that has or had this JSON name, or nil.
func (s *Schema) Named(name string) *Field { return s.byName[name] }

// FieldAt returns the field of type t whose address in view is at.
func (s *Schema) FieldAt(view, at Ptr, t reflect.Type) (*Field, error) {
	offset := uintptr(at.p) - uintptr(view.p)
	if offset >= s.size {
		return nil, fmt.Errorf("the address of a %v is not that of a field of this task's state: pass &s.Field, with the s that the task was given", t)
	}
	low, high := 0, len(s.Fields)
	for high-low > 1 {
		if mid := (low + high) / 2; s.Fields[mid].offset <= offset {
			low = mid
		} else {
			high = mid
		}
	}
	if f := s.Fields[low]; f.offset == offset && f.Type == t {
		return f, nil
	}
	return nil, fmt.Errorf("the address of a %v at field %s is not that of the field itself: write the whole field", t, s.Fields[low].GoName)
}

// Alloc returns the first of n adjacent zero states.
func (s *Schema) Alloc(n int) Ptr { return s.typ.alloc(n) }

// Nth returns one of the states that Alloc made.
func (s *Schema) Nth(first Ptr, i int) Ptr { return first.add(uintptr(i) * s.size) }

// Assign makes dst a shallow copy of src.
func (s *Schema) Assign(dst, src Ptr) { s.typ.assign(dst, src) }

// Init gives a zero state its defaults.
func (s *Schema) Init(state Ptr) {
	for _, fill := range s.defaults {
		fill(state)
	}
	if len(s.defaults) == 0 {
		return
	}
	for _, f := range s.Fields {
		// As if written: without spare capacity, and with ids.
		if value, err := f.Prepare(f.In(state), true); err == nil {
			f.Set(f.In(state), value)
		}
	}
}

// Clip takes the spare capacity from a state's slices, so that appending to
// one always copies.
func (s *Schema) Clip(state Ptr) {
	for _, f := range s.Fields {
		f.Set(f.In(state), f.tight(f.In(state)))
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

// NewField returns a field that stands alone, for values outside any state.
func NewField(name string, t reflect.Type) *Field {
	return &Field{Name: name, GoName: name, Type: t, shape: shapeOf(t), codec: codec.TypeOf(t)}
}

// In returns the field's address in a state.
func (f *Field) In(state Ptr) Ptr { return state.add(f.offset) }

// Hidden reports whether the field stays out of streams and of JSON for callers.
func (f *Field) Hidden() bool { return f.Private || f.Unsaved }

// IsZero reports whether value, of the field's type, is the zero value.
func (f *Field) IsZero(value Ptr) bool {
	return !slices.ContainsFunc(value.bytes(f.shape.size), func(b byte) bool { return b != 0 }) ||
		value.value(f.Type).IsZero()
}

// Set copies a value of the field's type, shallowly and without spare capacity.
func (f *Field) Set(dst, src Ptr) {
	if !f.shape.pointers {
		copy(dst.bytes(f.shape.size), src.bytes(f.shape.size))
		return
	}
	dst.value(f.Type).Set(src.value(f.Type))
	f.shape.clip(dst)
}

// Truncate shortens the list at value to n items, if it has that many.
func (f *Field) Truncate(value Ptr, n int) bool {
	list := As[slice](value)
	if !f.IsList() || !f.codec.Container || n > list.len {
		return false
	}
	list.len, list.cap = n, n
	return true
}

// Copy returns a deep copy of a value of the field's type.
func (f *Field) Copy(value Ptr) Ptr {
	clone := box(value.value(f.Type))
	f.shape.detach(clone)
	return clone
}

// Interface returns a deep copy of a value of the field's type.
func (f *Field) Interface(value Ptr) any { return f.Copy(value).value(f.Type).Interface() }
