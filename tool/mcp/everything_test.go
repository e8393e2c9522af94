package mcp_test

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/tool"
	"github.com/gyregraph/gyre/tool/mcp"
)

// everything is the command of the npm package @modelcontextprotocol/server-everything.
const everything = "mcp-server-everything"

func TestEverythingOverStdio(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", secret)
	tools := connect(t, mcp.Server{Command: testenv.Program(t, everything), Env: map[string]string{"GIVEN": "on-purpose"}})
	exercise(t, tools)
	env, err := find(t, tools, "get-env").Call(t.Context(), nil, "{}")
	if !strings.Contains(env.Text, "on-purpose") || strings.Contains(env.Text, secret) {
		t.Errorf("its environment is %s, %v", env.Text, err)
	}
}

func TestEverythingOverHTTP(t *testing.T) {
	// The server has no setting to keep to the loopback interface and pick a free port.
	const onLoopback = `data:text/javascript,import {Server} from "node:net"; const {listen} = Server.prototype;
		Server.prototype.listen = function () { return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port)) }`
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "node"), "--import", onLoopback, testenv.Program(t, everything), "streamableHttp")
	cmd.Env = []string{"NO_COLOR=1"}
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = input
	if err := errors.Join(cmd.Start(), input.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Wait(), output.Close() })
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			exercise(t, connect(t, mcp.Server{URL: "http://127.0.0.1:" + port + "/mcp"}))
			return
		}
	}
	t.Fatal("the server did not start")
}

func find(t *testing.T, tools tool.Set, name string) *tool.Tool {
	i := slices.Index(tools.Names(), name)
	if i < 0 {
		t.Fatalf("no %s in %v", name, tools.Names())
	}
	return tools[i]
}

func exercise(t *testing.T, tools tool.Set) {
	if schema := string(find(t, tools, "get-sum").Spec().Schema); !strings.Contains(schema, `"required":["a","b"]`) {
		t.Error(schema)
	}
	for _, c := range []struct {
		name, args, want string
		failed           bool
	}{
		{"get-sum", `{"a":2,"b":3}`, "is 5", false},
		{"echo", `{"message":"日本 <b>"}`, "日本 <b>", false},
		{"get-sum", `{"a":"two"}`, "validation", true},
		{"get-structured-content", `{"location":"Chicago"}`, `"temperature"`, false},
		{"get-resource-links", `{"count":1}`, "](demo://", false},
		{"get-resource-reference", `{"resourceType":"Text","resourceId":1}`, "plaintext resource", false},
		{"get-resource-reference", `{"resourceType":"Blob","resourceId":2}`, "base64 blob", false},
	} {
		got, err := find(t, tools, c.name).Call(t.Context(), nil, c.args)
		if err != nil || got.IsError != c.failed || !strings.Contains(got.Text, c.want) {
			t.Errorf("%s: got %+v, %v; want %s", c.name, got, err, c.want)
		}
	}

	got, err := find(t, tools, "get-tiny-image").Call(t.Context(), nil, "")
	if !slices.ContainsFunc(got.Blocks, func(b chat.Block) bool {
		return b.Type == chat.BlockImage && strings.HasPrefix(b.Base64, "iVBORw0KGgo")
	}) {
		t.Errorf("no PNG in %+v, %v", got, err)
	}

	// The call ends as soon as its first progress has come through. If this
	// process is held up, the result may overtake it, and the call is made again.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var progress []any
	ctx = tool.OnProgress(ctx, func(value any) { progress = append(progress, value); cancel() })
	long := find(t, tools, "trigger-long-running-operation")
	for try := 0; try < 10 && progress == nil; try++ {
		_, err = long.Call(ctx, nil, `{"duration":1,"steps":10}`)
	}
	if len(progress) == 0 || progress[0] != (mcp.Progress{Done: 1, Total: 10}) {
		t.Errorf("got the progress %v, and %v", progress, err)
	}
	if _, err := long.With(tool.Timeout(time.Nanosecond)).Call(t.Context(), nil, `{"duration":2}`); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("past its timeout: %v", err)
	}
}
