package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/suggest"
)

// A publicField is one that callers who speak JSON may see.
type publicField struct {
	*Field
	holder reflect.Type // a struct of the field alone, with its tag
}

func (s *Schema) publicFields() (fields []publicField) {
	for _, f := range s.Fields {
		if !f.Hidden() {
			_, options, _ := strings.Cut(f.tag.Get("json"), ",")
			tag := reflect.StructTag("json:" + strconv.Quote(strings.TrimSuffix(f.Name+","+options, ",")))
			fields = append(fields, publicField{f, reflect.StructOf([]reflect.StructField{{Name: "F", Type: f.Type, Tag: tag}})})
		}
	}
	return fields
}

// An Encoder encodes the successive states of one run or thread for callers.
// It remembers the JSON of long lists, which mostly just grow. It is safe for
// concurrent use.
type Encoder struct {
	mu    sync.Mutex
	lists map[*Field]*encodedList
}

type encodedList struct {
	array Ptr
	json  []byte // the member's name, a bracket and the items
	ends  []int  // of each item in json
}

// Marshal encodes a state as encoding/json would, less its hidden fields.
func (e *Encoder) Marshal(s *Schema, state Ptr) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	out := []byte{'{'}
	for _, f := range s.public() {
		value := f.In(state)
		if f.IsList() && f.codec.Container && As[slice](value).len > shortList {
			items, err := e.list(f, As[slice](value))
			if err != nil {
				return nil, err
			}
			out = append(append(slices.Grow(out, len(items)+len(items)/64), items...), "],"...)
			continue
		}
		object, err := codec.Marshal(value.value(f.holder).Addr().Interface())
		if err != nil {
			return nil, err
		}
		if member := object[1 : len(object)-1]; len(member) > 0 {
			out = append(append(out, member...), ',')
		}
	}
	return append(out[:max(1, len(out)-1)], '}'), nil
}

// list returns a list's member without its closing bracket.
func (e *Encoder) list(f publicField, list *slice) ([]byte, error) {
	known := e.lists[f.Field]
	if known == nil || known.array != list.data {
		name, err := codec.Marshal(f.Name)
		if err != nil {
			return nil, err
		}
		if known = (&encodedList{array: list.data, json: append(name, ":["...)}); e.lists == nil {
			e.lists = map[*Field]*encodedList{}
		}
		e.lists[f.Field] = known
	}
	item := f.shape.refs[0].elem()
	for i := len(known.ends); i < list.len; i++ {
		data, err := codec.Marshal(list.data.add(uintptr(i) * item.size).value(item.typ).Addr().Interface())
		if err != nil {
			return nil, fmt.Errorf("field %s: %w", f.GoName, err)
		}
		known.json = append(append(known.json, data...), ',')
		known.ends = append(known.ends, len(known.json)-1)
	}
	return known.json[:known.ends[list.len-1]], nil
}

// Size returns how many bytes the encoder holds.
func (e *Encoder) Size() (size int) {
	for _, list := range e.lists {
		size += len(list.json)
	}
	return size
}

// ParseWrites reads a caller's JSON object as one write per member. The value
// {"__overwrite__": v} bypasses the reducer.
func (s *Schema) ParseWrites(data []byte) ([]Write, error) {
	var members map[string]json.RawMessage
	if err := codec.Unmarshal(data, &members); err != nil {
		return nil, fmt.Errorf("it must be a JSON object of state fields: %w", err)
	}
	var writes []Write
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f := s.byName[name]
		if f == nil || f.Hidden() {
			var names []string
			for _, f := range s.public() {
				names = append(names, f.Name)
			}
			return nil, fmt.Errorf("the state has no field %q%s", name, suggest.Hint(name, names))
		}
		w, err := f.parseWrite(members[name])
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

// parseWrite reads a caller's JSON as a write to the field.
func (f *Field) parseWrite(data []byte) (Write, error) {
	var wrapper struct {
		Value json.RawMessage `json:"__overwrite__"`
	}
	overwrite := codec.UnmarshalStrict(data, &wrapper) == nil && wrapper.Value != nil
	if overwrite {
		data = wrapper.Value
	}
	var text string
	if f.quoted() && codec.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	value := reflect.New(f.Type)
	if err := codec.UnmarshalStrict(data, value.Interface()); err != nil {
		return Write{}, err
	}
	w := Write{Field: f, Value: Ptr{value.UnsafePointer()}, Overwrite: overwrite && f.Reducer != Last}
	_, err := f.Prepare(w.Value, w.Overwrite) // only to check it: each use gets its own ids
	return w, err
}

// quoted reports whether the field's tag puts its JSON inside a string.
func (f *Field) quoted() bool {
	return slices.Contains(strings.Split(f.tag.Get("json"), ",")[1:], "string")
}

// JSONSchema describes the field's values. For a recursive type it accepts anything.
func (f *Field) JSONSchema() *jsonschema.Schema {
	schema, err := codec.Schema(f.Type)
	if err != nil || f.quoted() {
		schema = &jsonschema.Schema{}
	}
	if description := f.tag.Get("jsonschema"); description != "" {
		schema.Description = description
	}
	return schema
}

// JSONSchema describes what an Encoder writes and ParseWrites reads.
func (s *Schema) JSONSchema() *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Title: s.Type.Name(), Properties: map[string]*jsonschema.Schema{}}
	for _, f := range s.public() {
		schema.Properties[f.Name] = f.JSONSchema()
		schema.PropertyOrder = append(schema.PropertyOrder, f.Name)
	}
	return schema
}
