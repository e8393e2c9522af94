// Package textinput finds where plain text belongs in a graph's input.
package textinput

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// Value puts text where it can only belong: in an input that is a string, in a
// conversation, or in the one field that is a string. The error goes on from
// the graph's name.
func Value(schema *jsonschema.Schema, text string) (any, error) {
	if HasType(schema, "string") {
		return text, nil
	}
	if HasType(schema.Properties["messages"], "array") {
		return map[string][]string{"messages": {text}}, nil
	}
	fields := slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool {
		return !HasType(schema.Properties[name], "string")
	})
	switch len(fields) {
	case 0:
		return nil, errors.New("takes JSON, not text")
	case 1:
		return map[string]string{fields[0]: text}, nil
	}
	choices := `{"` + strings.Join(fields, `": "…"} or {"`) + `": "…"}`
	return nil, errors.New("has several fields for text, so name one in JSON: " + choices)
}

// HasType reports whether a schema, which may be nil, names a JSON type among its alternatives.
func HasType(schema *jsonschema.Schema, name string) bool {
	if schema == nil {
		return false
	}
	if schema.Type == name || slices.Contains(schema.Types, name) {
		return true
	}
	alternatives := slices.Concat(schema.AnyOf, schema.OneOf)
	return slices.ContainsFunc(alternatives, func(s *jsonschema.Schema) bool { return HasType(s, name) })
}
