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
	f.Fuzz(func(t *testing.T, body string) {
		for _, wire := range wires {
			s := &script{respond: func(_ *http.Request, attempt int) (*http.Response, error) {
				if attempt > 1 {
					return response(http.StatusOK, openings[wire]+closings[wire]), nil
				}
				return response(http.StatusOK, body), nil
			}}
			model := s.model(wire)
			reply, err := chat.Generate(t.Context(), model, hello)
			equal(t, "partial", reply.Partial, err != nil)
			history := checkpointed(t, chat.Messages{hello.Messages[0], reply})
			equal(t, "stored reply", history[1], reply)
			generate(t, model, chat.Request{Messages: history})
		}
	})
}
