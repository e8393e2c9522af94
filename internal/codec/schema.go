package codec

import (
	"cmp"
	"encoding"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
)

// Schema describes the JSON of type t, in a form that can be put inside another
// schema. A type that encodes itself is described by its JSONSchema method, and
// failing that accepts anything. A recursive type is an error.
func Schema(t reflect.Type) (*jsonschema.Schema, error) {
	schema, err := RootSchema(t)
	if err != nil {
		return nil, err
	}
	if schema.Defs != nil && !implements[describer](t) {
		return nil, fmt.Errorf("the type %v is recursive", t)
	}
	return schema, nil
}

// RootSchema is [Schema] for a whole document, which can describe recursive
// types by references to its $defs.
func RootSchema(t reflect.Type) (*jsonschema.Schema, error) {
	b := schemaBuilder{names: map[reflect.Type]string{}}
	schema, err := b.describe(t)
	if err != nil {
		return nil, err
	}
	if name, recursive := b.names[t]; recursive {
		// Providers want to see an object at the top, not a reference.
		schema = b.defs[name].CloneSchemas()
	}
	if b.defs != nil {
		schema.Defs = b.defs
	}
	return schema, nil
}

type describer interface{ JSONSchema() *jsonschema.Schema }

// A schemaBuilder walks a type. The schema library describes only the scalars,
// since it knows nothing of recursion, quoted fields or embedded pointers.
type schemaBuilder struct {
	open  []reflect.Type                // the types being described, outermost first
	names map[reflect.Type]string       // of the types found to contain themselves
	defs  map[string]*jsonschema.Schema // by those names
}

// describe returns a schema for t, or a reference if t is recursive.
func (b *schemaBuilder) describe(t reflect.Type) (*jsonschema.Schema, error) {
	_, known := b.names[t]
	if known || t.Name() != "" && slices.Contains(b.open, t) {
		return b.reference(t), nil
	}
	b.open = append(b.open, t)
	schema, err := b.spellOut(t)
	b.open = b.open[:len(b.open)-1]
	if err != nil {
		return nil, err
	}
	if name, recursive := b.names[t]; recursive {
		b.defs[name] = schema
		return b.reference(t), nil
	}
	return schema, nil
}

var plainName = regexp.MustCompile(`^\w+`) // without type arguments

func (b *schemaBuilder) reference(t reflect.Type) *jsonschema.Schema {
	name, known := b.names[t]
	if !known {
		name = cmp.Or(plainName.FindString(t.Name()), "Type")
		if _, taken := b.defs[name]; taken {
			name += "-" + strconv.Itoa(len(b.defs))
		}
		if b.defs == nil {
			b.defs = map[string]*jsonschema.Schema{}
		}
		b.names[t] = name
		b.defs[name] = nil // until describe has finished with t
	}
	return &jsonschema.Schema{Ref: "#/$defs/" + name}
}

func (b *schemaBuilder) spellOut(t reflect.Type) (*jsonschema.Schema, error) {
	if schema := ownSchema(t); schema != nil {
		return schema, nil
	}
	switch t.Kind() {
	case reflect.Struct:
		return b.object(t)
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		element, err := b.describe(t.Elem())
		if err != nil {
			return nil, err
		}
		return container(t, element), nil
	}
	return jsonschema.ForType(t, nil)
}

// ownSchema describes a type whose JSON does not follow from its structure. It
// returns nil for any other.
func ownSchema(t reflect.Type) *jsonschema.Schema {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return nil
	case implements[describer](t):
		return reflect.New(t).Interface().(describer).JSONSchema().CloneSchemas()
	case t == reflect.TypeFor[stdjson.Number]():
		return &jsonschema.Schema{Type: "number"}
	case t == timeType:
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case implements[json.Unmarshaler](t), implements[json.UnmarshalerFrom](t):
		return &jsonschema.Schema{}
	case implements[encoding.TextUnmarshaler](t):
		return &jsonschema.Schema{Type: "string"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	case kind == reflect.Map && t.Key().Kind() != reflect.String:
		return &jsonschema.Schema{Type: "object"}
	}
	return nil
}

func container(t reflect.Type, element *jsonschema.Schema) *jsonschema.Schema {
	switch t.Kind() {
	case reflect.Slice:
		return &jsonschema.Schema{Types: []string{"null", "array"}, Items: element}
	case reflect.Array:
		return &jsonschema.Schema{Type: "array", Items: element, MinItems: new(t.Len()), MaxItems: new(t.Len())}
	case reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: element}
	}
	return orNull(element)
}

// orNull widens a schema to take null too.
func orNull(s *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case s.Ref != "", s.Enum != nil, s.Const != nil, s.AnyOf != nil, s.OneOf != nil, s.AllOf != nil:
		// These keywords would refuse null whatever the type allowed.
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
	case s.Type != "":
		s.Types = []string{"null", s.Type}
		s.Type = ""
	case s.Types != nil && !slices.Contains(s.Types, "null"):
		s.Types = append([]string{"null"}, s.Types...)
	}
	return s
}

// keywordTag matches the tags of other schema libraries, such as "enum=a", which
// would otherwise pass for descriptions and constrain nothing.
var keywordTag = regexp.MustCompile(`^\S*=`)

func (b *schemaBuilder) object(t reflect.Type) (*jsonschema.Schema, error) {
	schema := &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	if t.NumField() > 0 {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, m := range visibleMembers(t) {
		property, err := b.describe(m.Type)
		if err != nil {
			return nil, err
		}
		if m.quoted {
			property = &jsonschema.Schema{Types: []string{"null", "string"}}
		}
		description := m.Tag.Get("jsonschema")
		if keywordTag.MatchString(description) {
			return nil, fmt.Errorf("the jsonschema tag of %v.%s is a description, and must not begin with WORD=", t, m.Name)
		}
		property.Description = cmp.Or(description, property.Description)
		schema.Properties[m.name] = property
		schema.PropertyOrder = append(schema.PropertyOrder, m.name)
		if !m.optional {
			schema.Required = append(schema.Required, m.name)
		}
	}
	return schema, nil
}

// visibleMembers leaves out the unexported members, and those that another of
// the same name hides.
func visibleMembers(t reflect.Type) []member {
	var visible []member
	for _, m := range members(t) {
		if !m.IsExported() && (!m.Anonymous || m.Type.Kind() != reflect.Struct) {
			continue
		}
		rival := slices.IndexFunc(visible, func(other member) bool { return other.name == m.name })
		switch {
		case rival < 0:
			visible = append(visible, m)
		case m.depth < visible[rival].depth:
			visible[rival] = m
		}
	}
	return visible
}
