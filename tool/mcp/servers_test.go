package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/mcp"
)

const orderedSchema = `{"type":"object","properties":{"reasoning":{"type":"string"},"answer":{"type":"string"}}}`

func text(s string) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: s}} }

func addTool(server *sdk.Server, name string, hints *sdk.ToolAnnotations, fn func(*sdk.CallToolRequest) *sdk.CallToolResult) {
	server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(orderedSchema), Annotations: hints},
		func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return fn(req), nil })
}

// shop has tools with hints and structured results, and one that adds another.
func shop() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, &sdk.ServerOptions{Instructions: "Look before you refund."})
	giving := func(says, data string) func(*sdk.CallToolRequest) *sdk.CallToolResult {
		return func(*sdk.CallToolRequest) *sdk.CallToolResult {
			return &sdk.CallToolResult{Content: text(says), StructuredContent: json.RawMessage(data)}
		}
	}
	addTool(server, "orders", &sdk.ToolAnnotations{ReadOnlyHint: true}, giving("Found 2 orders", `{"ids":[9007199254740993,2],"all":true}`))
	addTool(server, "twice", &sdk.ToolAnnotations{DestructiveHint: new(false)}, giving(`{ "a": 1 }`, `{"a":1}`))
	addTool(server, "wrapped", nil, giving("Done.", `{"result":"Done."}`))
	addTool(server, "unlock", nil, func(req *sdk.CallToolRequest) *sdk.CallToolResult {
		addTool(server, "refund", nil, giving("Refunded.", `{}`))
		return &sdk.CallToolResult{Content: text(string(req.Params.Arguments))}
	})
	return server
}

// styles are the ways to serve HTTP. A stateful server speaks the protocol of 2025.
var styles = map[string]*sdk.StreamableHTTPOptions{
	"stateful":  {},
	"json":      {JSONResponse: true},
	"stateless": {Stateless: true},
}

func handlerOf(server *sdk.Server, options *sdk.StreamableHTTPOptions) http.HandlerFunc {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options).ServeHTTP
}

func dial(t *testing.T, server mcp.Server) *mcp.Client {
	t.Helper()
	client, err := mcp.Connect(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func wantText(t *testing.T, tools tool.Set, name, args, want string) {
	t.Helper()
	if got, err := find(t, tools, name).Call(t.Context(), nil, args); err != nil || got.Text != want {
		t.Errorf("%s gives %q, %v; want %q", name, got.Text, err, want)
	}
}

func TestWhatAServerSaysReachesTheModel(t *testing.T) {
	for style, options := range styles {
		t.Run(style, func(t *testing.T) {
			client := dial(t, mcp.Server{Name: "s", URL: listen(t, handlerOf(shop(), options))})
			tools := client.Tools()
			wantText(t, tools, "s_orders", "", "Found 2 orders\n"+`{"ids":[9007199254740993,2],"all":true}`)
			wantText(t, tools, "s_twice", "", `{ "a": 1 }`)
			wantText(t, tools, "s_wrapped", "", "Done.")
			wantText(t, tools, "s_unlock", `{"reasoning":"r","answer":null}`, `{"reasoning":"r"}`)

			if got := client.Instructions(); !strings.Contains(got, "s_:\nLook before you refund.") {
				t.Errorf("the instructions are %q", got)
			}
			for name, want := range map[string]tool.Hints{"s_orders": {ReadOnly: true}, "s_twice": {}, "s_wrapped": {Destructive: true}} {
				if got := find(t, tools, name).Hints(); got != want {
					t.Errorf("%s has the hints %+v", name, got)
				}
			}
			current, err := client.CurrentTools(t.Context())
			if err != nil || !slices.Contains(current.Names(), "s_refund") {
				t.Errorf("after a change the tools are %v, %v", current.Names(), err)
			}
			for _, listed := range slices.Concat(tools, current) {
				if got := string(listed.Spec().Schema); got != orderedSchema {
					t.Errorf("%s has the schema %s", listed.Name(), got)
				}
			}
		})
	}
}

func TestAForgottenSessionIsReplacedHoweverTheServerSaysSo(t *testing.T) {
	for status, message := range map[int]string{404: "Session not found", 400: "Bad Request: No valid session ID provided"} {
		var forgotten, latest atomic.Value
		serve := handlerOf(shop(), nil)
		client := dial(t, mcp.Server{URL: listen(t, func(w http.ResponseWriter, r *http.Request) {
			id := r.Header.Get("Mcp-Session-Id")
			if id == forgotten.Load() {
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(status)
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":%q}}`, message)
				return
			}
			latest.Store(id)
			serve(w, r)
		})})
		for range 2 {
			forgotten.Store(latest.Load())
			wantText(t, client.Tools(), "wrapped", "", "Done.")
		}
	}
}

func TestAServerMayPrintBetweenMessages(t *testing.T) {
	const script = `echo 'Welcome!'; echo '{"level":"info"}'; printf 'Starting... '; exec "$0"`
	tools := connect(t, mcp.Server{Command: testenv.Program(t, "sh"), Args: []string{"-c", script, testenv.Program(t, everything)}})
	wantText(t, tools, "echo", `{"message":"hi"}`, "Echo: hi")
	if got := string(find(t, tools, "get-annotated-message").Spec().Schema); strings.Index(got, "messageType") > strings.Index(got, "includeImage") {
		t.Errorf("the schema was sorted: %s", got)
	}
}

// rotating hands out a new token for each request.
type rotating struct{ issued atomic.Int64 }

func (r *rotating) Token() (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: fmt.Sprint(r.issued.Add(1))}, nil
}

// signIn has a token only once a server has asked for one.
type signIn struct {
	rotating
	asked atomic.Bool
}

func (s *signIn) TokenSource(context.Context) (oauth2.TokenSource, error) {
	if !s.asked.Load() {
		return nil, nil
	}
	return &s.rotating, nil
}

func (s *signIn) Authorize(_ context.Context, _ *http.Request, res *http.Response) error {
	s.asked.Store(true)
	return res.Body.Close()
}

func TestTokensRotate(t *testing.T) {
	for _, server := range []mcp.Server{
		{HTTPClient: &http.Client{Transport: &oauth2.Transport{Source: &rotating{}}}},
		{OAuth: &signIn{}},
	} {
		var last atomic.Value
		serve := handlerOf(shop(), nil)
		server.URL = listen(t, func(w http.ResponseWriter, r *http.Request) {
			if token := r.Header.Get("Authorization"); token == "" || last.Swap(token) == token {
				http.Error(w, "expired", http.StatusUnauthorized)
				return
			}
			serve(w, r)
		})
		wantText(t, connect(t, server), "wrapped", "", "Done.")

		elsewhere := listen(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.Header.Get("Authorization") != "" {
				t.Error("a token followed a redirect")
			}
			w.WriteHeader(http.StatusTeapot)
		})
		server.URL = listen(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP)
		if _, err := mcp.Connect(t.Context(), server); err == nil {
			t.Error("connected to a teapot")
		}
	}
}
