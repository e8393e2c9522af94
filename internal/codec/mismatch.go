package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A mismatch is JSON that does not fit its type, told without Go's words.
type mismatch struct{ cause *json.SemanticError }

func (m mismatch) Unwrap() error { return m.cause }

func (m mismatch) Error() string {
	tokens := slices.Collect(m.cause.JSONPointer.Tokens())
	place := "it"
	if len(tokens) > 0 {
		place = fmt.Sprintf("%.200q", strings.Join(tokens, "."))
	}
	_, badTime := errors.AsType[*time.ParseError](m.cause.Err)
	_, badNumber := errors.AsType[*strconv.NumError](m.cause.Err)
	badNumber = badNumber || errors.Is(m.cause.Err, strconv.ErrSyntax) || errors.Is(m.cause.Err, strconv.ErrRange)
	switch {
	case errors.Is(m.cause.Err, json.ErrUnknownName):
		return "there is no member " + place
	case badNumber && m.cause.JSONValue.Kind() == '0':
		return fmt.Sprintf("%s must be %s, not %.40s", place, Describe(m.cause.GoType), m.cause.JSONValue)
	case m.cause.Err == nil, badTime, badNumber:
		return place + " must be " + Describe(m.cause.GoType)
	case len(tokens) == 0: // the type's own decoder has said why
		return m.cause.Err.Error()
	}
	return place + ": " + m.cause.Err.Error()
}

// explain rewords an error that says a value is of the wrong type.
func explain(err error) error {
	if cause, ok := err.(*json.SemanticError); ok { //nolint:errorlint // a wrapped one has been worded already
		return mismatch{cause}
	}
	return err
}

// Describe names the JSON that a type takes.
func Describe(t reflect.Type) string {
	switch t {
	case nil:
		return "of another type"
	case reflect.TypeFor[time.Time]():
		return "a time as in RFC 3339"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return Describe(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number within range"
	}
}
