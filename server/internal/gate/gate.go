// Package gate holds the checks that every HTTP front end shares: where a
// request comes from, who sent it, and how large it is.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Gate admits requests. Set its exported fields before the first use.
type Gate struct {
	Key          string
	Authenticate func(*http.Request) (identity string, err error)
	Roles        func(ctx context.Context, identity string) (runs.Role, error)
	Ready        func(context.Context) error // fails while the database can't be written
	Origins      []string
	Log          *slog.Logger

	MaxRequests int   // in progress at once
	MaxBody     int64 // in bytes
	MaxNesting  int   // in levels of JSON

	UserRequests int // in progress at once, of one user
	UserRate     int // requests a second, of one user

	open    atomic.Int64 // requests in progress
	callers callers
}

// ErrGone means that the client no longer listens.
var ErrGone = errors.New("the client is gone")

var statuses = map[fault.Kind]int{
	fault.KindInvalid:         http.StatusUnprocessableEntity,
	fault.KindMalformed:       http.StatusBadRequest,
	fault.KindTooLarge:        http.StatusRequestEntityTooLarge,
	fault.KindUnauthenticated: http.StatusUnauthorized,
	fault.KindForbidden:       http.StatusForbidden,
	fault.KindNotFound:        http.StatusNotFound,
	fault.KindConflict:        http.StatusConflict,
	fault.KindOverloaded:      http.StatusTooManyRequests,
	fault.KindUnavailable:     http.StatusServiceUnavailable,
}

// Explain returns what a client may know of an error. It logs the rest with the
// attributes, unless the error follows from the end of ctx.
func (g *Gate) Explain(ctx context.Context, err error, attrs ...any) (status int, message string) {
	if !fault.Is(err) && ctx.Err() == nil && !errors.Is(err, ErrGone) {
		g.Log.Error("a request failed", append(attrs, "error", err)...)
		// While the database is full or away, that is the likely cause, and it may pass.
		err = g.Ready(ctx)
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return statuses[refusal.Kind], strings.ToValidUTF8(refusal.Error(), "\uFFFD")
	}
	return http.StatusInternalServerError, "internal error: the server's log has the cause"
}

// Advise sets the headers that go with an error's status.
func Advise(header http.Header, status int) {
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		header.Set("Retry-After", "1")
	}
}
