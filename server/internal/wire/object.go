package wire

import (
	"encoding/json"
	"maps"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
)

// An Object is a JSON object whose members are passed on as they came.
type Object map[string]json.RawMessage

// Merge returns the members of all the objects. Later ones win. It is never nil.
func Merge(objects ...Object) Object {
	merged := Object{}
	for _, object := range objects {
		maps.Copy(merged, object)
	}
	return merged
}

// Text returns a member that is a string, or else "".
func (o Object) Text(key string) string {
	var text string
	if raw, ok := o[key]; !ok || codec.Unmarshal(raw, &text) != nil {
		return ""
	}
	return text
}

// Quote returns text as a JSON string. Invalid UTF-8 is replaced.
func Quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) //nolint:errchkjson // a string always encodes
	return quoted
}

// Absent reports whether a member was left out or is null.
func Absent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// Words is a list of strings, of which a single one may be written bare.
type Words []string

// UnmarshalJSON accepts a string or a list of strings.
func (w *Words) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return codec.Unmarshal(data, (*[]string)(w))
	}
	*w = Words{""}
	return codec.Unmarshal(data, &(*w)[0])
}

// JSONSchema describes both forms.
func (Words) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}}
}
