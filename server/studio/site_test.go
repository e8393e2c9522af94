package studio_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/studio"
	"github.com/gyregraph/gyre/sqlite"
)

var jitter = flag.Duration("jitter", 0, "delay requests and replies at random, by up to this `duration`, to bring out races")

type object = map[string]any

// A site is a real server with the studio, mounted under a path prefix.
type site struct {
	t    *testing.T
	http *httptest.Server
	url  string
	down atomic.Bool // it then hangs up on each request
}

func serve(t *testing.T, graphs ...gyre.Hostable) *site { return serveWith(t, graphs) }

func serveWith(t *testing.T, graphs []gyre.Hostable, options ...server.Option) *site {
	db := must(sqlite.Open(filepath.Join(t.TempDir(), "studio.db"), sqlite.SyncNormal()))
	t.Cleanup(func() { _ = db.Close() })
	return serveOn(t, db, graphs, options...)
}

func serveOn(t *testing.T, db server.Database, graphs []gyre.Hostable, options ...server.Option) *site {
	options = append(options, server.Page(studio.Handler()), server.Logger(slog.New(slog.DiscardHandler)))
	srv := must(server.New(db, graphs, options...))
	s := &site{t: t}
	s.http = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		// A short reply is sent only once this function returns.
		defer time.Sleep(rand.N(*jitter + 1))
		time.Sleep(rand.N(*jitter + 1))
		http.StripPrefix("/tools/gyre", srv).ServeHTTP(w, r)
	}))
	s.url = s.http.URL + "/tools/gyre/"
	t.Cleanup(func() {
		// A failed test may leave a run at a gate, so none is waited for.
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = srv.Shutdown(now)
		s.http.CloseClientConnections()
		s.http.Close()
	})
	return s
}

// post calls the API as another client would.
func (s *site) post(path string, body object) (reply object) {
	s.t.Helper()
	response, err := http.Post(s.url+path, "application/json", bytes.NewReader(must(json.Marshal(body))))
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	text := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("POST %s: status %d: %s", path, response.StatusCode, text)
	}
	_ = json.Unmarshal(text, &reply) // it stays nil unless the reply is an object
	return reply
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

// holdsText waits until a box has a text.
func (p *tab) holdsText(name, text string) {
	p.t.Helper()
	p.until(`control("input, textarea", %s).value === %s`, name, text)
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
	p.until(`JSON.stringify(all(".step .title").map(words)) === JSON.stringify(%s) && all(".outcome .spin").length === 0`, titles)
}

// selectStep clicks the first step with a title.
func (p *tab) selectStep(title string) {
	p.t.Helper()
	p.clickOne(".step button", title)
}
