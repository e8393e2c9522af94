package chat

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

func decoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), codec.Options)
}

// decode reads the next value through a copy, so that dst stays on the stack.
func decode[T any](dec *jsontext.Decoder, dst *T) error {
	var v T
	err := json.UnmarshalDecode(dec, &v)
	*dst = v
	return err
}

// readObject calls read for each member, which must consume its value. The
// name is valid until then.
func readObject(dec *jsontext.Decoder, read func(name []byte) error) error {
	if open, err := dec.ReadToken(); err != nil {
		return err
	} else if open.Kind() != '{' {
		return errors.New("expected an object")
	}
	name := make([]byte, 0, 32)
	for dec.PeekKind() != '}' {
		quoted, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if name, err = jsontext.AppendUnquote(name[:0], quoted); err != nil {
			return err
		}
		if err := read(name); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

// readString takes null for the empty string.
func readString(dec *jsontext.Decoder, s *string) error {
	switch token, err := dec.ReadToken(); {
	case err != nil:
		return err
	case token.Kind() == '"':
		*s = token.String()
	case token.Kind() != 'n':
		return fmt.Errorf("%q must be a string", dec.StackPointer().LastToken())
	}
	return nil
}

func eachMember(object []byte, visit func(name string, value jsontext.Value) error) error {
	dec := decoder(object)
	return readObject(dec, func(name []byte) error {
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		return visit(string(name), value)
	})
}

// keep adds the member being read to extra.
func keep(dec *jsontext.Decoder, name []byte, extra *stdjson.RawMessage) error {
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	value = value.Clone()
	if err := value.Compact(codec.Options); err != nil {
		return err
	}
	addMember(extra, string(name), value)
	return nil
}

func addMember(object *stdjson.RawMessage, name string, value []byte) {
	out := *object
	if len(out) == 0 {
		out = []byte{'{'}
	} else {
		out[len(out)-1] = ','
	}
	out, _ = jsontext.AppendQuote(out, name) // the name was decoded, so it is valid
	*object = append(append(append(out, ':'), value...), '}')
}

// takeMember removes a member from an object that addMember built, and returns
// its value or nil.
func takeMember(object *stdjson.RawMessage, name string) (taken jsontext.Value) {
	var rest stdjson.RawMessage
	_ = eachMember(*object, func(member string, value jsontext.Value) error { // fails only if it is empty
		if member == name {
			taken = value.Clone()
		} else {
			addMember(&rest, member, value)
		}
		return nil
	})
	*object = rest
	return taken
}
