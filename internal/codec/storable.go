package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"
)

var timeType = reflect.TypeFor[time.Time]()

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func encodesItself(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.MarshalerTo](t) || implements[encoding.TextMarshaler](t)
}

func decodesItself(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[json.UnmarshalerFrom](t) || implements[encoding.TextUnmarshaler](t)
}

// Storable says why values of type t would not come back from JSON as they
// were, or returns nil if they would.
func Storable(t reflect.Type) error {
	return (&inspection{visited: map[reflect.Type]bool{}}).check(t)
}

// An inspection walks the types that a value's JSON is made from.
type inspection struct {
	visited map[reflect.Type]bool
	dynamic bool // an interface was found
}

func (in *inspection) check(t reflect.Type) error {
	if in.visited[t] {
		return nil
	}
	in.visited[t] = true

	switch encodes := encodesItself(t); {
	case encodes && onlyEmbedsEncoder(t):
		return fmt.Errorf("%v encodes as the type that it embeds, so JSON would drop its other fields", t)
	case encodes && decodesItself(t):
		return nil
	case encodes:
		return fmt.Errorf("%v has a method to encode it but none to decode it", t)
	}

	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%v has no JSON form", t)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("%v is an interface, and JSON does not say which type was in it", t)
		}
		in.dynamic = true
	case reflect.Map:
		key := reflect.Zero(t.Key())
		if key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !implements[encoding.TextUnmarshaler](t.Key()) {
			return fmt.Errorf("the keys of %v have no JSON form", t)
		}
		return in.check(t.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return in.check(t.Elem())
	case reflect.Struct:
		names := map[string]bool{}
		for _, field := range members(t) {
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
				return fmt.Errorf("%v has the unexported field %s, which JSON would drop", t, field.Name)
			}
			if names[field.name] {
				return fmt.Errorf("%v has two fields with the JSON name %q, so JSON would drop some", t, field.name)
			}
			names[field.name] = true
			if err := in.check(field.Type); err != nil {
				return err
			}
		}
	}
	return nil
}
