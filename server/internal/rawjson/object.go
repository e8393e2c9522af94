// Package rawjson handles JSON that the server passes on without knowing its
// type: states, settings and metadata.
package rawjson

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
)

// An Object is a JSON object whose members are passed on as they came.
type Object map[string]json.RawMessage

// Members returns the members of a JSON value. One that is no object has none.
func Members(value json.RawMessage) Object {
	var object Object
	if codec.Unmarshal(value, &object) != nil {
		return nil
	}
	return object
}

// ObjectOf returns the members that a struct has in JSON.
func ObjectOf(value any) (Object, error) {
	var object Object
	err := convert(value, &object)
	return object, err
}

// Decode fills a struct from those members that it has fields for.
func (o Object) Decode(into any) error { return convert(o, into) }

func convert(from, to any) error {
	data, err := codec.Marshal(from)
	if err != nil {
		return err
	}
	return codec.Unmarshal(data, to)
}

// Merge returns the members of all the objects. Later ones win. It is never nil.
func Merge(objects ...Object) Object {
	merged := Object{}
	for _, object := range objects {
		maps.Copy(merged, object)
	}
	return merged
}

// Size returns about how many bytes the object has.
func (o Object) Size() (bytes int) {
	for name, value := range o {
		bytes += len(name) + len(value)
	}
	return bytes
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

// OrEmpty replaces no state, as of an entrypoint that has yet to return, with {}.
func OrEmpty(state json.RawMessage) json.RawMessage {
	if Absent(state) {
		return json.RawMessage("{}")
	}
	return state
}

// Equal reports whether two values are the same once they are decoded.
func Equal(a, b json.RawMessage) bool {
	var x, y any
	return codec.Unmarshal(a, &x) == nil && codec.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// Without returns an object without some members. Other JSON stays as it is.
func Without(object json.RawMessage, unwanted func(name string) bool) json.RawMessage {
	members := Members(object)
	before := len(members)
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return unwanted(name) })
	if len(members) == before {
		return object
	}
	kept, _ := codec.Marshal(members) // they were just decoded
	return kept
}
