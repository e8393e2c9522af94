package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
)

// AddFilter adds a function that may change each value which a caller writes to a field of type t.
func (s *Schema) AddFilter(pick func(state Ptr) Ptr, t reflect.Type, filter func(value Ptr)) error {
	state := s.Alloc(1)
	f, err := s.FieldAt(state, pick(state), t)
	if err != nil {
		return fmt.Errorf("a filter's field: %w", err)
	}
	f.filters = append(f.filters, filter)
	return nil
}

// AdoptFilters adds the filters of a field of the same type.
func (f *Field) AdoptFilters(other *Field) { f.filters = append(f.filters, other.filters...) }

// Filter replaces the value of a caller's write with a copy that has passed the field's filters.
func (w *Write) Filter() (err error) {
	if len(w.Field.filters) == 0 {
		return nil
	}
	value := w.Field.Copy(w.Value)
	for _, filter := range w.Field.filters {
		filter(value)
	}
	w.JSON = nil
	w.Value, err = w.Field.Prepare(value, w.Overwrite)
	return err
}

// FilterJSON passes the members of a caller's JSON object through their fields'
// filters. The object must be one that [Schema.ParseWrites] takes.
func (s *Schema) FilterJSON(members map[string]json.RawMessage) error {
	for name, data := range members {
		f := s.byName[name]
		if f == nil || len(f.filters) == 0 {
			continue
		}
		w, err := f.parseWrite(data)
		if err != nil {
			return err
		}
		for _, filter := range f.filters {
			filter(w.Value)
		}
		filtered := w.Value.value(f.Type).Addr().Interface()
		if w.Overwrite {
			filtered = map[string]any{"__overwrite__": filtered}
		}
		if members[name], err = codec.Marshal(filtered); err != nil {
			return err
		}
	}
	return nil
}

// HasFilters reports whether any field has a filter.
func (s *Schema) HasFilters() bool {
	for _, f := range s.Fields {
		if len(f.filters) > 0 {
			return true
		}
	}
	return false
}

// IsOverwrite reports whether a caller's JSON for a field asks to bypass its reducer.
func IsOverwrite(data []byte) bool {
	_, found := cutOverwrite(data)
	return found
}

// DeclareInput marks the fields, by their JSON names, that a server's users may write.
func (s *Schema) DeclareInput(names []string) error {
	if s.input == nil {
		s.input = map[string]bool{}
	}
	for _, name := range names {
		f := s.byName[name]
		if f == nil || f.Hidden() {
			return fmt.Errorf("InputFields: %w", s.unknownField(name))
		}
		s.input[f.Name] = true
	}
	return nil
}

// IsInput reports whether a server's users may write a public field.
func (s *Schema) IsInput(f *Field) bool {
	if s.input != nil {
		return s.input[f.Name]
	}
	messages := s.byName["messages"]
	return messages == nil || messages.Hidden() || f == messages
}

// InputJSONSchema is [Schema.JSONSchema] with only the input fields, if those were declared.
func (s *Schema) InputJSONSchema() *jsonschema.Schema {
	schema := s.JSONSchema()
	if s.input != nil {
		maps.DeleteFunc(schema.Properties, func(name string, _ *jsonschema.Schema) bool { return !s.input[name] })
		schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(name string) bool { return !s.input[name] })
	}
	return schema
}
