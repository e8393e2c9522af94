package state

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A Field is one top-level field of a state, those of embedded structs included.
// Its methods take values of its type.
type Field struct {
	Name    string // in JSON; for an unsaved field "-" and its Go name
	GoName  string
	Former  []string // earlier names in JSON
	Type    reflect.Type
	Reducer Reducer
	Private bool // it is saved, but never shown to callers
	Unsaved bool // it lasts for one call
	// Internal is set for an unexported field, which neither comes in with the
	// input nor goes out with the result.
	Internal bool

	index      int // in the schema
	isList     bool
	isCounter  bool // a plain int
	offset     uintptr
	tag        reflect.StructTag
	layout     *layout
	codec      *codec.Type
	entries    sync.Pool         // of *mapEntry, for a map
	watched    bool              // user code could change it in place, and it is no handle
	nestsLists bool              // written values need [Field.clipNested]
	filters    []func(value Ptr) // for what callers write

	// At most one of these is set, as Reducer says.
	add    reduceFunc
	keyed  Keyed
	custom reduceFunc
}

// NewField returns a field that stands alone, for values outside any state.
func NewField(name string, t reflect.Type) *Field {
	f := &Field{Name: name, GoName: name, Type: t, layout: layoutOf(t), codec: codec.TypeOf(t)}
	f.isList = t.Kind() == reflect.Slice
	f.isCounter = t.Kind() == reflect.Int && f.codec.Exact
	return f
}

// inspectField reads the declaration of a state's field.
func inspectField(sf reflect.StructField) (*Field, error) {
	unsaved := sf.Tag.Get("json") == "-"
	switch {
	case sf.Anonymous && sf.Type.Kind() == reflect.Pointer:
		return nil, errors.New("embed the struct itself, not a pointer to it")
	case sf.Type.Size() == 0:
		return nil, errors.New("it has size zero, so it has no address of its own")
	case !sf.IsExported() && !unsaved:
		return nil, errors.New("it is unexported and could not be saved: export it, or tag it `json:\"-\"`")
	}

	f := NewField(sf.Name, sf.Type)
	f.tag = sf.Tag
	if unsaved {
		f.Name = "-" + sf.Name
		f.Unsaved = true
		f.Internal = !sf.IsExported()
	} else {
		name, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		f.Name = cmp.Or(name, sf.Name)
		f.watched = !f.layout.flat() && f.layout.storable()
		f.nestsLists = f.watched && f.layout.nestsLists()
	}

	methodErr := f.useMethod()
	tagErr := f.readTag()
	if err := errors.Join(methodErr, tagErr); err != nil {
		return nil, err
	}
	if inner := privateWithin(f.Type, map[reflect.Type]bool{}); inner != "" && !f.Hidden() {
		return nil, fmt.Errorf("%s within it is tagged private, but only a whole field of the state can be", inner)
	}
	return f, nil
}

func (f *Field) readTag() error {
	for _, word := range tagWords(f.tag) {
		former, isFormer := strings.CutPrefix(word, "was=")
		switch {
		case isFormer && former != "":
			f.Former = append(f.Former, former)
		case word == "private":
			f.Private = true
		default:
			if err := f.useBuiltIn(word); err != nil {
				return err
			}
		}
	}
	return nil
}

// tagWords returns the options in a field's gyre tag.
func tagWords(tag reflect.StructTag) []string {
	var words []string
	for word := range strings.SplitSeq(tag.Get("gyre"), ",") {
		if word := strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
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
			if isPrivate(field) {
				return t.String() + "." + field.Name
			}
			if inner := privateWithin(field.Type, visited); inner != "" {
				return inner
			}
		}
	}
	return ""
}

// In returns the field's address in a state.
func (f *Field) In(state Ptr) Ptr { return state.add(f.offset) }

// Hidden reports whether the field stays out of streams and of JSON for callers.
func (f *Field) Hidden() bool { return f.Private || f.Unsaved }

// IsList reports whether the field is a slice.
func (f *Field) IsList() bool { return f.isList }

// item returns the layout of a list's items, or of a map's values.
func (f *Field) item() *layout { return f.layout.refs[0].elem }

// IsZero reports whether value is the zero value.
func (f *Field) IsZero(value Ptr) bool { return value.value(f.Type).IsZero() }

// Set copies a value, shallowly and without spare capacity.
func (f *Field) Set(dst, src Ptr) {
	if !f.layout.hasPointers {
		copy(dst.bytes(f.layout.size), src.bytes(f.layout.size))
		return
	}
	dst.value(f.Type).Set(src.value(f.Type))
	f.layout.clip(dst)
}

// copyItems copies the items of one list over those of another, shallowly.
func (f *Field) copyItems(dst, src *slice) {
	switch item := f.item(); {
	case !item.hasPointers:
		copy(dst.bytes(item), src.bytes(item))
	case f.keyed != nil:
		f.keyed.copy(Of(dst), Of(src))
	default:
		reflect.Copy(Of(dst).value(f.Type), Of(src).value(f.Type))
	}
}

// Truncate shortens the list at value to n items, if it has that many.
func (f *Field) Truncate(value Ptr, n int) bool {
	if !f.IsList() || !f.codec.Container {
		return false
	}
	list := As[slice](value)
	if n > list.len {
		return false
	}
	*list = slice{list.data, n, n}
	return true
}

// Copy returns a deep copy of a value.
func (f *Field) Copy(value Ptr) Ptr {
	clone := box(value.value(f.Type))
	f.layout.detach(clone)
	return clone
}

// Interface returns a deep copy of a value.
func (f *Field) Interface(value Ptr) any { return f.Copy(value).value(f.Type).Interface() }

// Equal reports whether a value is an unchanged copy of another.
func (f *Field) Equal(clone, original Ptr) bool { return f.layout.isCopy(clone, original) }

// IsKeyed reports whether the field is a list whose items have keys, as messages do.
func (f *Field) IsKeyed() bool { return f.keyed != nil }
