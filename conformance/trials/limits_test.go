package trials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/store"
)

// A site is a server that is called without a network.
type site struct{ *server.Server }

func newSite(t testing.TB, options ...server.Option) site {
	return siteOn(t, must(sqlite.Open(filepath.Join(t.TempDir(), "gyre.db"), sqlite.SyncNormal(), sqlite.ClaimLifetime(time.Minute))), options...)
}

func siteOn(t testing.TB, db database, options ...server.Option) site {
	srv := must(server.New(db, soakGraphs(), append(options, server.Logger(slog.New(slog.DiscardHandler)))...))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_, _ = srv.Shutdown(ctx), db.Close() // endless runs are cut off
	})
	return site{srv}
}

func (s site) call(ctx context.Context, route string, body io.Reader) (status int, text string) {
	method, path, _ := strings.Cut(route, " ")
	request, response := httptest.NewRequestWithContext(ctx, method, "http://127.0.0.1"+path, body), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	s.ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

func (s site) want(t testing.TB, status int, mention, route, body string) {
	t.Helper()
	if got, text := s.call(t.Context(), route, strings.NewReader(body)); got != status || !strings.Contains(text, mention) {
		t.Errorf("%s %.80s: got %d %.200s, want %d and %q", route, body, got, text, status, mention)
	}
}

func (s site) thread(t testing.TB) string {
	id := uid.New()
	s.want(t, 200, id, "POST /threads", `{"thread_id": "`+id+`"}`)
	return "/threads/" + id
}

// list joins n items, in which # stands for a count.
func list(n int, item string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

const delayed = `{"after_seconds": 3600, ` + brief + `}`

// TestDefaultLimitsOfRequests goes just past each limit, and far past it.
func TestDefaultLimitsOfRequests(t *testing.T) {
	capped(t)
	s := newSite(t)
	thread, ids := s.thread(t), list(1001, `"`+uid.New()+`"`)
	if status, text := s.call(t.Context(), "POST /threads", &drone{text: strings.Repeat(" ", 4096)}); status != 413 {
		t.Errorf("an endless body got %d %s", status, text)
	}
	s.want(t, 413, "16777216 bytes", "POST /threads", strings.Repeat(" ", 16<<20+1))
	s.want(t, 200, "", "POST /threads", `{"metadata": `+nested(99)+`}`)
	for _, c := range []struct{ mention, route, body string }{
		{"100 levels", "POST /threads", `{"metadata": ` + nested(100) + `}`},
		{"100 levels", "POST /threads", strings.Repeat("[", 1<<20)},
		{"524288 values", "POST /runs", `{"assistant_id": "desk", "input": {"messages": [` + strings.Repeat(`"a",`, sized(1<<19, 4_000_000)) + `"a"]}}`},
		{"metadata", "POST /threads", `{"metadata": {"a": "` + strings.Repeat("a", 64<<10) + `"}}`},
		{"1000", "POST /threads/search", `{"limit": 1001}`},
		{"1000", "POST /threads/search", `{"ids": [` + ids + `]}`},
		{"1000", "POST /threads/prune", `{"thread_ids": [` + ids + `]}`},
		{"1000", "POST /runs/cancel", `{"thread_id": "` + thread[len("/threads/"):] + `", "run_ids": [` + ids + `]}`},
		{"1000", "POST /runs/batch", `[` + list(1001, delayed) + `]`},
		{"1000", "POST /runs/batch", `[` + strings.Repeat("{},", 250_000) + `{}]`},
		{"1000", "POST /threads", `{"metadata": {"graph_id": "desk"}, "supersteps": [` + list(1001, `{"updates": [{"values": {}, "as_node": "agent"}]}`) + `]}`},
		{"1000", "POST /assistants/search", `{"limit": 1001}`},
		{"1000", "POST /runs/crons/search", `{"limit": 1001}`},
		{"1000", "POST /store/items/search", `{"namespace_prefix": [], "limit": 1001}`},
		{"1000", "POST /store/namespaces", `{"limit": 1001}`},
		{"1000", "GET " + thread + "/history?limit=1001", ""},
		{"1000", "GET " + thread + "/runs?limit=1001", ""},
		{"64", "POST /threads/search", `{"metadata": {` + list(65, `"k#": 1`) + `}}`},
		{"64", "POST /threads/count", `{"values": {` + list(65, `"k#": 1`) + `}}`},
		{"1024", "PUT /store/items", `{"namespace": ["a"], "key": "` + strings.Repeat("k", 1025) + `", "value": {}}`},
		{"1024", "PUT /store/items", `{"namespace": [` + list(513, `"a"`) + `], "key": "k", "value": {}}`},
		{"32", "POST /store/items/search", `{"namespace_prefix": [], "filter": ` + nested(34) + `}`},
	} {
		s.want(t, 422, c.mention, c.route, c.body)
	}
	s.want(t, 200, "2", "POST /threads/count", "")

	wordy := newSite(t, server.Authenticate(func(*http.Request) (string, error) { return strings.Repeat("u", 257), nil }))
	wordy.want(t, 401, "", "POST /threads", "")
}

func TestDefaultLimitsOfSockets(t *testing.T) {
	capped(t)
	s := newSite(t)
	web := httptest.NewServer(s)
	defer web.Close()
	conn, _, err := websocket.Dial(t.Context(), web.URL+s.thread(t)+"/stream/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // the server has closed it
	ask := func(message string) (string, error) {
		_ = conn.Write(t.Context(), websocket.MessageText, []byte(message)) // reading tells why it failed
		_, reply, err := conn.Read(t.Context())
		return string(reply), err
	}
	for n := 1; n <= 101; n++ {
		reply := must(ask(fmt.Sprintf(`{"id": %d, "method": "subscription.subscribe", "params": {"channels": ["values"]}}`, n)))
		if strings.Contains(reply, "at most 100") != (n == 101) {
			t.Errorf("subscription %d got %s", n, reply)
		}
	}
	if reply, err := ask(strings.Repeat(" ", 16<<20+1)); err == nil {
		t.Errorf("a message past the limit got %s", reply)
	}
}

// TestDefaultLimitsOfLoad has no short form: package server tests these limits with lower values.
func TestDefaultLimitsOfLoad(t *testing.T) {
	if !long {
		t.Skip("set GYRE_TRIALS=long")
	}
	t.Run("runs on a thread", func(t *testing.T) {
		capped(t)
		s := newSite(t)
		thread := s.thread(t)
		for range 1000 {
			s.want(t, 200, "", "POST "+thread+"/runs", delayed)
		}
		s.want(t, 429, "1000", "POST "+thread+"/runs", delayed)
	})
	t.Run("the most values in a request", func(t *testing.T) {
		capped(t)
		newSite(t).want(t, 200, "", "POST /runs", `{"assistant_id": "desk", "after_seconds": 3600, "input": {"messages": [`+list(524_000, `"a"`)+`]}}`)
	})
	t.Run("requests", func(t *testing.T) {
		capped(t)
		s := newSite(t)
		thread, statuses := s.thread(t), make(chan int, 10_001)
		ctx, cancel := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		for range cap(statuses) {
			clients.Go(func() {
				status, _ := s.call(ctx, "POST "+thread+"/stream/events", strings.NewReader(`{"channels": ["values"]}`))
				statuses <- status
			})
		}
		if status := <-statuses; status != 429 {
			t.Errorf("the first request to end got %d", status)
		}
		cancel()
		clients.Wait()
		s.thread(t)
	})
	t.Run("running and queued runs", func(t *testing.T) {
		capped(t)
		s := newSite(t)
		const asleep = `{"assistant_id": "ticker", "input": {"Count": 1, "Bytes": 1, "Millis": 3600000}}`
		batch, status := `[`+list(1000, asleep)+`]`, 200
		for sent := 0; status == 200 && sent < 150_000; sent += 1000 {
			status, _ = s.call(t.Context(), "POST /runs/batch", strings.NewReader(batch))
		}
		pending, running, err := s.QueueDepth(t.Context())
		if t.Logf("%d runs wait", pending); status != 429 || running != 2000 || pending < 97_000 || err != nil {
			t.Errorf("got status %d with %d running: %v", status, running, err)
		}
	})
}

func TestLimitsOfTheLibrary(t *testing.T) {
	capped(t)
	ctx, items := t.Context(), store.NewMemory()
	want := func(err, target error) {
		t.Helper()
		if !errors.Is(err, target) {
			t.Errorf("got %.200v, want %v", err, cmp.Or(target, errors.New("no error")))
		}
	}
	for extra, target := range []error{nil, store.ErrInvalid} {
		want(items.Put(ctx, []string{strings.Repeat("n", 1023+extra)}, "k", 1), target)
		want(items.Put(ctx, []string{"n"}, strings.Repeat("k", 1024+extra), 1), target)
		want(items.Put(ctx, []string{"n"}, "k", strings.Repeat("v", 16<<20-len(`""`)+extra)), target)
	}
	loop := store.Filter{}
	loop["a"] = loop
	_, err := items.Search(ctx, store.Query{Filter: loop})
	want(err, store.ErrInvalid)

	type state struct{}
	saver := checkpoint.NewMemory()
	circle := must(gyre.New[state]().AddNode("a", func(context.Context, *state) (gyre.Update, error) { return gyre.Goto("a"), nil }, gyre.To("a")).
		AddEdge(gyre.Start, "a").Compile(gyre.WithSaver(saver)))
	for extra, target := range []error{gyre.ErrStepLimit, gyre.ErrInput} {
		_, err := circle.Thread(strings.Repeat("t", 512+extra)).Invoke(ctx, func(*state) gyre.Update { return nil })
		want(err, target)
	}
	want(threadlog.Import(ctx, saver, "deep", &drone{text: "["}), checkpoint.ErrDamaged)
}
