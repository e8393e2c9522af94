// Package mcp serves each graph as a tool in the Model Context Protocol, at /mcp
// or on standard input and output. To call the tools of other MCP servers, use
// package tool/mcp.
//
// A call is a durable run. No process keeps a session, so any of several can answer.
package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// An Option changes how the protocol is served.
type Option func(*config)

type config struct{ modelMayApprove bool }

// ModelMayApprove lets a client without forms approve a tool's call in the arguments
// that its model writes. Use it only if the client shows each of those to its user first.
// Questions for a role are never answered through this protocol.
func ModelMayApprove() Option { return func(c *config) { c.modelMayApprove = true } }

func newConfig(options []Option) config {
	var c config
	for _, option := range options {
		option(&c)
	}
	return c
}

// Serve is the option that adds the protocol to a server.
func Serve(options ...Option) server.Option {
	return server.Mount(server.Protocol{Paths: []string{"/mcp"}, Serve: newConfig(options).serve, Refuse: bridge.RefuseRPC})
}

// Stdio serves one client, which has started this program, until it closes in or ctx ends.
func Stdio(ctx context.Context, client *server.Client, in io.Reader, out io.Writer, options ...Option) error {
	transport := &sdk.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}}
	return newConfig(options).newServer(client, "").Run(ctx, transport)
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// newServer returns a server for one caller. A key, unless empty, is for the run of its one call.
func (c config) newServer(client *server.Client, key string) *sdk.Server {
	options := &sdk.ServerOptions{Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}}
	s := sdk.NewServer(&sdk.Implementation{Name: "gyre", Version: "1"}, options)
	for _, graph := range client.Graphs() {
		t := c.newTool(client, &graph, key)
		s.AddTool(t.describe(), t.call)
	}
	return s
}

const sessionHeader = "Mcp-Session-Id"

func (c config) serve(w http.ResponseWriter, r *http.Request, client *server.Client) error {
	if err := bridge.Only(http.MethodPost, w, r); err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	if !json.Valid(body) {
		return &server.Refusal{Status: http.StatusBadRequest, Message: "the body is not valid JSON"}
	}
	if bytes.TrimSpace(body)[0] == '[' { // its calls would all count as one request
		return &server.Refusal{Status: http.StatusBadRequest, Message: "a batch is not served: send one message in each request"}
	}
	key, err := trackSession(w, r, body, client)
	if err != nil {
		return err
	}
	options := &sdk.StreamableHTTPOptions{
		Stateless:                    true,
		PropagateRequestCancellation: true,
		// The server has made these checks, as its options say.
		DisableLocalhostProtection: true,
		MaxRequestBodyBytes:        -1,
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	forCaller := func(*http.Request) *sdk.Server { return c.newServer(client, key) }
	sdk.NewStreamableHTTPHandler(forCaller, options).ServeHTTP(w, r)
	return nil
}

// trackSession lets a client of 2025 cancel, which it does in a request of its own
// that may reach another process. It is given a session's id, and with the id of
// a call that makes the key of the call's run.
func trackSession(w http.ResponseWriter, r *http.Request, body []byte, client *server.Client) (key string, err error) {
	var message struct {
		ID     json.RawMessage `json:"id"`
		Method string          `json:"method"`
		Params struct {
			RequestID json.RawMessage `json:"requestId"`
		} `json:"params"`
	}
	_ = codec.Unmarshal(body, &message) // the SDK says what is wrong with it
	session := r.Header.Get(sessionHeader)
	keyOf := func(call json.RawMessage) string { return "mcp " + session + " " + string(call) }
	switch {
	case message.Method == "initialize":
		w.Header().Set(sessionHeader, uid.New())
		w.Header().Add("Access-Control-Expose-Headers", sessionHeader)
	case session == "":
	case message.Method == "tools/call":
		return keyOf(message.ID), nil
	case message.Method == "notifications/cancelled":
		run, err := client.Run(r.Context(), client.RunID(keyOf(message.Params.RequestID)))
		if err == nil {
			err = run.Cancel(r.Context())
		}
		if err != nil && client.Explain(r.Context(), err).Status != http.StatusNotFound {
			return "", err
		}
	}
	return "", nil
}
