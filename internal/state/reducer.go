package state

import (
	"errors"
	"fmt"
	"reflect"
)

// A Reducer says how writes to a field combine.
type Reducer uint8

// The reducers.
const (
	Last   Reducer = iota // a write replaces the value, and a step may have only one
	Append                // a write's items are appended
	Add                   // a write is added to the number
	Merge                 // a write's entries are put into the map
	ByKey                 // see [Keyed]
	Custom                // a function or method of the user's
)

// A reduceFunc folds delta into value.
type reduceFunc func(value, delta Ptr) error

var builtIns = map[string]Reducer{"append": Append, "add": Add, "merge": Merge}

// useBuiltIn gives the field the reducer that its tag names.
func (f *Field) useBuiltIn(name string) error {
	reducer, known := builtIns[name]
	kind := f.Type.Kind()
	switch {
	case !known:
		return fmt.Errorf("the gyre tag %q is none of append, add, merge, private and was=NAME", name)
	case f.Reducer != Last:
		return fmt.Errorf("it already has a reducer, so it cannot be tagged %q", name)
	case reducer == Append && kind != reflect.Slice:
		return fmt.Errorf("append needs a slice, not %v", f.Type)
	case reducer == Add && adders[kind] == nil:
		return fmt.Errorf("add needs a number, not %v", f.Type)
	case reducer == Merge && kind != reflect.Map:
		return fmt.Errorf("merge needs a map, not %v", f.Type)
	}
	f.Reducer = reducer
	if reducer == Add {
		f.add = adders[kind]
	}
	return nil
}

// useMethod gives the field the reducer that comes with its type, if any.
func (f *Field) useMethod() error {
	list, isKeyed := reflect.New(f.Type).Interface().(interface{ KeyedList() Keyed })
	if isKeyed && f.IsList() {
		f.Reducer = ByKey
		f.keyed = list.KeyedList()
		return nil
	}
	for _, receiver := range []reflect.Type{f.Type, reflect.PointerTo(f.Type)} {
		method, ok := receiver.MethodByName("Reduce")
		if !ok || method.Type.NumIn() != 2 || method.Type.In(1) != f.Type {
			continue
		}
		results := []reflect.Type{f.Type, reflect.TypeFor[error]()}
		if method.Type != reflect.FuncOf([]reflect.Type{receiver, f.Type}, results, false) {
			return fmt.Errorf("the Reduce method of %v must return (%[1]v, error)", f.Type)
		}
		f.Reducer = Custom
		f.custom = reduceByMethod(f.Type, method)
		return nil
	}
	return nil
}

func reduceByMethod(t reflect.Type, method reflect.Method) reduceFunc {
	return func(value, delta Ptr) error {
		receiver := value.value(t)
		if method.Type.In(0) != t {
			receiver = receiver.Addr()
		}
		results := method.Func.Call([]reflect.Value{receiver, delta.value(t)})
		value.value(t).Set(results[0])
		err, _ := results[1].Interface().(error)
		return err
	}
}

var adders = map[reflect.Kind]reduceFunc{
	reflect.Int:     add[int],
	reflect.Int8:    add[int8],
	reflect.Int16:   add[int16],
	reflect.Int32:   add[int32],
	reflect.Int64:   add[int64],
	reflect.Uint:    add[uint],
	reflect.Uint8:   add[uint8],
	reflect.Uint16:  add[uint16],
	reflect.Uint32:  add[uint32],
	reflect.Uint64:  add[uint64],
	reflect.Float32: add[float32],
	reflect.Float64: add[float64],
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
