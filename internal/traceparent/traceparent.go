// Package traceparent carries a W3C trace context from an HTTP request to the
// observer of the run that it asks for, without linking a tracing library.
package traceparent

import (
	"context"
	"net/http"
	"regexp"
	"strings"
)

// Headers holds the two headers of a trace context. The names in the tags are the stored format.
type Headers struct {
	Parent string `json:"traceparent,omitzero"`
	State  string `json:"tracestate,omitzero"`
}

// These only keep what is stored short and printable. The tracing library parses it.
var (
	parentForm = regexp.MustCompile(`^[0-9a-f-]{55,128}$`)
	stateForm  = regexp.MustCompile(`^[\t -~]{0,512}$`)
)

// Of returns the trace context of a request, which is zero if it has none.
func Of(header http.Header) Headers {
	parent := header.Get("Traceparent")
	if !parentForm.MatchString(parent) {
		return Headers{}
	}
	state := strings.Join(header.Values("Tracestate"), ",")
	if !stateForm.MatchString(state) {
		state = ""
	}
	return Headers{Parent: parent, State: state}
}

type key struct{}

// NewContext returns a context that carries h.
func NewContext(ctx context.Context, h Headers) context.Context {
	if h.Parent == "" {
		return ctx
	}
	return context.WithValue(ctx, key{}, h)
}

// FromContext returns what [NewContext] was given, or zero.
func FromContext(ctx context.Context) Headers {
	h, _ := ctx.Value(key{}).(Headers)
	return h
}
