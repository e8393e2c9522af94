// Package codec is Gyre's one JSON dialect. Tags and types mean what they do
// under encoding/json, but invalid UTF-8 is an error and HTML is not escaped.
package codec

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	// Options selects the dialect in direct calls to the JSON library.
	Options = json.JoinOptions(
		jsonv1.DefaultOptionsV1(),
		jsonv1.ReportErrorsWithLegacySemantics(false),
		jsontext.AllowInvalidUTF8(false),
		jsontext.EscapeForHTML(false),
		jsontext.EscapeForJS(false),
		// The library knows only its own Number.
		json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, n stdjson.Number) error {
			return jsonv1.Number(n).MarshalJSONTo(out)
		})),
		json.WithUnmarshalers(json.UnmarshalFromFunc(func(in *jsontext.Decoder, n *stdjson.Number) error {
			return (*jsonv1.Number)(n).UnmarshalJSONFrom(in)
		})),
	)
	strict = json.JoinOptions(Options, json.RejectUnknownMembers(true))
)

// Marshal encodes v. Map keys are sorted, so equal values give equal bytes.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, Options) }

// Unmarshal decodes stored data, ignoring members that v lacks.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, Options) }

// UnmarshalStrict decodes input into the zero value that v points at. A member
// that v lacks is a mistake, and an integer may be spelled as 3.0.
func UnmarshalStrict(data []byte, v any) error {
	err := json.Unmarshal(data, v, strict)
	if err == nil {
		return nil
	}
	respelled := RespellWhole(data)
	if bytes.Equal(respelled, data) {
		return explain(err)
	}
	reflect.ValueOf(v).Elem().SetZero()
	return explain(json.Unmarshal(respelled, v, strict))
}
