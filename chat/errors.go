package chat

import (
	"errors"
	"fmt"
	"time"
)

// The failures that a caller can act on. Test for them with [errors.Is].
var (
	ErrKey           = errors.New("the API key is missing or was refused")
	ErrRateLimit     = errors.New("rate limit reached")
	ErrQuota         = errors.New("the account has no quota left")
	ErrContextLength = errors.New("the conversation is too long for the model")
	ErrUnavailable   = errors.New("the model is unavailable")
	ErrStalled       = errors.New("the model stopped sending")
	ErrCutOff        = errors.New("the reply was cut off")
	ErrRefusal       = errors.New("the model refused")
)

// An Error is a failure that a provider reported.
type Error struct {
	Kind       error // one of this package's Err values, or nil
	Provider   string
	Status     int    // of HTTP; 200 if the stream failed midway
	Code       string // the provider's own, such as "overloaded_error"
	Message    string
	RetryAfter time.Duration // how long the provider asks to be left alone, if it does
}

func (e *Error) Error() string {
	text := e.Provider
	if e.Kind != nil {
		text += ": " + e.Kind.Error()
	}
	text += fmt.Sprintf(": %s (status %d", e.Message, e.Status)
	if e.Code != "" {
		text += ", " + e.Code
	}
	return text + ")"
}

// Unwrap returns the kind of failure.
func (e *Error) Unwrap() error { return e.Kind }

// Retryable reports whether the request that failed with err may succeed if it
// is sent again unchanged.
func Retryable(err error) bool {
	return errors.Is(err, ErrRateLimit) || errors.Is(err, ErrUnavailable) || errors.Is(err, ErrStalled)
}
