package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// readPatience is how long a client has to send a body.
const readPatience = time.Minute

// A value of two bytes can take hundreds once decoded, so their number is limited too.
const (
	bytesPerValue = 32
	minValueLimit = 1 << 19
)

// decode reads the request's body into v. No body is like an empty object.
func (c *call) decode(v any) error {
	if c.r.ContentLength == 0 {
		return nil
	}
	tooLarge := func() error {
		return wire.Refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", c.Body)
	}
	if c.r.ContentLength > c.Body {
		return tooLarge()
	}
	// A writer that has no deadlines, as in some middleware, still works.
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Now().Add(readPatience))
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, c.Body))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge()
	} else if err != nil {
		return wire.Refuse(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return c.unmarshal(body, v)
}

func (a *API) unmarshal(data []byte, v any) error {
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF"))); len(data) == 0 {
		return nil
	}
	depth, values := measure(data)
	if depth > a.Nesting {
		return wire.Invalid("body", "nests deeper than the limit of %d levels", a.Nesting)
	}
	if limit := max(minValueLimit, a.Body/bytesPerValue); values > limit {
		return wire.Invalid("body", "has more than the limit of %d values", limit)
	}
	err := json.Unmarshal(data, v, a.decoding)
	if err == nil {
		return nil
	}
	mismatch, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return wire.Refuse(http.StatusBadRequest, "the body is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	field := strings.Join(slices.Collect(mismatch.JSONPointer.Tokens()), ".")
	if field == "" {
		field = "body"
	}
	if errors.Is(err, errPastPage) {
		return wire.Invalid(field, "is past the limit of %d items in a batch", a.PageSize)
	}
	if errors.Is(err, json.ErrUnknownName) {
		return wire.Unsupported(field)
	}
	return wire.Invalid(field, "must be %s", describe(mismatch.GoType))
}

// A batched type is an item of a list that may be no longer than a page.
type batched interface{ batched() }

var errPastPage = errors.New("the batch is too long")

// decoding is strict, and counts batches as it reads them: decoded, an item can
// take hundreds of times its size in the body.
func decoding(pageSize int) json.Options {
	count := json.UnmarshalFromFunc(func(in *jsontext.Decoder, _ batched) error {
		if _, read := in.StackIndex(in.StackDepth()); read >= int64(pageSize) {
			return errPastPage
		}
		return errors.ErrUnsupported // decode it as usual
	})
	// The JavaScript client leaves the options of a batch's runs in camel case.
	anyCase := json.UnmarshalFromFunc(func(in *jsontext.Decoder, item *batchItem) error {
		return json.UnmarshalDecode(in, &item.RunCreation, jsonv1.MatchCaseSensitiveDelimiter(false))
	})
	others, _ := json.GetOption(codec.Options, json.WithUnmarshalers)
	return json.JoinOptions(codec.Options, json.RejectUnknownMembers(true), json.WithUnmarshalers(json.JoinUnmarshalers(count, anyCase, others)))
}

// describe names the JSON that a type takes.
func describe(t reflect.Type) string {
	switch t {
	case nil:
		return "of another type"
	case reflect.TypeFor[time.Time]():
		return "a time as in RFC 3339"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number within range"
	}
}

// measure looks at punctuation only, so that it is quick on any input. An empty
// list or object counts as holding a value.
func measure(data []byte) (deepest int, values int64) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case !quoted && (b == '{' || b == '['):
			depth++
			deepest, values = max(deepest, depth), values+1
		case !quoted && b == ',':
			values++
		case !quoted && (b == '}' || b == ']'):
			depth--
		}
	}
	return deepest, values
}

// duration converts a number of units that a client gave.
func duration(field string, n float64, unit time.Duration) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	if n < 0 || n > float64(century/unit) {
		return 0, wire.Invalid(field, "must be between zero and a hundred years")
	}
	return time.Duration(n * float64(unit)), nil
}
