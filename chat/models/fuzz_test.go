package models_test

import (
	"net/http"
	"os"
	"path/filepath"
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
