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

// dialect sorts the members of maps, so that equal requests are equal bytes, and
// replaces invalid UTF-8, since a stray byte should not end a conversation.
var dialect = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Decode reads a provider's JSON.
func Decode(data []byte, v any) error { return json.Unmarshal(data, v, dialect) }

// Encode writes JSON for a provider, the same way every time.
func Encode(v any) ([]byte, error) { return json.Marshal(v, dialect) }

// Pack returns as a block's or call's Opaque a value that was decoded from JSON.
func Pack(v any) string {
	data, _ := Encode(v) // what was decoded can be encoded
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

// Set adds a member unless its value is zero.
func Set[T comparable](o Object, name string, value T) {
	if value != *new(T) {
		o[name] = value
	}
}

// Merge returns base with the members of a user's extra. Objects are merged,
// and nil deletes. A list replaces another, except those that an agent relies on.
func Merge(base, extra Object) (Object, error) {
	if len(extra) == 0 {
		return base, nil
	}
	merged := Object{}
	maps.Copy(merged, base)
	for name, value := range extra {
		var err error
		switch {
		case value == nil:
			delete(merged, name)
		case object(value) != nil:
			merged[name], err = Merge(object(base[name]), object(value))
		case base[name] != nil && (name == "tools" || name == "include"):
			merged[name], err = appendList(base[name], value)
		default:
			merged[name], err = usersJSON(value)
		}
		if err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// usersJSON encodes a user's value as encoding/json would.
func usersJSON(value any) (Raw, error) { return codec.Marshal(value) }

func appendList(ours, theirs any) ([]Raw, error) {
	data, err := usersJSON(theirs)
	if err != nil {
		return nil, err
	}
	var more []Raw
	if err := Decode(data, &more); err != nil {
		return nil, err
	}
	return append(Unpack[[]Raw](Pack(ours)), more...), nil
}

func object(v any) Object {
	o, _ := v.(Object)
	return o
}

func text(v any) string {
	s, _ := v.(string)
	return s
}
