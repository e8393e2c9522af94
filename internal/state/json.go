package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/suggest"
)

// Encode fills in the write's JSON, and replaces its value with what that
// decodes to, which is what a later process would read.
func (w *Write) Encode() error {
	f := w.Field
	if f.Unsaved || w.JSON != nil {
		return nil
	}
	data, stored, err := f.codec.RoundTrip(w.Value.value(f.Type))
	if err != nil {
		return fmt.Errorf("field %s cannot be saved: %w", f.GoName, err)
	}
	w.JSON, w.Value = data, Ptr{stored.Addr().UnsafePointer()}
	return nil
}

// Decode reads a stored value of the field's type.
func (f *Field) Decode(data []byte) (Ptr, error) {
	value := reflect.New(f.Type)
	if err := codec.Unmarshal(data, value.Interface()); err != nil {
		return Ptr{}, fmt.Errorf("field %q: %w", f.Name, err)
	}
	return Ptr{value.UnsafePointer()}, nil
}

// Encode returns the JSON of each saved field of a state, but for those named.
func (s *Schema) Encode(state Ptr, except ...string) (map[string]json.RawMessage, error) {
	values := make(map[string]json.RawMessage, len(s.Fields))
	for _, f := range s.Fields {
		if f.Unsaved || slices.Contains(except, f.Name) {
			continue
		}
		data, err := f.codec.Marshal(f.In(state).value(f.Type))
		if err != nil {
			return nil, fmt.Errorf("field %s cannot be saved: %w", f.GoName, err)
		}
		values[f.Name] = data
	}
	return values, nil
}

// Decode sets the fields of a state that values holds, under their present or
// former names. It returns the members that belong to no field.
func (s *Schema) Decode(state Ptr, values map[string]json.RawMessage) (unknown map[string]json.RawMessage, err error) {
	for name, data := range values {
		f := s.byName[name]
		if f == nil || name != f.Name && values[f.Name] != nil {
			if unknown == nil {
				unknown = map[string]json.RawMessage{}
			}
			unknown[name] = data
			continue
		}
		value, err := f.Decode(data)
		if err != nil {
			return nil, err
		}
		f.Set(f.In(state), value)
	}
	return unknown, nil
}

// public is the part of a state that callers who speak JSON may see.
type public struct {
	fields []*Field
	typ    reflect.Type // a struct of those fields, with their tags
}

func (s *Schema) describePublic() *public {
	var p public
	var members []reflect.StructField
	for _, f := range s.Fields {
		if f.Hidden() {
			continue
		}
		_, options, _ := strings.Cut(f.tag.Get("json"), ",")
		tag := "json:" + strconv.Quote(strings.TrimSuffix(f.Name+","+options, ","))
		members = append(members, reflect.StructField{Name: "F" + strconv.Itoa(f.index), Type: f.Type, Tag: reflect.StructTag(tag)})
		p.fields = append(p.fields, f)
	}
	p.typ = reflect.StructOf(members)
	return &p
}

// MarshalPublic encodes a state as encoding/json would, less its hidden fields.
func (s *Schema) MarshalPublic(state Ptr) ([]byte, error) {
	p := s.public()
	v := reflect.New(p.typ)
	for i, f := range p.fields {
		v.Elem().Field(i).Set(f.In(state).value(f.Type))
	}
	return codec.Marshal(v.Interface())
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
			for _, f := range s.public().fields {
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
	_, err := f.NewWrite(w.Value, w.Overwrite) // only to check it: each use gets its own ids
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

// JSONSchema describes what MarshalPublic writes and ParseWrites reads.
func (s *Schema) JSONSchema() *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Title: s.Type.Name(), Properties: map[string]*jsonschema.Schema{}}
	for _, f := range s.public().fields {
		schema.Properties[f.Name] = f.JSONSchema()
		schema.PropertyOrder = append(schema.PropertyOrder, f.Name)
	}
	return schema
}
