package state

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
)

// Encode fills in the write's JSON, and replaces its value with what that
// decodes to, which is what a later process would read.
func (w *Write) Encode() error {
	f := w.Field
	if f.Unsaved || w.JSON != nil {
		return nil
	}
	if f.isCounter {
		w.JSON = codec.MarshalInt(int64(*As[int](w.Value)))
		return nil
	}
	data, stored, err := f.codec.RoundTrip(w.Value.value(f.Type))
	if err != nil {
		return f.unsavable(err)
	}
	w.JSON = data
	if !f.codec.Exact {
		w.Value = f.clipNested(addressOf(stored))
	}
	return nil
}

// unsavable returns the error for a value that can't be encoded. The cause may quote a part of it.
func (f *Field) unsavable(cause error) error {
	if f.Private {
		return fmt.Errorf("field %s cannot be saved: it is private, and holds what JSON cannot, such as NaN or invalid UTF-8", f.GoName)
	}
	return fmt.Errorf("field %s cannot be saved: %w", f.GoName, cause)
}

// Decode reads a stored value of the field's type.
func (f *Field) Decode(data []byte) (Ptr, error) {
	value := newValue(f.Type)
	if err := codec.Unmarshal(data, value.Addr().Interface()); err != nil {
		return Ptr{}, fmt.Errorf("field %q: %w", f.Name, err)
	}
	return f.clipNested(addressOf(value)), nil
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
			return nil, f.unsavable(err)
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
		superseded := f != nil && name != f.Name && values[f.Name] != nil
		if f == nil || superseded {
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
