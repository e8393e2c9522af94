package state

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gyregraph/gyre/internal/codec"
)

// A publicField is one that callers who speak JSON may see.
type publicField struct {
	*Field
	// holder is a struct of the field alone, with its tag. Encoding a value as
	// that applies options such as omitempty.
	holder reflect.Type
}

func (s *Schema) publicFields() []publicField {
	var fields []publicField
	for _, f := range s.Fields {
		if f.Hidden() {
			continue
		}
		tag := strings.Join(append([]string{f.Name}, f.jsonOptions()...), ",")
		only := reflect.StructField{Name: "F", Type: f.Type, Tag: reflect.StructTag("json:" + strconv.Quote(tag))}
		fields = append(fields, publicField{f, reflect.StructOf([]reflect.StructField{only})})
	}
	return fields
}

// jsonOptions returns what follows the name in the field's json tag.
func (f *Field) jsonOptions() []string {
	_, options, _ := strings.Cut(f.tag.Get("json"), ",")
	return strings.FieldsFunc(options, func(r rune) bool { return r == ',' })
}

// An Encoder encodes the successive states of one run or thread for callers.
// It remembers the JSON of long lists, which mostly just grow. It is safe for
// concurrent use.
type Encoder struct {
	mu    sync.Mutex
	lists map[*Field]*encodedList
}

// An encodedList is the JSON of the items of an array, which never change.
type encodedList struct {
	array Ptr
	json  []byte // the member's name, a bracket, and each item with a comma
	ends  []int  // of each item in json
}

// Marshal encodes a state as encoding/json would, less its hidden fields.
func (e *Encoder) Marshal(s *Schema, state Ptr) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	out := []byte{'{'}
	for _, f := range s.public() {
		member, closing, err := e.member(f, f.In(state))
		if err != nil {
			return nil, err
		}
		if len(member) == 0 { // it is omitted
			continue
		}
		// The extra room is for the small members that follow a long one.
		out = slices.Grow(out, len(member)+len(member)/64)
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(out, member...)
		out = append(out, closing...)
	}
	return append(out, '}'), nil
}

// member returns a field's name and value. The closing bracket of a remembered
// list comes apart, so that the list need not be copied for it.
func (e *Encoder) member(f publicField, value Ptr) (member []byte, closing string, err error) {
	if f.IsList() && f.codec.Container && As[slice](value).len > shortList {
		member, err = e.list(f.Field, As[slice](value))
		return member, "]", err
	}
	object, err := codec.Marshal(value.value(f.holder).Addr().Interface())
	if err != nil {
		return nil, "", err
	}
	return object[1 : len(object)-1], "", nil
}

func (e *Encoder) list(f *Field, list *slice) ([]byte, error) {
	known := e.lists[f]
	if known == nil || known.array != list.data {
		name, err := codec.Marshal(f.Name)
		if err != nil {
			return nil, err
		}
		known = &encodedList{array: list.data, json: append(name, ":["...)}
		if e.lists == nil {
			e.lists = map[*Field]*encodedList{}
		}
		e.lists[f] = known
	}
	item := f.item()
	for i := len(known.ends); i < list.len; i++ {
		data, err := codec.Marshal(list.at(i, item).value(item.typ).Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.GoName, err)
		}
		known.json = append(known.json, data...)
		known.ends = append(known.ends, len(known.json))
		known.json = append(known.json, ',')
	}
	return known.json[:known.ends[list.len-1]], nil
}

// Size returns how many bytes the encoder holds.
func (e *Encoder) Size() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	size := 0
	for _, list := range e.lists {
		size += len(list.json)
	}
	return size
}
