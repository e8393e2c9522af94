package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Type stores values of one Go type.
type Type struct {
	// Container is set for a slice or map whose JSON has one element per item.
	Container bool
	// Exact is set if decoding would give the same value, and that shares nothing.
	Exact bool

	dynamic bool // it holds an interface
}

var types sync.Map // of *Type by reflect.Type

// TypeOf returns the Type for t.
func TypeOf(t reflect.Type) *Type {
	if c, ok := types.Load(t); ok {
		return c.(*Type)
	}
	in := inspection{visited: map[reflect.Type]bool{}}
	_ = in.check(t) // a type that is not storable fails when it is encoded
	c := &Type{dynamic: in.dynamic}
	if !encodesItself(t) {
		kind := t.Kind()
		zero := reflect.Zero(t)
		isList := kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8 // bytes are one string
		isScalar := zero.CanInt() || zero.CanUint() || zero.CanFloat() || kind == reflect.Bool || kind == reflect.String
		c.Container = isList || kind == reflect.Map
		c.Exact = isScalar && !decodesItself(t)
	}
	types.Store(t, c)
	return c
}

// Marshal encodes v, which must be addressable.
func (c *Type) Marshal(v reflect.Value) ([]byte, error) {
	if c.Exact && v.CanInt() {
		return MarshalInt(v.Int()), nil
	}
	data, err := Marshal(v.Addr().Interface())
	if err != nil {
		return nil, err
	}
	return data, checkDepth(data)
}

// MarshalInt is only for speed. Counters change at every step, and the library's
// set-up would make a step that saves one over a tenth slower.
func MarshalInt(n int64) []byte { return strconv.AppendInt(make([]byte, 0, 8), n, 10) }

// MaxDepth is the deepest nesting of a stored value. It leaves room for the
// record around the value within the decoder's own limit.
const MaxDepth = 1000

func checkDepth(data []byte) error {
	if len(data) <= 2*MaxDepth || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxDepth {
		return nil
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(data), Options)
	for {
		if _, err := in.ReadToken(); err != nil {
			return nil // the end, as Marshal wrote valid JSON
		}
		if in.StackDepth() > MaxDepth {
			return fmt.Errorf("it is nested more than %d deep", MaxDepth)
		}
	}
}

// RoundTrip encodes v, which must be addressable, and returns the value that
// the JSON decodes to as well.
func (c *Type) RoundTrip(v reflect.Value) ([]byte, reflect.Value, error) {
	data, err := c.Marshal(v)
	if err != nil || c.Exact {
		return data, v, err
	}
	stored := reflect.New(v.Type())
	if err := Unmarshal(data, stored.Interface()); err != nil {
		return nil, v, err
	}
	if c.dynamic {
		err = checkIntegers(data, stored.Interface())
	}
	return data, stored.Elem(), err
}

// RoundTrip encodes v, and returns the value that the JSON decodes to as well.
func RoundTrip[T any](v T) ([]byte, T, error) {
	data, stored, err := TypeOf(reflect.TypeFor[T]()).RoundTrip(reflect.ValueOf(&v).Elem())
	return data, *stored.Addr().Interface().(*T), err
}

var longInteger = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9]{16,}`) })

// checkIntegers finds an integer that an interface, which decodes numbers as
// float64, has rounded.
func checkIntegers(data []byte, stored any) error {
	if !hasLongInteger(data) {
		return nil
	}
	again, err := Marshal(stored)
	if err != nil {
		return err
	}
	kept := map[string]int{}
	for _, digits := range longInteger().FindAll(again, -1) {
		kept[string(digits)]++
	}
	for _, digits := range longInteger().FindAll(data, -1) {
		kept[string(digits)]--
		if kept[string(digits)] < 0 {
			return fmt.Errorf("an interface would round the integer %s to a float64: use a typed field", digits)
		}
	}
	return nil
}

// hasLongInteger spares most values the far slower regular expression.
func hasLongInteger(data []byte) bool {
	run := 0
	for _, b := range data {
		if b < '0' || b > '9' {
			run = 0
			continue
		}
		run++
		if run == 16 {
			return true
		}
	}
	return false
}
