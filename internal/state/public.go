package state

import (
	"reflect"
	"slices"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// MarshalPublic encodes a value that user code made for callers to see. Wherever
// it holds a state, the private fields are zero.
func MarshalPublic(value any) ([]byte, error) {
	data, err := codec.Marshal(value) // this also refuses a value that contains itself
	if err != nil || value == nil || !mayHoldPrivate(reflect.TypeOf(value)) {
		return data, err
	}
	var e eraser
	e.erase(reflect.ValueOf(&value).Elem())
	if !e.erased {
		return data, nil
	}
	return codec.Marshal(value)
}

// HasPrivate reports whether a field within a type is tagged private.
func HasPrivate(t reflect.Type) bool { return privateWithin(t, map[reflect.Type]bool{}) != "" }

// An eraser zeroes private fields. It copies whatever leads to them, since that is shared with the run.
type eraser struct {
	erased bool
	copies map[any]reflect.Value // of pointers
}

// erase changes an addressable value.
func (e *eraser) erase(v reflect.Value) {
	if v.IsZero() || !mayHoldPrivate(v.Type()) {
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		v.Set(e.copyOf(v.Elem()))
	case reflect.Pointer:
		e.erasePointer(v)
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			e.erase(v.Index(i))
		}
	case reflect.Map:
		entries := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			entries.SetMapIndex(key, e.copyOf(value))
		}
		v.Set(entries)
	case reflect.Struct:
		e.eraseFields(v)
	}
}

func (e *eraser) copyOf(v reflect.Value) reflect.Value {
	copied := box(v).value(v.Type())
	e.erase(copied)
	return copied
}

func (e *eraser) erasePointer(v reflect.Value) {
	if copied, seen := e.copies[v.Interface()]; seen {
		v.Set(copied)
		return
	}
	if e.copies == nil {
		e.copies = map[any]reflect.Value{}
	}
	copied := box(v.Elem()).value(v.Type().Elem())
	e.copies[v.Interface()] = copied.Addr()
	v.Set(copied.Addr())
	e.erase(copied)
}

func (e *eraser) eraseFields(v reflect.Value) {
	for field := range v.Type().Fields() {
		value := addressOf(v).add(field.Offset).value(field.Type) // settable even if it is embedded and unexported
		switch {
		case !isEncoded(field):
		case isPrivate(field):
			value.SetZero()
			e.erased = true
		default:
			e.erase(value)
		}
	}
}

func isPrivate(field reflect.StructField) bool {
	return slices.Contains(tagWords(field.Tag), "private")
}

func isEncoded(field reflect.StructField) bool {
	return (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-"
}

// privateHolders has the result of [mayHoldPrivate] for each type.
var privateHolders sync.Map

// mayHoldPrivate reports whether a type has a private field or an interface within it.
func mayHoldPrivate(t reflect.Type) bool {
	known, ok := privateHolders.Load(t)
	if !ok {
		known = reachesPrivate(t, map[reflect.Type]bool{})
		privateHolders.Store(t, known)
	}
	return known.(bool)
}

func reachesPrivate(t reflect.Type, visited map[reflect.Type]bool) bool {
	if visited[t] {
		return false
	}
	visited[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return reachesPrivate(t.Elem(), visited)
	case reflect.Struct:
		for field := range t.Fields() {
			if isEncoded(field) && (isPrivate(field) || reachesPrivate(field.Type, visited)) {
				return true
			}
		}
	}
	return false
}
