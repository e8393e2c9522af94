package studio_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/studio"
	"github.com/gyregraph/gyre/sqlite"
)

type object = map[string]any

// A site is a real server with the studio, mounted under a path prefix.
type site struct {
	t    *testing.T
	http *httptest.Server
	url  string
}

func serve(t *testing.T, graphs ...gyre.Hostable) *site { return serveWith(t, graphs) }

func serveWith(t *testing.T, graphs []gyre.Hostable, options ...server.Option) *site {
	testenv.Chromium(t)
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "studio.db"), sqlite.SyncNormal()))
	options = append(options, server.Page(studio.Handler()), server.Logger(slog.New(slog.DiscardHandler)))
	srv := must(server.New(db, graphs, options...))
	mux := http.NewServeMux()
	mux.Handle("/tools/gyre/", http.StripPrefix("/tools/gyre", srv))
	listener := httptest.NewServer(mux)
	t.Cleanup(func() {
		// A failed test may leave a run at a gate, so none is waited for.
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = srv.Shutdown(now)
		listener.CloseClientConnections()
		listener.Close()
		_ = db.Close()
	})
	return &site{t, listener, listener.URL + "/tools/gyre/"}
}

// post calls the API as another client would.
func (s *site) post(path string, body object) {
	s.t.Helper()
	response, err := http.Post(s.url+path, "application/json", bytes.NewReader(must(json.Marshal(body))))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if reply := must(io.ReadAll(response.Body)); response.StatusCode != http.StatusOK {
		s.t.Fatalf("POST %s: status %d: %s", path, response.StatusCode, reply)
	}
}

// seed runs a graph on a new thread, and returns the thread's id.
func (s *site) seed(graph string, input object) string {
	s.t.Helper()
	id := uid.New()
	s.post("threads/"+id+"/runs/wait", object{"assistant_id": graph, "input": input, "if_not_exists": "create"})
	return id
}

func (s *site) openThread(graph, id string) *tab {
	s.t.Helper()
	return open(s.t, s.url+"#graph="+graph+"&thread="+id)
}

func says(text string) object {
	return object{"messages": []object{{"role": "user", "content": text}}}
}

// say sends a message from the chat box.
func (p *tab) say(text string) {
	p.t.Helper()
	p.fill("Message", text)
	p.click("Send")
}

// run starts a run of an article's graph from the form.
func (p *tab) run(topic string) {
	p.t.Helper()
	p.fill("topic", topic)
	p.click("Run")
}

// node waits until the picture shows a node with a status.
func (p *tab) node(path, status string) {
	p.t.Helper()
	p.until(`all(".node").some((e) => e.dataset.node === %s && e.dataset.status === %s)`, path, status)
}

// steps waits until the timeline has exactly these steps, and no run is going.
func (p *tab) steps(titles ...string) {
	p.t.Helper()
	p.list(".step .title", titles...)
	p.count(".outcome .spin", 0)
}

// selectStep clicks the first step with a title.
func (p *tab) selectStep(title string) {
	p.t.Helper()
	p.clickOne(".step button", title)
}
