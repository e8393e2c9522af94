// Package fault describes why a request was refused, in no protocol's terms.
// A fault's text is meant for the caller. Any other error is the server's own,
// and its text belongs in the log.
package fault

import (
	"errors"
	"fmt"
	"slices"
)

// A Kind is a reason to refuse a request. Each protocol has its own code for it.
type Kind int

// The kinds of fault.
const (
	KindInvalid         Kind = iota + 1 // a field has a value that it can't have
	KindMalformed                       // the request makes no sense as a whole
	KindTooLarge                        // it is past a limit of size
	KindUnauthenticated                 // the caller is not known
	KindForbidden                       // the caller may not do this
	KindNotFound                        // it names what is missing, or is not the caller's to see
	KindConflict                        // it can't apply as things stand
	KindOverloaded                      // it will pass once there is room
	KindUnavailable                     // a part of the server is down
)

// An Error is a request's own mistake.
type Error struct {
	Kind Kind
	// Field is the part of the request that is at fault, if one is. A front end
	// replaces the run service's name for it with its own.
	Field   string
	Message string
	// Cause, if set, lets [errors.Is] tell this fault from others of its kind.
	Cause error
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + ": " + e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// New returns a fault of any kind.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Invalid says what is wrong with a field.
func Invalid(field, format string, args ...any) error {
	return &Error{Kind: KindInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// NotFound is the answer both for what is missing and for what is another user's.
func NotFound(what, id string) error { return New(KindNotFound, "%s %q not found", what, id) }

// Conflict says why a request can't apply as things stand.
func Conflict(format string, args ...any) error { return New(KindConflict, format, args...) }

// OneOf checks a field that is either empty or one of a few words.
func OneOf[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return Invalid(field, "%q is not one of %q", value, allowed)
}

// KindOf returns the kind of the fault in err, or zero if there is none.
func KindOf(err error) Kind {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Kind
	}
	return 0
}

// Is reports whether err is a fault, and so the caller's to see.
func Is(err error) bool { return KindOf(err) != 0 }
