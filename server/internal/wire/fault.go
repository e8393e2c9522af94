// Package wire holds the JSON shapes that LangGraph's clients send and expect,
// as far as more than one of the server's packages needs them.
package wire

import (
	"errors"
	"fmt"
	"net/http"
)

// A Fault is a request's own mistake. Its text is meant for the client.
type Fault struct {
	Status  int
	Message string
}

func (f *Fault) Error() string { return f.Message }

// Refuse returns a Fault with an HTTP status.
func Refuse(status int, format string, args ...any) error {
	return &Fault{status, fmt.Sprintf(format, args...)}
}

// Invalid says what is wrong with a field.
func Invalid(field, format string, args ...any) error {
	return Refuse(http.StatusUnprocessableEntity, "%s: %s", field, fmt.Sprintf(format, args...))
}

// Unsupported refuses one of LangGraph's options by name.
func Unsupported(field string) error { return Invalid(field, "not supported by this server") }

// NotFound is the answer for what is missing and for what is another user's.
func NotFound(kind, id string) error { return Refuse(http.StatusNotFound, "%s %q not found", kind, id) }

// Conflict says why a request can't apply as things stand.
func Conflict(format string, args ...any) error { return Refuse(http.StatusConflict, format, args...) }

// OneOf checks a field that is either empty or one of a few words.
func OneOf[T ~string](field string, value T, allowed ...T) error {
	for _, word := range allowed {
		if value == "" || value == word {
			return nil
		}
	}
	return Invalid(field, "%q is not one of %q", value, allowed)
}

// IsFault reports whether err is the client's to see.
func IsFault(err error) bool {
	_, ok := errors.AsType[*Fault](err)
	return ok
}

// IsOverload reports whether err is a Fault that will pass once there is room.
func IsOverload(err error) bool {
	fault, ok := errors.AsType[*Fault](err)
	return ok && fault.Status == http.StatusTooManyRequests
}
