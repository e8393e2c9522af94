package server_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server"
)

func TestOldEventsAndExpiredThreadsAreRemoved(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := start(t, location, nil, server.WithLimits(server.Limits{KeepEvents: time.Millisecond}))
		kept, paused, doomed := s.thread(), s.thread(), s.thread()
		question := s.run(paused, `{"assistant_id": "approval", "input": {}}`)
		s.ok("GET "+question+"/join", "")
		failed := s.run(kept, `{"assistant_id": "slow", "input": {"fail": true}}`)
		s.ok("POST "+doomed+"/runs/wait", hello)
		s.ok("PATCH "+doomed, `{"ttl": {"ttl": 0.001}}`)

		s.ok("GET "+failed+"/join", "")
		eventually(t, func() string {
			events := s.replay(failed, "-1")
			_, err := ledger.Of(s.db).Thread(t.Context(), idOf(doomed))
			if len(events) != 2 || events[0].Name != "error" || events[1].Name != "end" || err == nil {
				return fmt.Sprint("still there: ", events, err)
			}
			return ""
		})
		same(t, len(must(s.db.Read(t.Context(), idOf(doomed), 100, 100)).Rows), 0)
		s.ok("GET "+kept, "").is(t, "values.log", `["begin:"]`)
		same(t, s.replay(question, "-1")[0].Name, "metadata")
	})
}

func TestAThreadThatAlwaysPausesKeepsOnlyItsLastRunsEvents(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ask := func(ctx context.Context, _ *notes) (string, error) { return gyre.Interrupt[string](ctx, "and?") }
		s := start(t, location, chain("chat", ask, ask), server.WithLimits(server.Limits{KeepEvents: time.Millisecond}))
		thread := s.thread()
		first := s.run(thread, `{"assistant_id": "chat", "input": {}}`)
		s.ok("GET "+first+"/join", "")
		second := s.run(thread, `{"assistant_id": "chat", "command": {"resume": "more"}}`)
		s.ok("GET "+second+"/join", "").is(t, "__interrupt__.*.value", `["and?"]`)
		eventually(t, func() string {
			return unless(len(s.replay(first, "-1")) == 1, "the first run's events are still there")
		})
		same(t, s.replay(second, "-1")[0].Name, "metadata")
	})
}

// A page notes each time that it is decoded, to tell how many stay in memory.
type page struct{ Text string }

var pages sync.Map // of weak pointers

func (p page) MarshalText() ([]byte, error) { return []byte(p.Text), nil }

func (p *page) UnmarshalText(text []byte) error {
	p.Text = string(text)
	pages.Store(weak.Make(p), true)
	return nil
}

func pagesInMemory() (n int) {
	runtime.GC()
	for key := range pages.Range {
		if key.(weak.Pointer[page]).Value() != nil {
			n++
		}
	}
	return n
}

func TestADeletedThreadLeavesEveryGraphsMemory(t *testing.T) {
	t.Parallel()
	type letter struct {
		Page *page `json:"page"`
	}
	var graphs []gyre.Hostable
	for _, name := range []string{"a", "b"} {
		graphs = append(graphs, must(gyre.New[letter]().AddEdge(gyre.Start, "read").
			AddNode("read", func(context.Context, *letter) (gyre.Update, error) { return nil, nil }).Compile(gyre.WithName(name))))
	}
	s := start(t, newFile(t), graphs)
	thread := s.thread()
	for _, graph := range graphs {
		s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "`+graph.Name()+`", "input": {"page": "private"}}`)
	}
	if n := pagesInMemory(); n < len(graphs) {
		t.Fatalf("%d states are cached, so their removal would show nothing", n)
	}
	s.ok("DELETE "+thread, "")
	eventually(t, func() string { return unless(pagesInMemory() == 0, "the state is still in memory") })
}

func TestASleepingThreadOutlastsItsLifetime(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), chain("nap", func(ctx context.Context, _ *notes) (string, error) { return "", gyre.Sleep(ctx, time.Hour) }))
	sleeping, unused := s.thread(), s.thread()
	s.ok("POST "+sleeping+"/runs/wait", `{"assistant_id": "nap", "input": {}}`)
	for _, thread := range []string{sleeping, unused} {
		_, _, _ = s.try("PATCH "+thread, `{"ttl": {"ttl": 0.0001}}`)
	}
	eventually(t, func() string {
		status, _, _ := s.try("GET "+unused, "")
		return unless(status == 404, "the unused thread is still there")
	})
	due, expires := s.ok("GET "+sleeping+"/state", "").text("due"), s.ok("GET "+sleeping, "").text("ttl.expires_at")
	same(t, must(time.Parse(time.RFC3339, expires)).After(must(time.Parse(time.RFC3339, due))), true)
}

func TestTheLibraryDeletesWhatTheServerKeepsToo(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		served := chain("steps", say("a"))
		s := start(t, location, served)
		graph := must(served[0].JSON().With(gyre.WithSaver(s.db)))
		deleted, expired, waiting := s.thread(), s.thread(), s.thread()
		for _, thread := range []string{deleted, expired, waiting} {
			s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "steps", "input": {}}`)
		}
		s.run(waiting, `{"assistant_id": "steps", "input": {}, "after_seconds": 3600}`)
		// The server lets go of a thread just after it has answered.
		eventually(t, func() string {
			return unless(graph.Thread(path.Base(deleted)).Delete(t.Context()) == nil, "the thread stays busy")
		})
		s.refused(404, "not found", "GET "+deleted+"/runs", "")
		eventually(t, func() string {
			return unless(must(gyre.Expire(t.Context(), s.db, time.Now().Add(time.Hour))) == 1, "no thread expires")
		})
		s.refused(404, "not found", "GET "+expired+"/runs", "")
		same(t, errors.Is(graph.Thread(path.Base(waiting)).Delete(t.Context()), gyre.ErrBusy), true)
		s.ok("GET "+waiting+"/state", "").is(t, "values.log", `["a"]`)
	})
}
