package trials

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/remote"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/a2a"
	"github.com/gyregraph/gyre/server/agui"
	"github.com/gyregraph/gyre/server/mcp"
)

// newUsersSite serves all protocols, and takes every request for one user's.
func newUsersSite(t *testing.T) site {
	signIn := func(r *http.Request) (string, error) {
		r.Header.Set("Content-Type", "application/json")
		r.Header.Set("Accept", "application/json, text/event-stream")
		return "ada", nil
	}
	return newSite(t, server.Authenticate(signIn), mcp.Serve(), a2a.Serve(), agui.Serve())
}

func rpcCall(method, params string) string {
	return `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + `}`
}

func mcpCall(arguments string) string {
	return rpcCall("tools/call", `{"name": "desk", "arguments": {`+arguments+`}}`)
}

func a2aSend(members string) string {
	return rpcCall("SendMessage", `{"message": {"messageId": "m", "role": "ROLE_USER", `+members+`}}`)
}

func TestDefaultLimitsOfProtocols(t *testing.T) {
	capped(t)
	s := newUsersSite(t)
	for _, route := range []string{"POST /mcp", "POST /a2a/desk", "POST /ag-ui/desk"} {
		if status, text := s.call(t.Context(), route, &drone{text: strings.Repeat(" ", 4096)}); status != 413 {
			t.Errorf("%s: an endless body got %d %s", route, status, text)
		}
		s.want(t, 422, "100 levels", route, nested(101))
		s.want(t, 422, "524288 values", route, "["+strings.Repeat("1,", 1<<19)+"1]")
	}
	id := `"` + strings.Repeat("c", 4<<10+1) + `"`
	s.want(t, 200, "4096 bytes", "POST /mcp", mcpCall(`"messages": "look", "conversation_id": `+id))
	s.want(t, 200, "4096 bytes", "POST /a2a/desk", a2aSend(`"parts": [{"text": "look"}], "contextId": `+id))
	s.want(t, 422, "4096 bytes", "POST /ag-ui/desk", `{"runId": "r", "messages": [{"id": "m", "role": "user"}], "threadId": `+id+`}`)
	s.want(t, 200, "1 to 100", "POST /a2a/desk", rpcCall("ListTasks", `{"pageSize": 101}`))
	s.want(t, 400, "batch", "POST /mcp", "["+list(sized(1001, 20_000), mcpCall(`"messages": "look"`))+"]")
	s.want(t, 422, "64 words", "POST /threads/find", `{"query": "`+strings.Repeat("a ", 65)+`"}`)
	s.want(t, 200, "0", "POST /threads/count", "")
}

// TestProtocolsWithinTheLimits sends the longest lists that a body may hold.
func TestProtocolsWithinTheLimits(t *testing.T) {
	capped(t)
	s := newUsersSite(t)
	n := sized(3000, 100_000)
	run := func(members string) string { return `{"threadId": "t", "runId": "r", ` + members + `}` }
	history := list(n, `{"id": "m#", "role": "user", "content": "a"}`)
	s.want(t, 200, "RUN_FINISHED", "POST /ag-ui/desk", run(`"messages": [`+history+`]`))
	s.want(t, 200, "RUN_FINISHED", "POST /ag-ui/desk", run(`"messages": [`+strings.ReplaceAll(history, `"m`, `"new`)+`]`))
	s.want(t, 200, "RUN_FINISHED", "POST /ag-ui/desk", run(`"resume": [`+list(n, `{"interruptId": "#", "status": "cancelled"}`)+`]`))
	s.want(t, 200, "COMPLETED", "POST /a2a/desk", a2aSend(`"parts": [`+list(n, `{"text": "a"}`)+`]`))
	s.want(t, 200, "does not wait", "POST /mcp", mcpCall(`"conversation_id": "t", "answers": {`+list(n, `"#": 1`)+`}`))
}

func TestDefaultLimitsOfAUser(t *testing.T) {
	capped(t)
	s := newUsersSite(t)
	thread := s.thread(t)
	s.want(t, 200, "", "POST "+thread+"/runs/wait", `{"assistant_id": "desk", "input": {"messages": "refund"}}`)
	s.want(t, 422, "200", "POST "+thread+"/posts", `{"values": {"messages": "a"}, "idempotency_key": "`+strings.Repeat("k", 201)+`"}`)
	const cron = `{"assistant_id": "desk", "input": {}, "schedule": "0 0 1 1 *"}`
	for range 1000 {
		s.want(t, 200, "", "POST /runs/crons", cron)
	}
	s.want(t, 429, "1000 crons", "POST /runs/crons", cron)
	for range 100_000 {
		if status, text := s.call(t.Context(), "GET /assistants/desk", http.NoBody); status != 200 {
			if status != 429 || !strings.Contains(text, "200 requests a second") {
				t.Errorf("got %d %s", status, text)
			}
			return
		}
	}
	t.Error("no request was refused for its rate")
}

func TestEndlessRemoteReply(t *testing.T) {
	capped(t)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, &drone{text: strings.Repeat(" ", 32<<10)}) // it ends when the client leaves
	}))
	defer web.Close()
	_, err := remote.Call[any](t.Context(), must(remote.New(remote.Config{URL: web.URL, Graph: "g"})), struct{}{})
	if err == nil || !strings.Contains(err.Error(), "larger than the limit") {
		t.Errorf("got %v", err)
	}
}
