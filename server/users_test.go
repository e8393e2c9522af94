package server_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/store"
)

// markedKinds are the kinds of data in which plant leaves a marker.
var markedKinds = []string{
	"metadata", "input", "setting", "private", "event", "question", "post", "running", "queued", "threadless",
	"cron", "assistant", "version", "item", "memory", "webhook",
}

// markingGraph writes its user's markers wherever a node can. It counts how often its cached node runs.
func markingGraph(cached *atomic.Int32, running chan<- struct{}) []gyre.Hostable {
	mark := func(ctx context.Context, kind string) string { return gyre.Identity(ctx) + "-marks-" + kind }
	b := gyre.New[notes]().AddEdge(gyre.Start, "cached").AddEdge("cached", "write").AddEdge("write", "wait")
	b.AddNode("cached", func(context.Context, *notes) (gyre.Update, error) {
		cached.Add(1)
		return nil, nil
	}, gyre.Cache(time.Hour))
	b.AddNode("write", func(ctx context.Context, s *notes) (gyre.Update, error) {
		gyre.Emit(ctx, mark(ctx, "event"))
		own, _ := store.FromContext(ctx)
		return gyre.Set(&s.Secret, mark(ctx, "private")), own.Put(ctx, []string{"notes"}, "m", map[string]string{"a": mark(ctx, "memory")})
	})
	b.AddNode("wait", func(ctx context.Context, s *notes) (gyre.Update, error) {
		switch s.Label {
		case mark(ctx, "running"):
			running <- struct{}{}
			<-ctx.Done()
			return nil, ctx.Err()
		case mark(ctx, "input"):
			_, err := gyre.Interrupt[string](ctx, mark(ctx, "question"))
			return nil, err
		}
		return nil, nil
	})
	return []gyre.Hostable{must(b.Compile(gyre.WithName("marks")))}
}

// plant leaves a marker in every kind of data that a user can have.
func plant(s *site, user, webhook string) {
	c := s.with("User", user)
	ok := func(route, body string) doc { return c.ok(route, strings.ReplaceAll(body, "@", user+"-marks-")) }
	asking := "/threads/" + ok("POST /threads", `{"metadata": {"a": "@metadata"}}`).text("thread_id")
	ok("POST "+asking+"/runs/wait", `{"assistant_id": "marks", "input": {"label": "@input"}, "context": {"a": "@setting"}}`)
	ok("POST "+asking+"/posts", `{"values": {"label": "@post"}}`)
	ok("POST /runs/wait", `{"assistant_id": "marks", "input": {"label": "@threadless"}}`)
	reported := c.thread()
	ok("POST "+reported+"/runs/wait", `{"assistant_id": "marks", "input": {"label": "@webhook"}, "webhook": "`+webhook+`"}`)
	ok("DELETE "+reported, "") // which its report outlasts
	ok("POST /runs/crons", `{"assistant_id": "marks", "input": {"label": "@cron"}, "schedule": "0 0 29 2 *"}`)
	assistant := ok("POST /assistants", `{"graph_id": "marks", "name": "@assistant"}`).text("assistant_id")
	ok("PATCH /assistants/"+assistant, `{"name": "@version"}`)
	ok("PUT /store/items", `{"namespace": ["notes"], "key": "k", "value": {"a": "@item"}}`)
	busy := c.thread()
	ok("POST "+busy+"/runs", `{"assistant_id": "marks", "input": {"label": "@running"}}`)
	ok("POST "+busy+"/runs", `{"assistant_id": "marks", "input": {"label": "@queued"}}`)
}

// storedBytes returns a SQLite file with its log, or a dump of a Postgres database.
func storedBytes(t *testing.T, location string) []byte {
	if strings.HasPrefix(location, "postgres") {
		dump := exec.CommandContext(t.Context(), testenv.Program(t, "pg_dump"), "--data-only", location)
		dump.Env = append(os.Environ(), "PGOPTIONS=-c bytea_output=escape")
		return must(dump.Output())
	}
	// Closing a file in this process would drop SQLite's locks on it.
	return must(exec.CommandContext(t.Context(), testenv.Program(t, "cat"), must(filepath.Glob(location+"*"))...).Output())
}

func markersIn(data []byte, user string) []string {
	return slices.DeleteFunc(slices.Clone(markedKinds), func(kind string) bool { return !bytes.Contains(data, []byte(user+"-marks-"+kind)) })
}

func TestAUserIsExportedAndErasedWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
		defer down.Close()
		var cached atomic.Int32
		running := make(chan struct{}, 2)
		s := start(t, location, markingGraph(&cached, running), server.Authenticate(byHeader), server.AllowWebhooks(down.Listener.Addr().String()))
		for _, user := range []string{"ada", "adam"} {
			plant(s, user, down.URL)
			<-running
		}
		same(t, markersIn(storedBytes(t, location), "ada"), markedKinds)

		other := must(openDB(location, 10*time.Second))
		defer other.Close()
		var export bytes.Buffer
		same(t, server.ExportUser(t.Context(), other, "ada", &export), nil)
		same(t, markersIn(export.Bytes(), "ada"), markedKinds)
		same(t, markersIn(export.Bytes(), "adam"), []string{})
		listOf(strings.Split(strings.TrimSpace(export.String()), "\n")).is(t, "0.id", `"ada"`)

		same(t, server.EraseUser(t.Context(), other, "") != nil, true)
		for range 2 {
			same(t, server.EraseUser(t.Context(), other, "ada"), nil)
		}
		left := storedBytes(t, location)
		same(t, markersIn(left, "ada"), []string{})
		same(t, markersIn(left, "adam"), markedKinds)
		s.with("User", "adam").ok("POST /threads/count", `{"status": "busy"}`).is(t, "", "1")

		before := cached.Load()
		s.with("User", "ada").ok("POST /runs/wait", `{"assistant_id": "marks", "input": {"label": "ada-marks-threadless"}}`)
		same(t, cached.Load(), before+1)
	})
}

func TestAnErasureThatIsCutShortCanBeRepeated(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}), make(chan struct{})
	s := start(t, newFile(t), chain("stubborn", func(context.Context, *notes) (string, error) {
		close(entered)
		<-release
		return "", nil
	}), server.Authenticate(byHeader))
	ada := s.with("User", "ada")
	thread := ada.thread()
	ada.run(thread, `{"assistant_id": "stubborn", "input": {}}`)
	<-entered

	ctx, giveUp := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() { failed <- server.EraseUser(ctx, s.db, "ada") }()
	ada.untilGone(thread)
	giveUp()
	same(t, errors.Is(<-failed, context.Canceled), true)
	close(release)
	same(t, server.EraseUser(t.Context(), s.db, "ada"), nil)
	same(t, len(must(ledger.Of(s.db).ThreadsOf(t.Context(), "ada"))), 0)
	same(t, len(must(s.db.List(t.Context(), checkpoint.Query{}))), 0)
}

func TestDeletingThroughAWrappedSaverRemovesTheRunsToo(t *testing.T) {
	t.Parallel()
	served := chain("steps", say("a"))
	s := start(t, newFile(t), served)
	thread := s.thread()
	run := s.run(thread, `{"assistant_id": "steps", "input": {}}`)
	s.ok("GET "+run+"/join", "")
	graph := must(served[0].JSON().With(gyre.WithSaver(struct{ checkpoint.Saver }{s.db})))
	eventually(t, func() string {
		return unless(graph.Thread(idOf(thread)).Delete(t.Context()) == nil, "the thread stays busy")
	})
	s.refused(404, "not found", "GET "+run, "")
}

func TestEachUserHasLimitsOfTheirOwn(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		limits := server.Limits{UserQueue: 2, UserCrons: 1, UserBytes: 50_000, UserRequests: 3}
		s := start(t, location, nil, server.Authenticate(byHeader), server.WithLimits(limits))
		ada, bob := s.with("User", "ada"), s.with("User", "bob")
		limited := func(mention, route, body string) {
			t.Helper()
			eventually(t, func() string { // counts from the database may lag by a request
				response := must(ada.send(route, body))
				defer response.Body.Close()
				text := string(must(io.ReadAll(response.Body)))
				refused := response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") != "" && strings.Contains(text, mention)
				return unless(refused, route+": "+text)
			})
			bob.ok(route, body)
		}
		limited("2 unfinished runs", "POST /runs", `{"assistant_id": "echo", "input": {}, "after_seconds": 3600}`)
		ada.ok("POST /runs/cancel", `{"status": "all"}`)
		limited("1 crons", "POST /runs/crons", `{"assistant_id": "echo", "input": {}, "schedule": "0 0 29 2 *"}`)

		large := ada.thread()
		var noise string // which does not compress
		for range 600 {
			noise += rand.Text()
		}
		eventually(t, func() string {
			status, text, _ := ada.try("POST "+large+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "`+noise[:5000]+`"}}`)
			return unless(status == 200, text)
		})
		item := `{"namespace": ["n"], "key": "k", "value": {"a": "` + strings.Repeat(noise, 3) + `"}}`
		time.Sleep(time.Second) // for the next count
		ada.refused(429, "50000 stored bytes", "PUT /store/items", item)
		ada.ok("DELETE "+large, "")
		eventually(t, func() string {
			status, text, _ := ada.try("PUT /store/items", item)
			return unless(status == 204, text)
		})

		bobs := bob.thread()
		for range limits.UserRequests {
			_, stream := bob.open("GET "+bobs+"/stream", "")
			defer stream.Close()
		}
		bob.refused(429, "3 open requests", "GET "+bobs, "")
		ada.ok("POST /threads/count", "")
	})
}

func TestAUsersRequestsHaveARate(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil, server.Authenticate(byHeader), server.WithLimits(server.Limits{UserRate: 1}))
	ada := s.with("User", "ada")
	for range 10 {
		ada.ok("POST /threads/count", "")
	}
	eventually(t, func() string {
		status, text, _ := ada.try("POST /threads/count", "")
		return unless(status == 429 && strings.Contains(text, "a second"), text)
	})
	s.with("User", "bob").ok("POST /threads/count", "")
}

func TestUsersShareTheSlots(t *testing.T) {
	t.Parallel()
	work := newBarrier()
	s := start(t, newFile(t), chain("hog", work.step), server.Authenticate(byHeader), server.WithLimits(server.Limits{Running: 8}))
	ada := s.with("User", "ada")
	var last string
	for range 20 {
		last = ada.run(ada.thread(), `{"assistant_id": "hog", "input": {}}`)
	}
	s.with("User", "bob").ok("POST /runs/wait", hello)
	<-work.entered
	<-work.entered
	same(t, len(work.entered), 0)
	close(work.open)
	ada.ok("GET "+last+"/join", "").is(t, "log", `["passed"]`)
}

func TestUsersCronsTakeTurns(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		host := &manual{}
		s := start(t, location, nil, server.Authenticate(byHeader), host.option())
		const plan = `{"assistant_id": "echo", "input": {}, "schedule": "%d 0 29 2 *"}`
		for range 30 {
			s.with("User", "ada").ok("POST /runs/crons", fmt.Sprintf(plan, 0))
		}
		s.with("User", "bob").ok("POST /runs/crons", fmt.Sprintf(plan, 1))
		due := must(host.Crons(t.Context(), time.Now().AddDate(9, 0, 0)))
		same(t, []any{len(due), due[1].Owner}, []any{21, "bob"})
	})
}
