package server_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/server"
)

// parrot is a model that replies with its instructions.
var parrot = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
	reply := chat.Assistant(req.System)
	reply.Response = &chat.Response{Finish: chat.FinishStop, Usage: chat.Usage{Input: 1_000_000}}
	return reply, nil
})

func recordedAgent(instructions string) gyre.Hostable {
	return must(agent.New[agent.State](agent.Config{Name: "recorded", Model: parrot, System: instructions}, gyre.Record()))
}

const recordedRun = `{"assistant_id": "recorded", "input": {"messages": "hello"}}`

func TestARecordedRequestCanBeReadAndTriedAgain(t *testing.T) {
	s := start(t, newFile(t), []gyre.Hostable{recordedAgent("old")}, server.WithModels(parrot), server.WithPrices(chat.Prices{"": {Input: 2}}))
	thread := s.thread()
	s.ok("GET "+thread+"/calls", "").is(t, "", `[]`)
	s.ok("POST "+thread+"/runs/wait", recordedRun)
	head := s.ok("GET "+thread+"/state", "").text("checkpoint.checkpoint_id")

	list := s.ok("GET "+thread+"/calls", "")
	list.is(t, "0.cost", `2`)
	list.is(t, "0.id", `3`)
	call := s.ok("GET "+thread+"/calls/3", "")
	call.is(t, "request.system", `"old"`)
	call.is(t, "request.messages.0.content", `"hello"`)
	call.is(t, "reply.content", `"old"`)
	s.refused(404, "call", "GET "+thread+"/calls/1", "")

	const messages = `"messages": [{"type": "human", "content": "hello"}]`
	s.ok("POST /models/try", `{"request": {"system": "new", `+messages+`}}`).is(t, "reply.content", `"new"`)
	s.refused(422, "sistem", "POST /models/try", `{"request": {"sistem": "new", `+messages+`}}`)
	s.refused(422, "WithModels", "POST /models/try", `{"model": 1, "request": {`+messages+`}}`)
	if now := s.ok("GET "+thread+"/state", "").text("checkpoint.checkpoint_id"); now != head {
		t.Error("trying a request changed the thread")
	}
}

func TestEvaluationsCanBeCompared(t *testing.T) {
	s := start(t, newFile(t), nil)
	cases := []eval.Case{{ID: "a", Input: []byte(`"hi"`), Expected: []byte(`"old"`)}, {ID: "b", Input: []byte(`"ho"`), Expected: []byte(`"new"`)}}
	for _, name := range []string{"old", "new"} {
		must(eval.Run(t.Context(), s.db, recordedAgent(name), cases, eval.Config{Name: name}))
	}
	s.ok("GET /evaluations", "").is(t, "0.name", `"new"`)
	alone := s.ok("POST /evaluations/results", `{"name": "old", "limit": 1}`)
	alone.is(t, "cases.0.candidate.case.id", `"b"`)
	alone.is(t, "total", `2`)
	both := s.ok("POST /evaluations/results", `{"name": "new", "base": "old", "offset": 1}`)
	both.is(t, "cases.0.base.answer", `"old"`)
	both.is(t, "comparison.differences.exact.value", `0`)
	s.refused(404, "evaluation", "POST /evaluations/results", `{"name": "none"}`)
}

func TestUsersGetNoRecordsOrEvaluations(t *testing.T) {
	var over atomic.Value
	over.Store("")
	asUser := server.Authenticate(func(*http.Request) (string, error) { return "ada", nil })
	roles := server.Roles(func(context.Context, string) (server.Role, error) {
		return server.Role{Over: over.Load().(string), May: server.Edit}, nil
	})
	s := start(t, newFile(t), []gyre.Hostable{recordedAgent("old")}, asUser, roles, server.WithModels(parrot))
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", recordedRun)
	for route, body := range map[string]string{
		"GET " + thread + "/calls":   "",
		"GET " + thread + "/calls/3": "",
		"GET /models":                "",
		"POST /models/try":           `{"request": {"messages": ["hello"]}}`,
		"GET /evaluations":           "",
		"POST /evaluations/results":  `{"name": "old"}`,
	} {
		s.refused(403, "key", route, body)
	}
	over.Store(server.Everyone)
	s.ok("GET "+thread+"/calls/3", "").is(t, "request.system", `"old"`)
}
