// Package shape decodes JSON that a model wrote, holding it to the schema that
// the model was given.
package shape

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
)

// exact refuses JSON that two readers could take differently, so that what a
// person approved is what gets decoded.
var exact = json.JoinOptions(codec.Options,
	json.MatchCaseInsensitiveNames(false),
	json.RejectUnknownMembers(true),
	jsontext.AllowDuplicateNames(false),
)

// exactFlat spares a flat type the search for unmarshalers, as it has no member that needs one.
var exactFlat = json.JoinOptions(exact, json.WithUnmarshalers(nil))

// A Decoder decodes values of type T. It is safe for concurrent use.
type Decoder[T any] struct {
	Schema *jsonschema.Schema

	validator *jsonschema.Resolved
	flat      bool // decoding checks all of the schema but required members and nulls
}

// For returns a decoder for T, or an error if T has no schema.
func For[T any]() (*Decoder[T], error) {
	t := reflect.TypeFor[T]()
	schema, err := codec.RootSchema(t)
	if err != nil {
		return nil, err
	}
	validator, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	return &Decoder[T]{Schema: schema, validator: validator, flat: isFlat(t)}, nil
}

// Decode returns the value in data, or an error that a model can act on. A
// null for an optional member counts as absent.
func (d *Decoder[T]) Decode(data []byte) (T, error) {
	// The validator costs ten times the decoding. This shortcut only accepts.
	if d.flat {
		var v T
		if json.Unmarshal(data, &v, exactFlat) == nil && isComplete(data, d.Schema.Required) {
			return v, nil
		}
	}
	return d.validate(data)
}

func (d *Decoder[T]) validate(data []byte) (T, error) {
	var zero, v T
	data = dropNulls(d.Schema, data)
	var tree any
	if err := json.Unmarshal(data, &tree, exact); err != nil {
		return zero, fmt.Errorf("not valid JSON: %w", err)
	}
	if err := Validate(d.validator, tree); err != nil {
		return zero, err
	}
	if err := json.Unmarshal(codec.RespellWhole(data), &v, exact); err != nil {
		return zero, err
	}
	return v, nil
}

// Object returns a decoder for a schema that someone else enforces. It checks
// only for a JSON object, and takes out the nulls that stand for absent members.
func Object(schema []byte) func([]byte) (stdjson.RawMessage, error) {
	parsed := sync.OnceValue(func() *jsonschema.Schema {
		var s jsonschema.Schema
		if stdjson.Unmarshal(schema, &s) != nil {
			return &jsonschema.Schema{} // an unknown dialect tells nothing about its members
		}
		return &s
	})
	return func(data []byte) (stdjson.RawMessage, error) {
		if v := jsontext.Value(data); v.Kind() != '{' || !v.IsValid() {
			return nil, errors.New("not a valid JSON object")
		}
		return dropNulls(parsed(), data), nil
	}
}
