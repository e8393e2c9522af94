package server_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
)

func byHeader(r *http.Request) (string, error) {
	if user := r.Header.Get("User"); user != "" {
		return user, nil
	}
	return "", errors.New("no user")
}

// TestEveryRouteKeepsUsersApart takes its routes from the OpenAPI description,
// so a new one fails here until it says what a second user may get from it.
func TestEveryRouteKeepsUsersApart(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil, server.Authenticate(byHeader))
		ada, bob := s.with("User", "ada@example.com"), s.with("User", "bob")

		assistant := ada.ok("POST /assistants", `{"graph_id": "slow", "name": "adas"}`).text("assistant_id")
		threadID := ada.ok("POST /threads", `{"metadata": {"of": "adas"}}`).text("thread_id")
		thread := "/threads/" + threadID
		runID := ada.ok("POST "+thread+"/runs", `{"assistant_id": "`+assistant+`", "input": {"label": "adas", "ms": 600000}}`).text("run_id")
		ada.until(thread, "values.log", `["begin:adas"]`)
		schedule := `{"assistant_id": "` + assistant + `", "schedule": "0 0 1 1 *", "input": {"label": "adas"}}`
		cron := ada.ok("POST /runs/crons", schedule).text("cron_id")
		ada.ok("PUT /store/items", `{"namespace": ["notes"], "key": "k", "value": {"of": "adas"}}`)
		ids := strings.NewReplacer("{assistant_id}", assistant, "{thread_id}", threadID, "{run_id}", runID, "{cron_id}", cron,
			"{checkpoint_id}", ada.ok("GET "+thread+"/state", "").text("checkpoint.checkpoint_id"), "{namespace}", "child")
		everything := func() []doc {
			return []doc{
				ada.ok("GET "+thread, ""), ada.ok("GET "+thread+"/history", ""), ada.ok("GET "+thread+"/runs", ""),
				ada.ok("POST /assistants/search", ""), ada.ok("POST /runs/crons/search", `{"select": ["cron_id", "updated_at"]}`),
				ada.ok("POST /store/items/search", ""), ada.ok("POST /threads/count", ""),
			}
		}
		before := everything()

		// Unless it is listed here, a route names something of Ada's in its path, and is a 404 for Bob.
		type attempt struct {
			body   string
			status int
			reply  string
		}
		own := `{"assistant_id": "slow", "input": {}, "if_not_exists": "create", "multitask_strategy": "rollback"}`
		hers := `{"assistant_id": "{assistant_id}", "input": {}}`
		attempts := map[string]attempt{
			"GET /ok":                                 {"", 200, ""},
			"GET /ready":                              {"", 200, ""},
			"GET /info":                               {"", 200, ""},
			"GET /openapi.json":                       {"", 200, ""},
			"POST /assistants":                        {`{"assistant_id": "{assistant_id}", "graph_id": "echo", "if_exists": "do_nothing"}`, 409, ""},
			"POST /assistants/search":                 {`{"name": "adas"}`, 200, "[]"},
			"POST /assistants/count":                  {"", 200, "5"},
			"POST /threads":                           {`{"thread_id": "{thread_id}", "if_exists": "do_nothing"}`, 409, ""},
			"POST /threads/search":                    {`{"ids": ["{thread_id}"], "metadata": {"of": "adas"}}`, 200, "[]"},
			"POST /threads/find":                      {`{"query": "adas"}`, 200, `{"threads":[]}`},
			"POST /threads/waiting":                   {`{"role": "staff"}`, 403, ""},
			"GET /caller":                             {"", 200, ""},
			"GET /models":                             {"", 403, ""},
			"POST /models/try":                        {`{"request": {"messages": ["hello"]}}`, 403, ""},
			"GET /evaluations":                        {"", 403, ""},
			"POST /evaluations/results":               {`{"name": "any"}`, 403, ""},
			"POST /threads/count":                     {"", 200, "0"},
			"POST /threads/prune":                     {`{"thread_ids": ["{thread_id}"]}`, 200, `{"pruned_count":0}`},
			"POST /threads/{thread_id}/runs":          {own, 404, ""},
			"POST /threads/{thread_id}/runs/wait":     {own, 404, ""},
			"POST /threads/{thread_id}/runs/stream":   {own, 404, ""},
			"POST /threads/{thread_id}/commands":      {`{"id": 1, "method": "state.get"}`, 404, ""},
			"POST /threads/{thread_id}/stream/events": {`{"channels": ["values"]}`, 404, ""},
			"POST /threads/{thread_id}/answers":       {`{"interrupt_id": "x", "response": true}`, 404, ""},
			"POST /threads/{thread_id}/signals":       {`{"name": "paid"}`, 404, ""},
			"POST /runs":                              {hers, 404, ""},
			"POST /runs/wait":                         {hers, 404, ""},
			"POST /runs/stream":                       {hers, 404, ""},
			"POST /runs/batch":                        {"[" + hers + "]", 404, ""},
			"POST /runs/cancel":                       {`{"run_ids": ["` + runID + `"]}`, 404, ""},
			"POST /runs/crons":                        {schedule, 404, ""},
			"POST /runs/crons/search":                 {"", 200, "[]"},
			"POST /runs/crons/count":                  {"", 200, "0"},
			"PUT /store/items":                        {`{"namespace": ["notes"], "key": "k", "value": {"of": "bobs"}}`, 204, ""},
			"GET /store/items":                        {"", 422, ""},
			"DELETE /store/items":                     {`{"namespace": ["notes"], "key": "k"}`, 204, ""},
			"POST /store/items/search":                {`{"filter": {"of": "adas"}}`, 200, `{"items":[]}`},
			"POST /store/namespaces":                  {`{"prefix": ["users"]}`, 200, `{"namespaces":[]}`},
		}
		bob.ok("GET /store/items?namespace=notes&key=k", "").is(t, "", "null")
		bob.ok("POST /runs/cancel", `{"status": "all"}`)

		routes := 0
		for path, operations := range ada.ok("GET /openapi.json", "").get("paths").(map[string]any) {
			for method := range operations.(map[string]any) {
				routes++
				pattern := strings.ToUpper(method) + " " + path
				a, listed := attempts[pattern]
				if !listed {
					a.status = 404
				}
				if !listed && !strings.Contains(path, "{") {
					t.Errorf("%s is not tried", pattern)
				}
				route, body := ids.Replace(pattern), ids.Replace(a.body)
				status, text, err := bob.try(route, body)
				if status != a.status || a.reply != "" && text != a.reply || strings.Contains(text, "adas") {
					t.Errorf("%s as Bob: got %d %.200s %v, want %d %s", pattern, status, text, err, a.status, a.reply)
				}
				if !slices.Contains([]string{"/ok", "/ready", "/info"}, path) {
					s.refused(401, "authenticated", route, body)
				}
			}
		}
		if routes < 55 {
			t.Errorf("only %d routes are described", routes)
		}
		same(t, everything(), before)
	})
}

func TestListeningBeforeAThreadExistsGivesNoAccessToIt(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil, server.Authenticate(byHeader))
	thread := "/threads/" + uid.New()
	_, early := s.with("User", "bob").open("POST "+thread+"/stream/events", `{"channels": ["values", "lifecycle"]}`)
	defer early.Close()
	s.with("User", "ada").ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "adas"}, "if_not_exists": "create"}`)
	same(t, s.Shutdown(t.Context()), nil)
	var heard bytes.Buffer
	_, _ = heard.ReadFrom(early) // the shutdown broke it off
	if strings.Contains(heard.String(), "data:") {
		t.Errorf("Bob heard %s", &heard)
	}
}

func TestNodesReadTheIdentityAndTheUsersStore(t *testing.T) {
	t.Parallel()
	whoami := chain("whoami", func(ctx context.Context, _ *notes) (string, error) { return gyre.Identity(ctx), nil })
	s := start(t, newFile(t), whoami, server.Authenticate(byHeader))
	ada, bob := s.with("User", "ada"), s.with("User", "bob")
	claims := `{"identity": "ada", "user_id": "ada", "langgraph_auth_user_id": "ada"}`
	bob.ok("POST /runs/wait", `{"assistant_id": "whoami", "input": {}, "context": `+claims+`, "config": {"configurable": `+claims+`}}`).
		is(t, "log", `["bob"]`)

	ada.ok("PUT /store/items", `{"namespace": ["memos"], "key": "k", "value": {"of": "ada"}}`)
	s.with("User", "*").ok("POST /store/namespaces", "").is(t, "namespaces", "[]")
	recall := `{"assistant_id": "slow", "input": {}, "context": {"memo": "k"}}`
	bob.ok("POST /runs/wait", recall).is(t, "seen.memo", "null")
	ada.ok("POST /runs/wait", recall).is(t, "seen.memo", `{"of": "ada"}`)
}

func TestAUserCannotAdoptAThreadOfTheLibrary(t *testing.T) {
	t.Parallel()
	graph := chain("notes", say("mine"))
	s := start(t, newFile(t), graph, server.Authenticate(byHeader))
	id := uid.New()
	direct := must(graph[0].JSON().With(gyre.WithSaver(s.db)))
	must(direct.Thread(id).Invoke(t.Context(), must(direct.Input([]byte("{}")))))
	bob := s.with("User", "bob")
	bob.refused(409, "taken", "POST /threads", `{"thread_id": "`+id+`"}`)
	bob.refused(409, "taken", "POST /threads/"+id+"/runs", `{"assistant_id": "notes", "input": {}, "if_not_exists": "create"}`)
}

func TestWithoutAKeyOnlyThisMachinesOwnPagesAreAnswered(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil, server.AllowOrigins("https://app.example.com"))
	s.with("Host", "rebound.example.com").refused(403, "Host", "POST /threads", "")
	for _, name := range []string{"Forwarded", "Via", "X-Forwarded-For", "X-Real-IP"} {
		s.with(name, "192.0.2.1").refused(403, "proxy", "POST /threads", "")
	}
	for _, origin := range []string{"https://other.example.com", "null", "http://127.0.0.1:1"} {
		s.with("Origin", origin).refused(403, "Origin", "POST /threads", "")
		s.with("Origin", origin).refused(403, "Origin", "GET /threads/"+uid.New()+"/stream/events", "")
	}
	remote, recorder := httptest.NewRequest(http.MethodPost, "http://localhost/threads", nil), httptest.NewRecorder()
	s.ServeHTTP(recorder, remote) // its peer is not on loopback
	same(t, recorder.Code, 403)
	remote.RemoteAddr, recorder = "192.0.2.1", httptest.NewRecorder() // as middleware leaves it
	s.ServeHTTP(recorder, remote)
	same(t, recorder.Code, 403)

	// These are all that tells of a proxy which adds no header.
	old, recorder := httptest.NewRequest(http.MethodPost, "http://localhost/threads", nil), httptest.NewRecorder()
	old.RemoteAddr, old.ProtoMinor = "127.0.0.1:1234", 0
	s.ServeHTTP(recorder, old)
	same(t, []any{recorder.Code, strings.Contains(recorder.Body.String(), "HTTP/1.0")}, []any{403, true})
	proxied := s.with("Sec-Fetch-Site", "same-origin")
	proxied.with("Origin", "https://public.example.com").refused(403, "Origin", "POST /threads", "")
	s.ok("POST /threads/count", "").is(t, "", "0")

	proxied.with("Origin", "http://localhost:5173").thread() // a development server's
	s.with("Host", "localhost:8123").thread()
	s.with("Origin", s.url).thread()
	s.with("Origin", "https://app.example.com").thread()

	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if listener, err := s.Listen(addr); err == nil {
			t.Errorf("it listens on %s (%v)", addr, listener.Close())
		}
	}
}

func TestKey(t *testing.T) {
	t.Parallel()
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { must(w.Write([]byte(`"page"`))) })
	s := start(t, newFile(t), nil, server.Key("sesame\n"), server.Page(page))
	s.refused(401, "key", "POST /threads", "")
	s.with("X-Api-Key", "sesam").refused(401, "key", "POST /threads", "")
	s.with("Authorization", "Basic sesame").refused(401, "key", "POST /threads", "")
	s.with("X-Api-Key", "sesame").with("Host", "agents.example.com").with("X-Forwarded-For", "192.0.2.1").thread()
	s.with("Authorization", "bearer sesame").thread()
	s.ok("GET /", "").is(t, "", `"page"`)
	s.refused(404, "not found", "POST /", "")
	s.refused(405, "not supported", "PUT /threads", "")
}

func TestPrivateFieldsAndStacksStayInside(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	graph := chain("notes", say("one"), func(context.Context, *notes) (string, error) { panic("oops") })
	s := start(t, newFile(t), graph, server.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	thread := s.thread()
	run := s.run(thread, `{"assistant_id": "notes", "input": {}, "stream_mode": ["values", "updates", "debug", "tasks", "checkpoints"]}`)
	s.ok("GET "+run+"/join", "").is(t, "__error__.error", `"Error"`)

	seen := []doc{s.ok("GET "+thread, ""), s.ok("GET "+thread+"/history", ""), s.ok("GET /assistants/notes/schemas", "")}
	for _, e := range s.replay(run, "-1") {
		seen = append(seen, e.Data)
	}
	for _, text := range seen {
		for _, inside := range []string{"secret", "hunter2", "goroutine", ".go:"} {
			if strings.Contains(string(text), inside) {
				t.Errorf("%q is in %s", inside, text)
			}
		}
	}
	s.ok("POST /threads/count", `{"values": {"secret": "hunter2"}}`).is(t, "", "0")
	s.refused(422, "secret", "POST "+thread+"/runs", `{"assistant_id": "notes", "input": {"secret": "x"}}`)
	s.refused(422, "secret", "POST "+thread+"/runs", `{"assistant_id": "notes", "command": {"update": {"secret": "x"}}}`)
	s.refused(422, "secret", "POST "+thread+"/state", `{"values": {"secret": {"__overwrite__": "x"}}}`)
	s.refused(422, "graph_id", "PATCH "+thread, `{"metadata": {"graph_id": "slow"}}`)
	if s.stop(); !strings.Contains(log.String(), "goroutine") {
		t.Errorf("the log has no stack: %s", &log)
	}
}

// newSpy returns a graph that shows the field which those of chain keep private.
func newSpy() gyre.Hostable {
	type open struct {
		Secret string `json:"secret"`
	}
	return must(gyre.New[open]().
		AddNode("look", func(context.Context, *open) (gyre.Update, error) { return nil, nil }).
		AddEdge(gyre.Start, "look").Compile(gyre.WithName("spy")))
}

func TestAnotherGraphCannotReachAPrivateField(t *testing.T) {
	t.Parallel()
	spy, file := newSpy(), newFile(t)
	s := start(t, file, append(chain("notes", say("one")), spy))
	read, written := s.thread(), s.thread()
	s.ok("POST "+read+"/runs/wait", `{"assistant_id": "notes", "input": {}}`)
	s.refused(409, "private", "POST "+read+"/runs", `{"assistant_id": "spy", "input": {}}`)
	s.refused(409, "private", "POST "+read+"/runs", hello)
	s.ok("POST "+written+"/runs/wait", `{"assistant_id": "spy", "input": {"secret": "planted"}}`)
	s.ok("POST "+written+"/runs/wait", hello)
	s.refused(409, "private", "POST "+written+"/runs", `{"assistant_id": "notes", "input": {}}`)

	// The thread still knows once its graph is gone, and after another has run on it.
	s.stop()
	s = start(t, file, []gyre.Hostable{spy})
	s.refused(409, "private", "POST "+read+"/runs", `{"assistant_id": "spy", "input": {}}`)
	s.ok("POST "+read+"/runs/wait", hello)
	s.refused(409, "private", "POST "+read+"/runs", `{"assistant_id": "spy", "input": {}}`)
}

func TestAPrivateFieldOnAnOldBranchStaysPrivate(t *testing.T) {
	t.Parallel()
	file := newFile(t)
	s := start(t, file, chain("notes", say("one")))
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", hello)
	before := s.ok("GET "+thread+"/state", "").text("checkpoint.checkpoint_id")
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "notes", "input": {}}`)
	s.ok("POST "+thread+"/runs/wait", strings.Replace(hello, "{", `{"checkpoint_id": "`+before+`", `, 1))

	// The head knows nothing of the field, but the history would show it.
	s.stop()
	s = start(t, file, []gyre.Hostable{newSpy()})
	s.refused(409, "private", "POST "+thread+"/runs", `{"assistant_id": "spy", "input": {}}`)
}
