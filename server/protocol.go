package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/gyregraph/gyre/server/internal/gate"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A Protocol is a way to reach the graphs over HTTP, beside LangGraph's.
// Packages mcp, a2a and agui each mount one.
type Protocol struct {
	// Paths are patterns of [http.ServeMux] without a method, such as "/chat/{graph}".
	Paths []string
	// Serve answers a request as its caller. An error must come before anything
	// is written, and goes to Refuse as [Client.Explain] words it.
	Serve func(w http.ResponseWriter, r *http.Request, client *Client) error
	// Refuse returns the JSON body of an error in the protocol's own form.
	Refuse func(*Refusal) any
}

// Mount serves a protocol. Its requests first pass the same checks as all others:
// of their origin, the key or the user, and the [Limits] on open requests and on
// a body's size and nesting. A client that stops reading is dropped.
func Mount(p Protocol) Option {
	return func(c *config) {
		if len(p.Paths) == 0 || p.Serve == nil || p.Refuse == nil {
			c.mistakes = append(c.mistakes, errors.New("a protocol needs Paths, Serve and Refuse"))
		}
		// A later protocol at the same paths takes the place of an earlier one.
		c.protocols = slices.DeleteFunc(c.protocols, func(q Protocol) bool { return slices.Equal(p.Paths, q.Paths) })
		c.protocols = append(c.protocols, p)
	}
}

// withProtocols returns a handler that passes to rest whatever no protocol claims.
func (s *Server) withProtocols(rest http.Handler) http.Handler {
	if len(s.protocols) == 0 {
		return rest
	}
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	for _, p := range s.protocols {
		m := &mounted{Protocol: p, server: s}
		for _, path := range p.Paths {
			mux.Handle(path, s.gate.Guard(m, m.refuse))
		}
	}
	return mux
}

type mounted struct {
	Protocol
	server *Server
}

func (m *mounted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := m.server.gate.Admit(r, func(caller runs.Caller) error {
		body, err := m.server.gate.ReadBody(w, r)
		if err != nil {
			return err
		}
		body = bytes.TrimPrefix(body, []byte("\uFEFF"))
		if err := m.server.gate.CheckJSON(body); err != nil {
			return err
		}
		checked := *r
		checked.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		return m.Serve(&gate.Writer{ResponseWriter: w}, &checked, m.server.clientOf(caller))
	})
	if err != nil {
		m.refuse(w, r, err)
	}
}

func (m *mounted) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := m.server.explain(r.Context(), err)
	body, _ := encode("body", m.Refuse(refusal)) // the status still tells
	gate.Advise(w.Header(), refusal.Status)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_, _ = w.Write(body) // the client may be gone
}
