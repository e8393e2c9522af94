package wire

import (
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// An Object is a JSON object whose members vary.
type Object = map[string]any

// Raw is JSON that passes through unread.
type Raw = jsontext.Value

// lenient replaces invalid UTF-8: a stray byte should not end a conversation.
var lenient = json.JoinOptions(codec.Options, jsontext.AllowInvalidUTF8(true))

// Decode reads a provider's JSON.
func Decode(data []byte, v any) error { return json.Unmarshal(data, v, lenient) }

// Encode writes body with extra merged in, the same way every time.
func Encode(body, extra Object) ([]byte, error) { return json.Marshal(Merge(body, extra), lenient) }

// Pack returns as a block's or call's Opaque a value that was decoded from JSON.
func Pack(v any) string {
	data, _ := json.Marshal(v, lenient) // what was decoded can be encoded
	return string(data)
}

// Unpack reverses Pack. Data that a client damaged is as good as none.
func Unpack[T any](opaque string) (v T) {
	if opaque != "" && Decode([]byte(opaque), &v) != nil {
		return *new(T)
	}
	return v
}

// Present reports whether a member was there and not null.
func Present(v Raw) bool { return len(v) > 0 && v.Kind() != 'n' }

// Merge returns base with the members of extra. Objects are merged, and nil deletes.
func Merge(base, extra Object) Object {
	merged := maps.Clone(base)
	for name, value := range extra {
		switch old, add := object(base[name]), object(value); {
		case value == nil:
			delete(merged, name)
		case old != nil && add != nil:
			merged[name] = Merge(old, add)
		default:
			merged[name] = value
		}
	}
	return merged
}

// Set adds a member unless its value is zero.
func Set[T comparable](o Object, name string, value T) {
	if value != *new(T) {
		o[name] = value
	}
}
