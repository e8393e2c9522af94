package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/conformance/server/fixture/graphs"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/postgres"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFile(t testing.TB) string { return filepath.Join(t.TempDir(), "gyre.db") }

// onBoth runs a test with the location of a new database of each kind.
func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Parallel()
	for name, create := range map[string]func(testing.TB) string{"sqlite": newFile, "postgres": testenv.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, create(t))
		})
	}
}

type database interface {
	server.Database
	io.Closer
}

func openDB(location string, claimLifetime time.Duration) (database, error) {
	if strings.HasPrefix(location, "postgres") {
		return postgres.Open(context.Background(), location, postgres.ClaimLifetime(claimLifetime))
	}
	return sqlite.Open(location, sqlite.ClaimLifetime(claimLifetime))
}

// A site is a running server, and a client of it.
type site struct {
	client
	*server.Server
	db   database
	stop func()
}

// start serves the fixture graphs and any others.
func start(t testing.TB, location string, others []gyre.Hostable, options ...server.Option) *site {
	return startOn(t, must(openDB(location, 10*time.Second)), others, options...)
}

func startOn(t testing.TB, db database, others []gyre.Hostable, options ...server.Option) *site {
	options = append([]server.Option{server.Logger(slog.New(slog.DiscardHandler))}, options...)
	srv := must(server.New(db, append(must(graphs.All()), others...), options...))
	web := httptest.NewServer(srv)
	s := &site{client: client{t: t, url: web.URL}, Server: srv, db: db}
	s.stop = func() {
		cancelled, cancel := context.WithCancel(context.Background())
		cancel()
		if err := srv.Shutdown(cancelled); err != nil {
			t.Error(err)
		}
		web.Close()
		_ = db.Close()
	}
	t.Cleanup(s.stop)
	return s
}

type client struct {
	t      testing.TB
	url    string
	header http.Header
}

var transport = &http.Transport{MaxIdleConnsPerHost: 64}

func (c client) with(name, value string) client {
	if c.header = c.header.Clone(); c.header == nil {
		c.header = http.Header{}
	}
	c.header.Set(name, value)
	return c
}

// send makes a request such as "POST /threads".
func (c client) send(route, body string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body)))
	if c.header != nil {
		request.Header, request.Host = c.header, c.header.Get("Host")
	}
	return transport.RoundTrip(request)
}

// open makes a request and leaves its response unread.
func (c client) open(route, body string) (http.Header, io.ReadCloser) {
	response, err := c.send(route, body)
	if err != nil {
		c.t.Fatal(err)
	}
	if response.StatusCode != http.StatusOK {
		c.t.Fatalf("%s: %s %s", route, response.Status, must(io.ReadAll(response.Body)))
	}
	return response.Header, response.Body
}

func (c client) try(route, body string) (status int, text string, err error) {
	response, err := c.send(route, body)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

// ok makes a request that must succeed.
func (c client) ok(route, body string) doc {
	c.t.Helper()
	status, text, err := c.try(route, body)
	if err != nil || status >= 300 {
		c.t.Fatalf("%s %s: %d %s %v", route, body, status, text, err)
	}
	return doc(text)
}

// refused makes a request that must fail with a status and mention something.
func (c client) refused(want int, mention, route, body string) {
	c.t.Helper()
	if status, text, err := c.try(route, body); status != want || !strings.Contains(text, mention) {
		c.t.Errorf("%s %.100s: got %d %s %v, want %d mentioning %q", route, body, status, text, err, want, mention)
	}
}

// thread creates a thread and returns its path.
func (c client) thread() string { return "/threads/" + c.ok("POST /threads", "{}").text("thread_id") }

// run starts a run and returns its path.
func (c client) run(thread, body string) string {
	return thread + "/runs/" + c.ok("POST "+thread+"/runs", body).text("run_id")
}

// until waits for a part of a resource to have a value.
func (c client) until(path, part, want string) {
	c.t.Helper()
	eventually(c.t, func() string { return c.ok("GET "+path, "").diff(part, want) })
}

// eventually repeats a check until it has no complaint.
func eventually(t testing.TB, check func() (complaint string)) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

type event struct {
	Name, ID string
	Data     doc
}

// events reads a stream until it ends or the loop is left.
func (c client) events(route, body string) iter.Seq[event] {
	return func(yield func(event) bool) {
		_, stream := c.open(route, body)
		defer stream.Close()
		var e event
		lines := bufio.NewScanner(stream)
		for lines.Buffer(nil, 1<<24); lines.Scan(); {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); {
			case field == "event":
				e.Name = value
			case field == "id":
				e.ID = value
			case field == "data":
				e.Data = doc(value)
			case e.Name != "":
				if !yield(e) {
					return
				}
				e = event{}
			}
		}
	}
}

// replay returns all of a run's events after an id.
func (c client) replay(run, after string) []event {
	return slices.Collect(c.with("Last-Event-ID", after).events("GET "+run+"/stream", ""))
}

func dataOf(events []event, name string) (data []string) {
	for _, e := range events {
		if e.Name == name {
			data = append(data, string(e.Data))
		}
	}
	return data
}

// A doc is JSON. Its parts are named like "tasks.0.id", and "*" takes every item of a list.
type doc string

func (d doc) get(part string) any {
	var value any
	if err := json.Unmarshal([]byte(d), &value); err != nil {
		return err
	}
	return walk(value, strings.FieldsFunc(part, func(r rune) bool { return r == '.' }))
}

func walk(value any, keys []string) any {
	if len(keys) == 0 {
		return value
	}
	list, isList := value.([]any)
	if keys[0] == "*" && isList {
		for i := range list {
			list[i] = walk(list[i], keys[1:])
		}
		return list
	}
	if i, err := strconv.Atoi(keys[0]); err == nil && i < len(list) {
		return walk(list[i], keys[1:])
	}
	object, _ := value.(map[string]any)
	return walk(object[keys[0]], keys[1:])
}

func (d doc) text(part string) string { return fmt.Sprint(d.get(part)) }

func (d doc) diff(part, want string) string {
	if diff := cmp.Diff(doc(want).get(""), d.get(part)); diff != "" {
		return fmt.Sprintf("%q of %.500s (-want +got):\n%s", part, d, diff)
	}
	return ""
}

func (d doc) is(t testing.TB, part, want string) {
	t.Helper()
	if diff := d.diff(part, want); diff != "" {
		t.Error(diff)
	}
}

func same(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// notes is the state of the tests' own graphs.
type notes struct {
	Label  string   `json:"label,omitempty"`
	Log    []string `json:"log" gyre:"append"`
	Secret string   `json:"secret" gyre:"private"`
}

// chain makes a graph of nodes named "1", "2"... that each add a line to the log.
func chain(name string, steps ...func(context.Context, *notes) (string, error)) []gyre.Hostable {
	b, previous := gyre.New[notes](), gyre.Start
	for i, step := range steps {
		node := strconv.Itoa(i + 1)
		b.AddEdge(previous, node).AddNode(node, func(ctx context.Context, s *notes) (gyre.Update, error) {
			line, err := step(ctx, s)
			return gyre.Updates{gyre.Append(&s.Log, line), gyre.Set(&s.Secret, "hunter2")}, err
		})
		previous = node
	}
	return []gyre.Hostable{must(b.Compile(gyre.WithName(name)))}
}

func say(line string) func(context.Context, *notes) (string, error) {
	return func(context.Context, *notes) (string, error) { return line, nil }
}

const (
	hello   = `{"assistant_id": "echo", "input": {"messages": [{"role": "user", "content": "hi"}]}}`
	endless = `{"assistant_id": "slow", "input": {"label": "x", "ms": 600000}}`
)
