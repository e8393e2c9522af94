package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
)

// A generator makes random types that JSON can hold, and random values of them.
type generator struct{ *rand.Rand }

// forSeeds runs a property once for each of many seeds, and names the one that fails.
func forSeeds(t *testing.T, property func(g generator)) {
	for seed := range uint64(1000) {
		property(generator{rand.New(rand.NewPCG(seed, 0))})
		if t.Failed() {
			t.Fatal("with seed", seed)
		}
	}
}

// The scalars have many sizes, so that structs get padding.
var scalars = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](),
	reflect.TypeFor[int](), reflect.TypeFor[float64](), reflect.TypeFor[string](),
}

func (g generator) typ(depth int) reflect.Type {
	if depth == 0 {
		return scalars[g.IntN(len(scalars))]
	}
	switch g.IntN(8) {
	case 0:
		return g.typ(0)
	case 1:
		return reflect.TypeFor[any]()
	case 2:
		return reflect.ArrayOf(1+g.IntN(3), g.typ(depth-1))
	case 3:
		return reflect.PointerTo(g.structure(depth))
	case 4, 5:
		return g.container(depth)
	default:
		return g.structure(depth)
	}
}

func (g generator) container(depth int) reflect.Type {
	switch g.IntN(4) {
	case 0:
		return reflect.MapOf(reflect.TypeFor[string](), g.typ(depth-1))
	case 1:
		return reflect.MapOf(reflect.TypeFor[int](), g.typ(depth-1))
	default:
		return reflect.SliceOf(g.typ(depth - 1))
	}
}

func (g generator) structure(depth int) reflect.Type {
	fields := make([]reflect.StructField, 1+g.IntN(4))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: g.typ(depth - 1)}
	}
	return reflect.StructOf(fields)
}

// The types that an interface has after decoding.
var dynamicTypes = []reflect.Type{
	reflect.TypeFor[bool](), reflect.TypeFor[float64](), reflect.TypeFor[string](),
	reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any](),
}

// value returns an addressable value. Its lists have spare capacity.
func (g generator) value(t reflect.Type) reflect.Value {
	v := newValue(t)
	g.fill(v, 6)
	return v
}

func (g generator) fill(v reflect.Value, depth int) {
	t := v.Type()
	switch t.Kind() {
	case reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case reflect.Float64:
		v.SetFloat(float64(g.IntN(9)) / 2)
	case reflect.String:
		v.SetString("s" + strconv.Itoa(g.IntN(9)))
	case reflect.Array:
		for i := range v.Len() {
			g.fill(v.Index(i), depth-1)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			g.fill(field, depth-1)
		}
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if depth > 0 && g.IntN(6) > 0 {
			g.fillRef(v, depth-1)
		}
	default:
		v.SetInt(int64(g.IntN(9)))
	}
}

func (g generator) fillRef(v reflect.Value, depth int) {
	t := v.Type()
	filled := func(t reflect.Type) reflect.Value {
		part := newValue(t)
		g.fill(part, depth)
		return part
	}
	switch t.Kind() {
	case reflect.Pointer:
		v.Set(filled(t.Elem()).Addr())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 0, 6))
		for range g.IntN(5) {
			v.Set(reflect.Append(v, filled(t.Elem())))
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range g.IntN(5) {
			v.SetMapIndex(filled(t.Key()), filled(t.Elem()))
		}
	default:
		held := filled(dynamicTypes[g.IntN(len(dynamicTypes))])
		if !held.IsZero() { // a nil map or list would come back as a nil interface
			v.Set(held)
		}
	}
}

// change alters one random part of an addressable value, in place wherever it can.
func (g generator) change(v reflect.Value) {
	t := v.Type()
	switch kind := t.Kind(); {
	case kind == reflect.Struct:
		g.change(v.Field(g.IntN(v.NumField())))
	case (kind == reflect.Array || kind == reflect.Slice) && v.Len() > 0:
		g.change(v.Index(g.IntN(v.Len())))
	case kind == reflect.Pointer && !v.IsNil():
		g.change(v.Elem())
	case kind == reflect.Interface && !v.IsNil():
		v.Set(g.changed(v.Elem()))
	case kind == reflect.Map && !v.IsNil():
		key := g.value(t.Key())
		old := v.MapIndex(key)
		switch {
		case !old.IsValid():
			v.SetMapIndex(key, g.value(t.Elem()))
		case g.IntN(3) == 0:
			v.SetMapIndex(key, reflect.Value{})
		default:
			v.SetMapIndex(key, g.changed(old))
		}
	default:
		other := g.value(t)
		for reflect.DeepEqual(other.Interface(), v.Interface()) {
			other = g.value(t)
		}
		v.Set(other)
	}
}

// changed changes a shallow copy.
func (g generator) changed(v reflect.Value) reflect.Value {
	shallow := box(v).value(v.Type())
	g.change(shallow)
	return shallow
}

// plainCopy is a deep copy by reflection alone.
func plainCopy(v reflect.Value) reflect.Value {
	t := v.Type()
	out := newValue(t)
	switch kind := t.Kind(); {
	case v.IsZero():
	case kind == reflect.Pointer:
		out.Set(plainCopy(v.Elem()).Addr())
	case kind == reflect.Interface:
		out.Set(plainCopy(v.Elem()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			out.Field(i).Set(plainCopy(v.Field(i)))
		}
	case kind == reflect.Map:
		out.Set(reflect.MakeMap(t))
		for key, value := range v.Seq2() {
			out.SetMapIndex(key, plainCopy(value))
		}
	case kind == reflect.Slice || kind == reflect.Array:
		if kind == reflect.Slice {
			out.Set(reflect.MakeSlice(t, v.Len(), v.Len()))
		}
		for i := range v.Len() {
			out.Index(i).Set(plainCopy(v.Index(i)))
		}
	default:
		out.Set(v)
	}
	return out
}

// hasRoom reports whether any list within v has spare capacity.
func hasRoom(v reflect.Value) bool {
	found := false
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		found = !v.IsNil() && hasRoom(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			found = found || hasRoom(field)
		}
	case reflect.Slice, reflect.Array, reflect.Map:
		found = v.Kind() == reflect.Slice && v.Cap() > v.Len()
		for _, item := range v.Seq2() {
			found = found || hasRoom(item)
		}
	}
	return found
}

func equal(a, b reflect.Value) bool { return reflect.DeepEqual(a.Interface(), b.Interface()) }

// generatedType is the Type of a struct that was made at run time.
type generatedType struct{ reflect.Type }

func (t generatedType) reflected() reflect.Type { return t.Type }
func (t generatedType) assign(dst, src Ptr)     { dst.value(t.Type).Set(src.value(t.Type)) }

func (t generatedType) alloc(n int) Ptr {
	return Ptr{reflect.MakeSlice(reflect.SliceOf(t.Type), n, n).UnsafePointer()}
}

// storeOf returns a store whose state has one field.
func storeOf(t *testing.T, typ reflect.Type, tag reflect.StructTag) (*Store, *Field) {
	state := reflect.StructOf([]reflect.StructField{{Name: "F", Type: typ, Tag: tag}})
	schema, faults := NewSchema(generatedType{state})
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	store := new(Store)
	store.Init(schema)
	return store, schema.Fields[0]
}
