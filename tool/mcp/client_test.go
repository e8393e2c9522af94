package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/mcp"
)

const secret = "s3cret-key-123"

func connect(t *testing.T, server mcp.Server) tool.Set {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the connections must outlive it
	client, err := mcp.Connect(ctx, server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client.Tools()
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// pagedServer has the tools t0 to t4, two to a page. All fail.
func pagedServer() http.Handler {
	server := sdk.NewServer(&sdk.Implementation{Name: "paged"}, &sdk.ServerOptions{PageSize: 2})
	for i := range 5 {
		sdk.AddTool(server, &sdk.Tool{Name: fmt.Sprint("t", i)}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return nil, nil, errors.New("out of order")
		})
	}
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func TestPagesFiltersAndErrorResults(t *testing.T) {
	url := listen(t, pagedServer().ServeHTTP)
	tools := connect(t, mcp.Server{Name: "s", URL: url, Except: []string{"t1"}})
	if got := tools.Names(); !slices.Equal(got, []string{"s_t0", "s_t2", "s_t3", "s_t4"}) {
		t.Fatal(got)
	}
	if got, err := tools[3].Call(t.Context(), nil, "{}"); err != nil || !got.IsError || got.Text != "out of order" {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := connect(t, mcp.Server{URL: url, Only: []string{"t4"}}).Names(); !slices.Equal(got, []string{"t4"}) {
		t.Error(got)
	}
}

func TestAServerThatRestartedIsDialledAgain(t *testing.T) {
	var current atomic.Value
	current.Store(pagedServer())
	url := listen(t, func(w http.ResponseWriter, r *http.Request) { current.Load().(http.Handler).ServeHTTP(w, r) })
	client, err := mcp.Connect(t.Context(), mcp.Server{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	call := func() error {
		_, err := client.Tools()[0].Call(t.Context(), nil, "{}")
		return err
	}
	current.Store(pagedServer())
	if err := call(); err != nil {
		t.Fatal(err)
	}
	if client.Close(); call() == nil {
		t.Error("a closed client dialled again")
	}
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	paged := pagedServer()
	elsewhere := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "" {
			t.Error("the key followed a redirect")
		}
		paged.ServeHTTP(w, r)
	})
	origin := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != secret {
			t.Error("no key")
		}
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	})
	connect(t, mcp.Server{URL: origin, Headers: map[string]string{"X-Key": secret}})
}

func TestFailuresNameTheCauseAndNoKey(t *testing.T) {
	hangUp := listen(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the client may see a reset instead
		panic(http.ErrAbortHandler)
	})
	echoing := func(args ...string) mcp.Server {
		return mcp.Server{Command: testenv.Program(t, "sh"), Args: append([]string{"-c", `echo "$@" >&2`, "sh"}, args...)}
	}
	for want, server := range map[string]mcp.Server{
		"EOF":                       {URL: hangUp + "/mcp?key=" + secret},
		"executable file not found": {Command: "gyre-no-such-program"},
		"it printed: bad key":       {Command: testenv.Program(t, "sh"), Args: []string{"-c", `echo bad key $KEY >&2`}, Env: map[string]string{"KEY": secret}},
		"either a command or a URL": {},
		"--api-key [hidden]":        echoing("--api-key", secret),
		"--token=[hidden]":          echoing("--token=" + secret),
		"ada:[hidden]@db":           echoing("postgres://ada:" + secret + "@db/shop"),
	} {
		server.Name = "mine"
		_, err := mcp.Connect(t.Context(), server)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, `"mine"`) || strings.Contains(got, secret) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func Example() {
	ctx := context.Background()
	servers, err := mcp.Load("mcp.json")
	if err != nil {
		log.Fatal(err)
	}
	client, err := mcp.Connect(ctx, servers...)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	tools := client.Tools()
	fmt.Println(tools.Names())
}
