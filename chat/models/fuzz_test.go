package models_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
)

// FuzzStreams checks that whatever a server sends, the reply can be stored and
// the thread can go on.
func FuzzStreams(f *testing.F) {
	for _, file := range must(filepath.Glob("testdata/*.sse")) {
		f.Add(string(must(os.ReadFile(file))))
	}
	var body string
	s := &script{respond: func(*http.Request, int) (*http.Response, error) {
		return response(http.StatusOK, body), nil
	}}
	models := map[string]chat.Model{}
	for _, wire := range wires {
		models[wire] = s.model(wire)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		for _, wire := range wires {
			body = stream
			reply, err := chat.Generate(t.Context(), models[wire], hello)
			equal(t, "partial", reply.Partial, err != nil)
			history := checkpointed(t, chat.Messages{hello.Messages[0], reply})
			equal(t, "stored reply", history[1], reply)

			body = openings[wire] + closings[wire]
			generate(t, models[wire], chat.Request{Messages: history})
		}
	})
}

// A stream that breaks off anywhere never passes for a shorter answer.
func TestTruncatedStreams(t *testing.T) {
	for _, file := range must(filepath.Glob("testdata/*.sse")) {
		var w want
		check(t, json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(file, ".sse")+".want.json")), &w))
		body, end := string(must(os.ReadFile(file))), 0
		s := &script{respond: func(*http.Request, int) (*http.Response, error) { return response(http.StatusOK, body[:end]), nil }}
		model := s.model(w.Wire)
		for ; end < len(body); end += 5 {
			reply, err := chat.Generate(t.Context(), model, hello)
			equal(t, "stored reply", checkpointed(t, chat.Messages{reply})[0], reply)
			if !strings.HasPrefix(w.Text, reply.Text()) || err == nil && (reply.Text() != w.Text || len(reply.ToolCalls) != len(w.Calls)) {
				t.Fatalf("%d bytes of %s gave %+v, %v", end, file, reply, err)
			}
		}
	}
}
