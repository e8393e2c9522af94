package mcp_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/tool/mcp"
)

// listing serves the shop with its list of tools changed.
func listing(t *testing.T, change func(*sdk.ListToolsResult)) mcp.Server {
	server := shop()
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if list, ok := req.(*sdk.ListToolsRequest); ok && list.Params != nil {
				list.Params.Cursor = ""
			}
			result, err := next(ctx, method, req)
			if list, ok := result.(*sdk.ListToolsResult); ok {
				change(list)
			}
			return result, err
		}
	})
	web := httptest.NewServer(handlerOf(server, styles["json"]))
	t.Cleanup(web.Close)
	return mcp.Server{URL: web.URL}
}

func TestNoListOfToolsHasANameTwice(t *testing.T) {
	sloppy := listing(t, func(list *sdk.ListToolsResult) {
		list.Tools = append(list.Tools, list.Tools[0], &sdk.Tool{InputSchema: map[string]any{"type": "object"}})
	})
	want := []string{"orders", "twice", "unlock", "wrapped"}
	if got := dial(t, sloppy).Tools().Names(); !slices.Equal(got, want) {
		t.Errorf("one server has %q", got)
	}

	client, err := mcp.Connect(t.Context(), sloppy, sloppy)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if tools, err := client.CurrentTools(t.Context()); err != nil || !slices.Equal(tools.Names(), want) {
		t.Errorf("two servers have %q: %v", tools.Names(), err)
	}
}

func TestAnEndlessListOfToolsIsRefused(t *testing.T) {
	for size, want := range map[int]string{1: "over 1000 pages", 4 << 20: "larger than 32 MiB"} {
		var page atomic.Int64
		endless := listing(t, func(list *sdk.ListToolsResult) {
			name := fmt.Sprint("tool", page.Add(1))
			list.Tools = []*sdk.Tool{{Name: name, Description: strings.Repeat("x", size), InputSchema: map[string]any{"type": "object"}}}
			list.NextCursor = name
		})
		if _, err := mcp.Connect(t.Context(), endless); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
