// Package api is the server's HTTP surface: LangGraph's routes, and the guards
// in front of them.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/runs"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// Config is what an [API] is made of.
type Config struct {
	Runs *runs.Service
	Log  *slog.Logger
	Page http.Handler // for GET requests that no route matches, or nil

	Key          string
	Authenticate func(*http.Request) (identity string, err error)
	Origins      []string

	Body                        int64
	Nesting, PageSize, Requests int
}

// An API is an http.Handler.
type API struct {
	Config
	mux      *http.ServeMux
	decoding json.Options
	open     atomic.Int64 // requests in progress
	leaving  atomic.Bool
}

// New returns the handler for all routes.
func New(config Config) *API {
	a := &API{Config: config, mux: http.NewServeMux(), decoding: decoding(config.PageSize)}
	for _, r := range a.routes() {
		a.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { a.serve(&r, w, request) })
	}
	a.mux.HandleFunc("/", a.unrouted)
	return a
}

func (a *API) routes() []route {
	return slices.Concat(a.metaRoutes(), a.assistantRoutes(), a.threadRoutes(), a.stateRoutes(),
		a.runRoutes(), a.streamRoutes(), a.protocolRoutes(), a.cronRoutes(), a.storeRoutes())
}

// Leave refuses new runs from now on, and makes the readiness check fail.
func (a *API) Leave() { a.leaving.Store(true) }

// A route is one operation. Its types also describe it in OpenAPI.
type route struct {
	pattern, summary string
	query            []string // the parameters that it takes
	public           bool
	in, out          reflect.Type
	run              func(*call) error
}

type (
	// none is the body of a request or a response that has none.
	none struct{}
	// A stream is a response that its handler has written as server-sent events.
	stream struct{}
	// written is a JSON response of type T that its handler has written.
	written[T any] struct{}
)

func (stream) shape() reflect.Type     { return nil }
func (written[T]) shape() reflect.Type { return reflect.TypeFor[T]() }

type selfWriting interface{ shape() reflect.Type }

// op makes a route of a function from a request's body to a response's.
func op[In, Out any](pattern, summary string, fn func(*call, *In) (Out, error), query ...string) route {
	r := route{pattern: pattern, summary: summary, query: query, in: reflect.TypeFor[In](), out: reflect.TypeFor[Out]()}
	r.run = func(c *call) error {
		in := new(In)
		if err := c.decode(in); err != nil {
			return err
		}
		out, err := fn(c, in)
		if err != nil {
			return err
		}
		switch any(out).(type) {
		case selfWriting:
			return nil
		case none:
			c.start(http.StatusNoContent, "")
			return nil
		}
		return c.reply(http.StatusOK, out)
	}
	return r
}

func public(r route) route {
	r.public = true
	return r
}

// A call is one request on its way through a route.
type call struct {
	*API
	ctx     context.Context
	w       http.ResponseWriter
	r       *http.Request
	owner   string
	query   url.Values
	started bool // the status has been sent

	// The ids in the path, checked and in lower case.
	threadID, runID, cronID string
}

func (a *API) serve(r *route, w http.ResponseWriter, request *http.Request) {
	c := &call{API: a, ctx: request.Context(), w: w, r: request}
	var err error
	if !r.public {
		defer a.open.Add(-1)
		c.owner, err = a.admit(request, a.open.Add(1))
	}
	if err == nil {
		err = c.parse(r)
	}
	if err == nil {
		err = r.run(c)
	}
	if err != nil {
		c.fail(err)
	}
}

// parse checks the path and the query.
func (c *call) parse(r *route) (err error) {
	for name, id := range map[string]*string{"thread_id": &c.threadID, "run_id": &c.runID, "cron_id": &c.cronID} {
		if strings.Contains(r.pattern, name) {
			if *id, err = parseID(name, c.r.PathValue(name)); err != nil {
				return err
			}
		}
	}
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return wire.Refuse(http.StatusBadRequest, "the query is malformed: %v", err)
	}
	for name := range c.query {
		// Python's client sends options that were not given as empty ones.
		if !slices.Contains(r.query, name) && c.query.Get(name) != "" {
			return wire.Unsupported(name)
		}
	}
	return nil
}

func parseID(field, text string) (string, error) {
	id, ok := uid.Canonical(text)
	if !ok {
		return "", wire.Invalid(field, "%q is not a UUID", text)
	}
	return id, nil
}

// problem is the body of an error. Clients differ in which member they show.
type problem struct {
	Detail  string `json:"detail"`
	Message string `json:"message"`
}

func (c *call) fail(err error) {
	fault := c.explain(err)
	if c.started {
		if !errors.Is(err, errGone) {
			c.breakOff()
		}
		return
	}
	switch fault.Status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		c.w.Header().Set("Retry-After", "1")
	}
	_ = c.reply(fault.Status, problem{fault.Message, fault.Message}) // the client may be gone
}

// explain returns what a client may know of an error, and logs the rest.
func (c *call) explain(err error) *wire.Fault {
	if fault, ok := errors.AsType[*wire.Fault](err); ok {
		return &wire.Fault{Status: fault.Status, Message: strings.ToValidUTF8(fault.Message, "\uFFFD")}
	}
	if errors.Is(err, runs.ErrStopped) {
		return &wire.Fault{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	if c.ctx.Err() == nil && !errors.Is(err, errGone) {
		c.Log.Error("a request failed", "route", c.r.Pattern, "path", c.r.URL.Path, "error", err)
	}
	return &wire.Fault{Status: http.StatusInternalServerError, Message: "internal error: the server's log has the cause"}
}

func (a *API) unrouted(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		probe := *r
		probe.Method = method
		if _, pattern := a.mux.Handler(&probe); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	c := &call{API: a, ctx: r.Context(), w: w, r: r}
	switch {
	case allowed != nil:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		c.fail(wire.Refuse(http.StatusMethodNotAllowed, "%s %s is not supported by this server", r.Method, r.URL.Path))
	case a.Page != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		a.Page.ServeHTTP(w, r)
	default:
		c.fail(wire.NotFound("route", r.URL.Path))
	}
}
