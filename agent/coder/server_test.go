package coder_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/coder"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

func TestAClientGivesAndGetsFiles(t *testing.T) {
	model := chattest.New(
		chattest.Call("read_file", `{"path":"a.txt"}`),
		chattest.Call("edit_file", `{"path":"a.txt","old_text":"one","new_text":"six"}`),
		chat.Assistant("Done."))
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "threads.db")))
	defer db.Close()
	srv := must(server.New(db, []gyre.Hostable{must(coder.New(coder.Config{Config: agent.Config{Model: model}}))}))
	defer func() { _ = srv.Shutdown(t.Context()) }()
	site := httptest.NewServer(srv)
	defer site.Close()

	const run = `{"assistant_id": "coder", "input": {"messages": ["Go."], "files": [{"path": "a.txt", "text": "Take one."}]}}`
	res := must(http.Post(site.URL+"/runs/wait", "application/json", strings.NewReader(run)))
	defer res.Body.Close()
	state := string(must(io.ReadAll(res.Body)))
	if !strings.Contains(state, `{"path":"a.txt","text":"six","part":{"start":5,"end":8}}`) || strings.Contains(state, "files_seen") {
		t.Error(state)
	}
}
