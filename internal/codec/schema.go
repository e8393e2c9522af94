package codec

import (
	"encoding"
	stdjson "encoding/json"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
)

// Schema describes the JSON of type t. A type that encodes itself is described
// by its JSONSchema method, and failing that accepts anything.
func Schema(t reflect.Type) (*jsonschema.Schema, error) {
	known := map[reflect.Type]*jsonschema.Schema{}
	describe(t, known)
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: known})
}

type describer interface{ JSONSchema() *jsonschema.Schema }

// describe records the types within t whose JSON does not follow from their
// structure. Other types get a nil entry, which marks them as visited.
func describe(t reflect.Type, known map[reflect.Type]*jsonschema.Schema) {
	if _, visited := known[t]; visited {
		return
	}
	known[t] = nil
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		describe(t.Elem(), known)
	case implements[describer](t):
		known[t] = reflect.New(t).Interface().(describer).JSONSchema()
	case t == reflect.TypeFor[stdjson.Number]():
		known[t] = &jsonschema.Schema{Type: "number"}
	case t == timeType:
		known[t] = &jsonschema.Schema{Type: "string", Format: "date-time"}
	case implements[json.Unmarshaler](t), implements[json.UnmarshalerFrom](t):
		known[t] = &jsonschema.Schema{}
	case implements[encoding.TextUnmarshaler](t):
		known[t] = &jsonschema.Schema{Type: "string"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		known[t] = &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	case kind == reflect.Map && t.Key().Kind() != reflect.String:
		known[t] = &jsonschema.Schema{Type: "object"}
	case kind == reflect.Slice, kind == reflect.Array, kind == reflect.Map:
		describe(t.Elem(), known)
	case kind == reflect.Struct:
		for field := range t.Fields() {
			describe(field.Type, known)
		}
		if slices.ContainsFunc(members(t), func(m member) bool { return m.quoted || m.Anonymous }) ||
			slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Anonymous && f.Type.Kind() == reflect.Pointer }) {
			known[t] = describeStruct(t, known)
		}
	}
}

// describeStruct covers what the library gets wrong: quoted fields, embedded
// fields that keep a name, and embedded pointers, which may be nil.
func describeStruct(t reflect.Type, known map[reflect.Type]*jsonschema.Schema) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	for _, m := range members(t) {
		if !m.IsExported() && !m.Anonymous || schema.Properties[m.name] != nil {
			continue
		}
		property, err := jsonschema.ForType(m.Type, &jsonschema.ForOptions{TypeSchemas: known})
		if err != nil {
			return nil // the library will find the same fault
		}
		if m.quoted {
			property = &jsonschema.Schema{Types: []string{"null", "string"}}
		}
		property.Description = m.Tag.Get("jsonschema")
		schema.Properties[m.name], schema.PropertyOrder = property, append(schema.PropertyOrder, m.name)
		if !m.optional {
			schema.Required = append(schema.Required, m.name)
		}
	}
	return schema
}
