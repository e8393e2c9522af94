// Package embedded finds the part of a user's state that a tool or a middleware
// was written for.
package embedded

import (
	"fmt"
	"reflect"
	"sync"
)

var paths sync.Map // from an outer and an inner type to a field index

// Find returns state itself if it is a *T, or else the T embedded at any depth
// in the struct that it points to.
func Find[T any](state any) (*T, error) {
	if part, ok := state.(*T); ok {
		return part, nil
	}
	outer, inner := reflect.Indirect(reflect.ValueOf(state)), reflect.TypeFor[T]()
	if outer.Kind() == reflect.Struct && outer.CanAddr() {
		key := [2]reflect.Type{outer.Type(), inner}
		path, known := paths.Load(key)
		if !known {
			path = search(outer.Type(), inner)
			paths.Store(key, path)
		}
		if index := path.([]int); index != nil {
			// Interface would refuse an embedded type whose name is unexported.
			return (*T)(outer.FieldByIndex(index).Addr().UnsafePointer()), nil
		}
	}
	return nil, fmt.Errorf("the state, a %T, must embed %v", state, inner)
}

func search(outer, inner reflect.Type) []int {
	for field := range outer.Fields() {
		if !field.Anonymous || field.Type.Kind() != reflect.Struct {
			continue
		}
		if field.Type == inner {
			return field.Index
		}
		if rest := search(field.Type, inner); rest != nil {
			return append([]int{field.Index[0]}, rest...)
		}
	}
	return nil
}
