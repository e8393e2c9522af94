package shape

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
)

// dropNulls returns data without the optional members that are null where their
// schema takes no null. Models write those to mean that they give no value.
// Invalid JSON is returned as it is, for the decoder to report.
func dropNulls(schema *jsonschema.Schema, data []byte) []byte {
	if !bytes.Contains(data, []byte("null")) {
		return data
	}
	var out bytes.Buffer
	f := nullFilter{root: schema, in: jsontext.NewDecoder(bytes.NewBuffer(data)), out: jsontext.NewEncoder(&out)}
	if f.value(f.expand(nil, schema)) != nil || !f.dropped || !jsontext.Value(data).IsValid() {
		return data
	}
	return bytes.TrimSpace(out.Bytes())
}

// A nullFilter copies JSON while it follows a schema.
type nullFilter struct {
	root    *jsonschema.Schema
	in      *jsontext.Decoder
	out     *jsontext.Encoder
	dropped bool
}

// forms are all the schemas that may describe one value: a schema, what it
// refers to, and its alternatives.
type forms []*jsonschema.Schema

// expand adds the forms of s to found.
func (f *nullFilter) expand(found forms, s *jsonschema.Schema) forms {
	if s == nil || slices.Contains(found, s) {
		return found
	}
	found = append(found, s)
	for _, other := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf, forms{f.resolve(s.Ref)}) {
		found = f.expand(found, other)
	}
	return found
}

func (f *nullFilter) resolve(ref string) *jsonschema.Schema {
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return f.root.Defs[name]
	}
	if name, ok := strings.CutPrefix(ref, "#/definitions/"); ok {
		return f.root.Definitions[name]
	}
	if ref == "#" {
		return f.root
	}
	return nil
}

func (f *nullFilter) value(of forms) error {
	kind := f.in.PeekKind()
	if err := f.copyToken(); err != nil {
		return err
	}
	switch kind {
	case '[':
		return f.items(of)
	case '{':
		return f.members(of)
	}
	return nil
}

func (f *nullFilter) items(list forms) error {
	var item forms
	for _, s := range list {
		item = f.expand(item, s.Items)
	}
	for f.in.PeekKind() != ']' {
		if err := f.value(item); err != nil {
			return err
		}
	}
	return f.copyToken()
}

func (f *nullFilter) members(object forms) error {
	for f.in.PeekKind() != '}' {
		token, err := f.in.ReadToken()
		if err != nil {
			return err
		}
		if err := f.member(object, token.String()); err != nil {
			return err
		}
	}
	return f.copyToken()
}

func (f *nullFilter) member(object forms, name string) error {
	var declared, additional forms
	required := false
	for _, s := range object {
		declared = f.expand(declared, s.Properties[name])
		additional = f.expand(additional, s.AdditionalProperties)
		required = required || slices.Contains(s.Required, name)
	}
	if f.in.PeekKind() == 'n' && !required && declared.refuseNull() {
		f.dropped = true
		return f.in.SkipValue()
	}
	if err := f.out.WriteToken(jsontext.String(name)); err != nil {
		return err
	}
	if declared == nil {
		return f.value(additional)
	}
	return f.value(declared)
}

func (f *nullFilter) copyToken() error {
	token, err := f.in.ReadToken()
	if err != nil {
		return err
	}
	return f.out.WriteToken(token)
}

// refuseNull reports whether some form limits the kind of value, and none of those takes null.
func (all forms) refuseNull() bool {
	limited := false
	for _, s := range all {
		var takesNull bool
		switch {
		case s.Enum != nil:
			takesNull = slices.Contains(s.Enum, nil)
		case s.Type != "" || s.Types != nil:
			takesNull = s.Type == "null" || slices.Contains(s.Types, "null")
		default:
			continue
		}
		if takesNull {
			return false
		}
		limited = true
	}
	return limited
}
