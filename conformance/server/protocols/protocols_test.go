// Package protocols_test has the tests that need a server of their own. The files beside it drive any server.
package protocols_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/conformance/server/fixture/graphs"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDB(t *testing.T) *sqlite.DB {
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "gyre.db")))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func start(t *testing.T, db *sqlite.DB, others ...gyre.Hostable) *server.Server {
	quiet := server.Logger(slog.New(slog.DiscardHandler))
	limits := server.WithLimits(server.Limits{Body: 1 << 10})
	srv := must(server.New(db, append(must(graphs.All()), others...), quiet, limits, mcp.Serve(), a2a.Serve(), agui.Serve()))
	t.Cleanup(func() { _ = srv.Shutdown(context.Background()) })
	return srv
}

func post(t *testing.T, srv http.Handler, path, body string, header ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost"+path, strings.NewReader(body))
	request.RemoteAddr = "127.0.0.1:1"
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response := httptest.NewRecorder()
	srv.ServeHTTP(response, request)
	return response
}

func rpc(t *testing.T, srv http.Handler, graph, method, params string) string {
	return post(t, srv, "/a2a/"+graph, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":`+params+`}`).Body.String()
}

func TestAProgramPostsSignalsAndFollows(t *testing.T) {
	t.Parallel()
	type order struct {
		Notes []string `json:"notes" gyre:"append"`
	}
	pay := func(ctx context.Context, s *order) (gyre.Update, error) {
		by, err := gyre.Receive[string](ctx, "paid")
		return gyre.Append(&s.Notes, "paid by "+by), err
	}
	shop := must(gyre.New[order]().AddNode("pay", pay).AddEdge(gyre.Start, "pay").AddEdge("pay", gyre.End).Compile(gyre.WithName("shop")))
	srv := start(t, newDB(t), shop)
	ctx := t.Context()
	conversation := srv.Operator().Conversation("shop", "order 7")
	request := server.Request{Input: order{}, Key: "once"}
	run := must(conversation.Start(ctx, request))
	check(t, run.Wait(ctx))
	if again := must(conversation.Start(ctx, request)); run.Status != server.Paused || again.ID != run.ID || !again.Repeated {
		t.Fatalf("got %+v, and again %+v", run, again)
	}
	_, err := srv.As("bob").Run(ctx, run.ID)
	if refusal, ok := errors.AsType[*server.Refusal](err); !ok || refusal.Status != http.StatusNotFound {
		t.Errorf("another user got %v", err)
	}
	check(t, must(srv.Operator().Thread(ctx, run.Thread)).Signal(ctx, "paid", "card", ""))
	check(t, conversation.Post(ctx, order{Notes: []string{"gift"}}, ""))
	for {
		state := string(must(conversation.State(ctx)).State)
		if strings.Contains(state, "paid by card") && strings.Contains(state, "gift") {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func TestATaskOutlastsARestart(t *testing.T) {
	t.Parallel()
	nap := must(gyre.NewEntrypoint("nap", func(ctx context.Context, word string) (string, error) {
		return word + "!", gyre.Sleep(ctx, 300*time.Millisecond)
	}))
	db := newDB(t)
	first := start(t, db, nap)
	send := func(srv http.Handler, graph, members, config string) gjson.Result {
		params := `{"configuration":{` + config + `},"message":{"messageId":"m","role":"ROLE_USER",` + members + `}}`
		return gjson.Get(rpc(t, srv, graph, "SendMessage", params), "result.task")
	}
	asks := send(first, "approval", `"parts":[{"data":{}}]`, "").Get("id").Raw
	sleeps := send(first, "nap", `"parts":[{"text":"up"}]`, `"returnImmediately":true`).Get("id").Raw
	check(t, first.Shutdown(t.Context()))

	second := start(t, db, nap)
	rpc(t, second, "nap", "SubscribeToTask", `{"id":`+sleeps+`}`) // returns once the task has ended
	if got := rpc(t, second, "nap", "GetTask", `{"id":`+sleeps+`}`); gjson.Get(got, "result.artifacts.0.parts.0.data").Str != "up!" {
		t.Errorf("the sleeping task became %s", got)
	}
	if got := rpc(t, second, "approval", "ListTasks", `{"status":"TASK_STATE_INPUT_REQUIRED"}`); gjson.Get(got, "result.tasks.0.id").Raw != asks {
		t.Errorf("listed %s", got)
	}
	if done := send(second, "approval", `"taskId":`+asks+`,"parts":[{"text":"fine"}]`, ""); done.Get("status.state").Str != "TASK_STATE_COMPLETED" {
		t.Errorf("the asking task became %s", done)
	}
}

func TestAWithdrawnTurnLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	nap := must(gyre.NewEntrypoint("nap", func(ctx context.Context, d time.Duration) (string, error) { return "up", gyre.Sleep(ctx, d) }))
	srv := start(t, newDB(t), nap)
	ctx := t.Context()
	for graph, inputs := range map[string][2]any{
		"nap":    {time.Hour, 0},
		"nested": {map[string]bool{"ask": true}, map[string]bool{"ask": false}},
	} {
		conversation := srv.As("alice").Conversation(graph, "c")
		seeOut := func(run *server.Run, want server.Status) *server.Run {
			t.Helper()
			check(t, run.Wait(ctx))
			if run.Status != want {
				t.Fatalf("%s: got %+v, want it %s", graph, run, want)
			}
			return run
		}
		paused := seeOut(must(conversation.Start(ctx, server.Request{Input: inputs[0]})), server.Paused)
		seeOut(must(conversation.Withdraw(ctx, paused.Checkpoint)), server.Cancelled)
		if head := must(conversation.State(ctx)); len(head.Next)+len(head.Questions) > 0 || !head.Due.IsZero() {
			t.Errorf("%s still waits: %+v", graph, head.Position)
		}
		// A withdrawal that comes too late leaves the next turn alone.
		seeOut(must(conversation.Start(ctx, server.Request{Input: inputs[0]})), server.Paused)
		seeOut(must(conversation.Withdraw(ctx, paused.Checkpoint)), server.Paused)
		seeOut(must(conversation.Start(ctx, server.Request{Input: inputs[1]})), server.Finished)
	}
}

func TestASubAgentsReplyIsNotTheAgents(t *testing.T) {
	t.Parallel()
	inner := must(agent.New[agent.State](agent.Config{Model: chattest.New(chat.Assistant("inner words"))}))
	ask := tool.New("ask", "Asks.", func(ctx context.Context, _ struct{}) (string, error) {
		_, err := inner.Invoke(ctx, agent.Ask[agent.State]("Hello"))
		return "asked", err
	})
	model := chattest.New(chattest.Call("ask", "{}"), chat.Assistant("outer words"))
	srv := start(t, newDB(t), must(agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{ask}})))
	got := post(t, srv, "/ag-ui/agent", `{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"Go"}]}`).Body.String()
	if strings.Contains(got, "inner") || !strings.Contains(got, `"delta":"outer`) {
		t.Errorf("got %s", got)
	}
}

func TestEachProtocolHasTheServersChecks(t *testing.T) {
	t.Parallel()
	srv := start(t, newDB(t))
	for _, path := range []string{"/mcp", "/a2a/echo", "/ag-ui/echo"} {
		if got := post(t, srv, path, "{}", "Origin", "https://elsewhere.example"); got.Code != http.StatusForbidden {
			t.Errorf("%s from another origin: %d %s", path, got.Code, got.Body)
		}
		if got := post(t, srv, path, strings.Repeat(" ", 2<<10)); got.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("%s with a large body: %d %s", path, got.Code, got.Body)
		}
	}
}

func TestStdioAsksAClientOfEitherYear(t *testing.T) {
	t.Parallel()
	srv := start(t, newDB(t))
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		ended := make(chan error, 1)
		go func() {
			ended <- mcp.Stdio(t.Context(), srv.Operator(), serverIn, serverOut)
			_ = serverOut.Close()
		}()
		fill := func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"answer": "fine"}}, nil
		}
		client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{ElicitationHandler: fill})
		transport := &sdk.IOTransport{Reader: clientIn, Writer: clientOut}
		session := must(client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: version}))
		result := must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "approval", Arguments: map[string]any{"dual": true}}))
		if got := result.Content[0].(*sdk.TextContent).Text; strings.Count(got, "fine") != 2 || !strings.Contains(got, `"finished"`) {
			t.Errorf("%s: got %s", version, got)
		}
		check(t, session.Close())
		check(t, <-ended)
	}
}
