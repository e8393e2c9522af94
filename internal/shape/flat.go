package shape

import (
	"reflect"
	"strings"
)

// isFlat reports whether t is a struct of scalars and lists of scalars, with no
// method or tag that could change its JSON or its schema.
func isFlat(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || hasMethods(t) {
		return false
	}
	for field := range t.Fields() {
		_, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if options != "" && options != "omitempty" && options != "omitzero" {
			return false
		}
		t := field.Type
		if kind := t.Kind(); (kind == reflect.Slice || kind == reflect.Pointer) && !hasMethods(t) {
			t = t.Elem()
		}
		if !isScalar(t) {
			return false
		}
	}
	return true
}

func isScalar(t reflect.Type) bool {
	v := reflect.Zero(t)
	return !hasMethods(t) && (v.CanInt() || v.CanFloat() || t.Kind() == reflect.String || t.Kind() == reflect.Bool)
}

func hasMethods(t reflect.Type) bool { return reflect.PointerTo(t).NumMethod() > 0 }

// isComplete reports whether data plainly has every required member and no
// null. It takes valid JSON for a flat struct, without duplicate names.
func isComplete(data []byte, required []string) bool {
	missing := len(required)
	var text []byte // the latest string
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			start := i + 1
			for i++; data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
			text = data[start:i]
		case ':':
			for _, name := range required {
				if name == string(text) {
					missing--
					break
				}
			}
		case 'n':
			return false
		}
	}
	return missing == 0
}
