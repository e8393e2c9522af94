package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/suggest"
)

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
			return nil, s.unknownField(name)
		}
		w, err := f.parseWrite(members[name])
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
		writes = append(writes, w)
	}
	return writes, nil
}

func (s *Schema) unknownField(name string) error {
	var names []string
	for _, f := range s.public() {
		names = append(names, f.Name)
	}
	return fmt.Errorf("the state has no field %q%s", name, suggest.Hint(name, names))
}

// parseWrite reads a caller's JSON as a write to the field.
func (f *Field) parseWrite(data []byte) (Write, error) {
	data, overwrite := cutOverwrite(data)
	var text string
	if f.quoted() && codec.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	value := newValue(f.Type)
	if err := codec.UnmarshalStrict(data, value.Addr().Interface()); err != nil {
		return Write{}, err
	}
	w := Write{Field: f, Value: addressOf(value), Overwrite: overwrite && f.Reducer != Last}
	_, err := f.Prepare(w.Value, w.Overwrite) // only to check it: each use gets its own keys
	return w, err
}

// cutOverwrite returns the value within {"__overwrite__": value}, or else data.
func cutOverwrite(data []byte) (value []byte, found bool) {
	var wrapper struct {
		Value json.RawMessage `json:"__overwrite__"`
	}
	if err := codec.UnmarshalStrict(data, &wrapper); err != nil || wrapper.Value == nil {
		return data, false
	}
	return wrapper.Value, true
}

// quoted reports whether the field's tag puts its JSON inside a string.
func (f *Field) quoted() bool { return slices.Contains(f.jsonOptions(), "string") }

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
