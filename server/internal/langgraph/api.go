// Package langgraph is the front end that speaks LangGraph's HTTP protocol. It
// turns each request into calls of a [runs.Client], and their results into
// LangGraph's shapes. Package wire has the shapes of runs and states, and
// package render makes the streams.
package langgraph

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/inspect"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// Config is what an [API] is made of.
type Config struct {
	Runs      *runs.Service
	Gate      *gate.Gate
	Inspector *inspect.Inspector
	Page      http.Handler // for GET requests that no route matches, or nil
	PageSize  int          // the most items in a page or a batch
}

// An API is an http.Handler.
type API struct {
	Config
	http.Handler
	mux      *http.ServeMux
	decoding json.Options
}

// New returns the handler for all routes.
func New(config Config) *API {
	a := &API{Config: config, mux: http.NewServeMux(), decoding: decoding(config.PageSize)}
	for _, r := range a.routes() {
		a.mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { a.serve(&r, w, request) })
	}
	a.mux.HandleFunc("/", a.unrouted)
	a.Handler = a.Gate.Guard(a.mux, func(w http.ResponseWriter, r *http.Request, err error) { a.newCall(w, r).fail(err) })
	return a
}

func (a *API) routes() []route {
	return slices.Concat(a.metaRoutes(), a.assistantRoutes(), a.threadRoutes(), a.stateRoutes(), a.inspectRoutes(), a.workbenchRoutes(),
		a.runRoutes(), a.inboxRoutes(), a.waitingRoutes(), a.streamRoutes(), a.protocolRoutes(), a.cronRoutes(), a.storeRoutes())
}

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
	// A download is a response that its handler has written as plain bytes.
	download struct{}
	// written is a JSON response of type T that its handler has written.
	written[T any] struct{}
)

func (stream) shape() reflect.Type     { return nil }
func (download) shape() reflect.Type   { return nil }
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
	ctx        context.Context
	w          http.ResponseWriter
	r          *http.Request
	client     *runs.Client // nil on a public route
	query      url.Values
	started    bool        // the status has been sent
	references bool        // the client prefers attachments by reference
	out        gate.Writer // w, for the body

	// The ids in the path, checked and in lower case.
	threadID, runID, cronID string
}

func (a *API) newCall(w http.ResponseWriter, r *http.Request) *call {
	return &call{API: a, ctx: r.Context(), w: w, r: r, out: gate.Writer{ResponseWriter: w}, references: prefersReferences(r)}
}

func (a *API) serve(r *route, w http.ResponseWriter, request *http.Request) {
	c := a.newCall(w, request)
	var err error
	if r.public {
		err = c.follow(r)
	} else {
		err = a.Gate.Admit(request, func(caller runs.Caller) error {
			c.client = a.Runs.As(caller)
			return c.follow(r)
		})
	}
	if err != nil {
		c.fail(err)
	}
}

// follow checks the path and the query, and then does what the route does.
func (c *call) follow(r *route) error {
	if err := c.parsePath(r); err != nil {
		return err
	}
	if err := c.parseQuery(r); err != nil {
		return err
	}
	return r.run(c)
}

func (c *call) parsePath(r *route) error {
	ids := []struct {
		name string
		into *string
	}{{"thread_id", &c.threadID}, {"run_id", &c.runID}, {"cron_id", &c.cronID}}
	for _, id := range ids {
		if !strings.Contains(r.pattern, id.name) {
			continue
		}
		parsed, err := parseID(id.name, c.r.PathValue(id.name))
		if err != nil {
			return err
		}
		*id.into = parsed
	}
	return nil
}

func (c *call) parseQuery(r *route) error {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(c.r.URL.RawQuery)
	if err != nil {
		return fault.New(fault.KindMalformed, "the query is malformed: %v", err)
	}
	for name := range query {
		// Python's client sends options that were not given as empty ones.
		if !slices.Contains(r.query, name) && query.Get(name) != "" {
			return unsupported(name)
		}
	}
	c.query = query
	return nil
}

func parseID(field, text string) (string, error) {
	id, ok := uid.Canonical(text)
	if !ok {
		return "", fault.Invalid(field, "%q is not a UUID", text)
	}
	return id, nil
}

// parseIDs checks a list of ids, and puts them in lower case.
func (c *call) parseIDs(field string, ids []string) error {
	if len(ids) > c.PageSize {
		return fault.Invalid(field, "has more than %d ids", c.PageSize)
	}
	for i, text := range ids {
		id, err := parseID(field, text)
		if err != nil {
			return err
		}
		ids[i] = id
	}
	return nil
}

// whileSignedIn ends the call's context once its caller has signed out.
func (c *call) whileSignedIn() (stop func()) {
	c.ctx, stop = c.Gate.WhileSignedIn(c.r, c.client.Caller())
	return stop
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
	c := a.newCall(w, r)
	switch {
	case allowed != nil:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		c.refuse(http.StatusMethodNotAllowed, fmt.Sprintf("%s %s is not supported by this server", r.Method, r.URL.Path))
	case a.Page != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		a.Page.ServeHTTP(w, r)
	default:
		c.fail(fault.NotFound("route", r.URL.Path))
	}
}
