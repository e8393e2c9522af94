package state

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
)

func (f *Field) useBuiltIn(name string) error {
	if f.Reducer != Last && (name == "append" || name == "add" || name == "merge") {
		return fmt.Errorf("it already has a reducer, so it cannot be tagged %q", name)
	}
	kind := f.Type.Kind()
	switch name {
	case "append":
		if f.Reducer = Append; kind != reflect.Slice {
			return fmt.Errorf("append needs a slice, not %v", f.Type)
		}
	case "add":
		if f.Reducer, f.add = Add, adders[kind]; f.add == nil {
			return fmt.Errorf("add needs a number, not %v", f.Type)
		}
	case "merge":
		if f.Reducer = Merge; kind != reflect.Map {
			return fmt.Errorf("merge needs a map, not %v", f.Type)
		}
	default:
		return fmt.Errorf("the gyre tag %q is none of append, add, merge, private and was=NAME", name)
	}
	return nil
}

// findReducerMethod looks for a reducer that comes with the field's type.
func (f *Field) findReducerMethod() error {
	if list, ok := reflect.New(f.Type).Interface().(interface{ KeyedList() Keyed }); ok && f.Type.Kind() == reflect.Slice {
		f.Reducer, f.keyed = ByKey, list.KeyedList()
		return nil
	}
	for _, receiver := range []reflect.Type{f.Type, reflect.PointerTo(f.Type)} {
		method, ok := receiver.MethodByName("Reduce")
		want := reflect.FuncOf([]reflect.Type{receiver, f.Type}, []reflect.Type{f.Type, reflect.TypeFor[error]()}, false)
		if !ok || method.Type.NumIn() != 2 || method.Type.In(1) != f.Type {
			continue
		}
		if method.Type != want {
			return fmt.Errorf("the Reduce method of %v must return (%[1]v, error)", f.Type)
		}
		f.Reducer, f.custom = Custom, func(value, delta Ptr) error {
			self := value.value(f.Type)
			if receiver != f.Type {
				self = self.Addr()
			}
			out := method.Func.Call([]reflect.Value{self, delta.value(f.Type)})
			value.value(f.Type).Set(out[0])
			err, _ := out[1].Interface().(error)
			return err
		}
		break
	}
	return nil
}

var adders = map[reflect.Kind]func(sum, delta Ptr) error{
	reflect.Int: add[int], reflect.Int8: add[int8], reflect.Int16: add[int16], reflect.Int32: add[int32], reflect.Int64: add[int64],
	reflect.Uint: add[uint], reflect.Uint8: add[uint8], reflect.Uint16: add[uint16], reflect.Uint32: add[uint32], reflect.Uint64: add[uint64],
	reflect.Float32: add[float32], reflect.Float64: add[float64],
}

type number interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

var errOverflow = errors.New("the sum overflows the field's type")

func add[N number](sum, delta Ptr) error {
	a, b := *As[N](sum), *As[N](delta)
	if b > 0 && a+b < a || b < 0 && a+b > a {
		return errOverflow
	}
	*As[N](sum) = a + b
	return nil
}

// merge puts delta's entries into the map at dst, copying it first unless owned.
func merge(f *Field, dst, delta Ptr, owned bool) {
	if !owned {
		cloneMap(f.Type, dst)
	}
	putAll(dst.value(f.Type), delta.value(f.Type))
}

// cloneMap replaces the map at p with a shallow copy, which is never nil.
func cloneMap(t reflect.Type, p Ptr) {
	// The runtime copies a map ten times as fast as reflection does, but only
	// one whose type the compiler knows.
	if cloneAs[string](t, p) || cloneAs[int](t, p) || cloneAs[float64](t, p) || cloneAs[bool](t, p) || cloneAs[any](t, p) {
		return
	}
	fresh := reflect.MakeMapWithSize(t, p.value(t).Len())
	putAll(fresh, p.value(t))
	p.value(t).Set(fresh)
}

func cloneAs[V any](t reflect.Type, p Ptr) bool {
	if t.Key() != reflect.TypeFor[string]() || t.Elem() != reflect.TypeFor[V]() || As[Ptr](p).IsNil() {
		return false
	}
	*As[map[string]V](p) = maps.Clone(*As[map[string]V](p))
	return true
}

func putAll(dst, src reflect.Value) {
	key, value := reflect.New(src.Type().Key()).Elem(), reflect.New(src.Type().Elem()).Elem()
	for it := src.MapRange(); it.Next(); {
		key.SetIterKey(it)
		value.SetIterValue(it)
		dst.SetMapIndex(key, value)
	}
}
