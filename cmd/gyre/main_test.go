package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre/cli"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// execute runs the command in this process, checks its exit code, and returns both streams.
func execute(t *testing.T, stdin string, code int, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&out)
	if got := cli.Execute(t.Context(), root); got != code {
		t.Fatalf("%q exited with %d, not %d\n%s", args, got, code, &out)
	}
	return out.String()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in\n%s", part, text)
		}
	}
}

func elsewhere(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"GYRE_DB", "GYRE_API_KEY", "GYRE_MODEL"} {
		t.Setenv(name, "")
	}
}

func TestVersion(t *testing.T) {
	for want, main := range map[string]debug.Module{
		"v1.2.3 go": {Version: "v1.2.3", Sum: "h1:x"},
		"v0.0.0-20270102030405-0123456789ab+dirty go": {Version: "v0.0.0-20270102030405-0123456789ab+dirty"},
		"(devel) go": {Version: "v0.0.0", Replace: &debug.Module{Path: "../gyre", Version: "(devel)"}},
	} {
		if got := describeBuild(&debug.BuildInfo{Main: main}); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if a, b := execute(t, "", 0, "version"), execute(t, "", 0, "--version"); a != b || !strings.HasPrefix(a, "gyre ") {
		t.Errorf("%q and %q", a, b)
	}
}

func TestDraw(t *testing.T) {
	elsewhere(t)
	execute(t, "", 0, "draw", "agent.png")
	if _, err := png.Decode(bytes.NewReader(must(os.ReadFile("agent.png")))); err != nil {
		t.Error(err)
	}
	wantIn(t, execute(t, "", 0, "draw", "-g", "research", "--expand", "-f", "svg"), "<svg", ">outline<")
}

func TestDemo(t *testing.T) {
	elsewhere(t)
	t.Setenv("GYRE_DB", "precious.db")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, w := io.Pipe()
	root := rootCommand()
	root.SetArgs([]string{"demo", "--addr", "127.0.0.1:0"})
	root.SetOut(w)
	exited := make(chan int, 1)
	go func() {
		defer w.Close()
		exited <- cli.Execute(ctx, root)
	}()
	_, url, _ := strings.Cut(strings.TrimSpace(must(bufio.NewReader(output).ReadString('\n'))), " at ")
	read := func(resp *http.Response, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return string(must(io.ReadAll(resp.Body)))
	}
	// converse returns the outcome of each of some runs on a new thread.
	converse := func(graph string, requests ...string) (outcomes []string) {
		var thread struct {
			ID string `json:"thread_id"`
		}
		_ = json.Unmarshal([]byte(read(http.Post(url+"/threads", "application/json", strings.NewReader("{}")))), &thread)
		for _, request := range requests {
			body := strings.NewReader(fmt.Sprintf(`{"assistant_id": %q, %s}`, graph, request))
			outcomes = append(outcomes, read(http.Post(url+"/threads/"+thread.ID+"/runs/wait", "application/json", body)))
		}
		return outcomes
	}

	wantIn(t, read(http.Get(url)), "<script")
	refund := converse("agent", `"input": {"messages": ["Refund order 7"]}`, `"command": {"resume": {"decision": "approve"}}`)
	wantIn(t, refund[0], "__interrupt__", `"tool":"refund"`)
	wantIn(t, refund[1], "Done. Refunded $49 for order 7.")
	wantIn(t, converse("research", `"input": {"topic": "owls"}`)[0], `Report on owls\nA note on owls from news.`)
	wantIn(t, converse("review", `"input": {}`, `"command": {"resume": {"accept": false, "feedback": "dates"}}`, `"command": {"resume": {"accept": true}}`)[2],
		"Also: dates", `"published":true`)

	if stop(); <-exited != 0 || len(must(os.ReadDir("."))) > 0 {
		t.Error("the demo failed, or left files")
	}
}

// TestChatWithMCP has a local server for each of the model and the tool.
func TestChatWithMCP(t *testing.T) {
	elsewhere(t)
	var calls atomic.Int32
	tools := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(tools, &sdk.Tool{Name: "time", Description: "Tells the time."}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		calls.Add(1)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "noon"}}}, nil, nil
	})
	toolServer := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil))
	defer toolServer.Close()
	modelServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		choice := `"delta":{"content":"I have no clock."},"finish_reason":"stop"`
		if body := string(must(io.ReadAll(r.Body))); strings.Contains(body, "noon") {
			choice = `"delta":{"content":"It is noon."},"finish_reason":"stop"`
		} else if strings.Contains(body, "clock_time") {
			choice = `"delta":{"tool_calls":[{"index":0,"id":"c1","function":{"name":"clock_time","arguments":"{}"}}]},"finish_reason":"tool_calls"`
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,%s}]}\n\ndata: [DONE]\n\n", choice)
	}))
	defer modelServer.Close()
	t.Setenv("DEEPSEEK_BASE_URL", "")
	t.Setenv("DEEPSEEK_API_KEY", "")
	if err := os.WriteFile("mcp.json", fmt.Appendf(nil, "\ufeff{\r\n\"mcpServers\": {\"clock\": {\"url\": %q}}}", toolServer.URL), 0o600); err != nil {
		t.Fatal(err)
	}

	wantIn(t, execute(t, "", cli.ExitUsage, "chat"), "GYRE_MODEL")
	t.Setenv("GYRE_MODEL", "deepseek:test")
	wantIn(t, execute(t, "", cli.ExitFailed, "chat"), "DEEPSEEK_API_KEY")
	t.Setenv("DEEPSEEK_BASE_URL", modelServer.URL)
	t.Setenv("DEEPSEEK_API_KEY", "sk-test")
	wantIn(t, execute(t, "When?", 0, "chat"), "I have no clock.")
	wantIn(t, execute(t, "When?", cli.ExitPaused, "chat", "--mcp", "mcp.json", "-t", "t"), "? Call clock_time", "gyre chat --mcp mcp.json --thread t")
	if calls.Load() != 0 {
		t.Error("the tool ran without approval")
	}
	wantIn(t, execute(t, "yes", 0, "chat", "--mcp", "mcp.json", "-t", "t"), "It is noon.")
	wantIn(t, execute(t, "When?", 0, "chat", "--mcp", "mcp.json", "--yes"), "It is noon.")
	wantIn(t, execute(t, "", 0, "threads", "show", "t"), "It is noon.")
}
