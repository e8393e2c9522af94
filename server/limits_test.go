package server_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
)

func TestWrongInputNamesTheFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "approval", "input": {"request": "r", "dual": true}}`)
	everything := func() []doc {
		return []doc{
			s.ok("POST /threads/search", ""), s.ok("GET "+thread+"/history", ""), s.ok("GET "+thread+"/runs", ""),
			s.ok("POST /assistants/count", ""), s.ok("POST /runs/crons/count", ""), s.ok("POST /store/namespaces", ""),
		}
	}
	before := everything()

	for field, members := range map[string]string{
		"feedback_keys":            `"feedback_keys": ["k"]`,
		"stream_mode":              `"stream_mode": "event"`,
		"durability":               `"durability": "exit"`,
		"checkpoint_during":        `"checkpoint_during": false`,
		"config.recursion_limit":   `"config": {"recursion_limit": "many"}`,
		"config.max_concurrency":   `"config": {"max_concurrency": -1}`,
		"config.callbacks":         `"config": {"callbacks": []}`,
		"metadata":                 `"metadata": []`,
		"after_seconds":            `"after_seconds": 1e300`,
		"interrupt_before":         `"interrupt_before": ["nowhere"]`,
		"interrupt_after":          `"interrupt_after": 7`,
		"setting n":                `"context": {"n": 1e999}`,
		"command.update":           `"command": {"update": [["log", ["a"]], ["log", ["b"]]]}`,
		"requst":                   `"input": {"requst": "r"}`,
		"dual":                     `"input": {"dual": "yes"}`,
		"input":                    `"input": {"dual": true}, "command": {"resume": 1}`,
		"command.resume":           `"command": {"resume": "which one?"}`,
		"command.goto":             `"command": {"goto": {"node": "draft", "input": {}}}`,
		"webhook":                  `"webhook": "https://hooks.example.com/"`,
		"checkpoint.checkpoint_ns": `"checkpoint": {"checkpoint_ns": "child:1"}`,
	} {
		s.refused(422, field, "POST "+thread+"/runs", `{"assistant_id": "approval", `+members+`}`)
	}
	s.refused(409, "not pending", "POST "+thread+"/runs", `{"assistant_id": "approval", "command": {"resume": {"`+strings.Repeat("0", 32)+`": 1}}}`)
	s.refused(404, "checkpoint", "POST "+thread+"/runs", `{"assistant_id": "approval", "checkpoint_id": "`+uid.New()+`"}`)
	s.refused(404, "checkpoint", "GET "+thread+"/state/nonsense", "")
	s.refused(404, "checkpoint", "GET "+thread+"/history?before="+uid.New(), "")
	s.refused(422, "assistant_id", "POST "+thread+"/runs", "")
	s.refused(422, "input", "POST /threads/"+uid.New()+"/runs", `{"assistant_id": "echo", "if_not_exists": "create"}`)
	s.refused(422, "run 1", "POST /runs/batch", `[{"assistant_id": "slow", "input": {}, "on_completion": "keep"}, {"assistant_id": "slow"}]`)
	s.refused(400, "JSON", "POST /threads", `{"metadata": `)
	s.refused(400, "UTF-8", "POST /threads", "{\"metadata\": {\"a\": \"\xff\"}}")
	s.refused(422, "body", "POST /threads", `[]`)
	s.refused(422, "thread_id", "POST /threads", `{"thread_id": "mine"}`)
	s.refused(422, "thread_id", "GET /threads/mine", "")
	s.refused(422, "verbose", "GET "+thread+"?verbose=1", "")
	s.refused(422, "ttl.strategy", "PATCH "+thread, `{"ttl": {"ttl": 1, "strategy": "keep_latest"}}`)
	s.refused(422, "metadata", "PATCH "+thread, `{"metadata": {"a": "`+strings.Repeat("a", 1<<16)+`"}}`)
	s.refused(422, "as_node", "POST "+thread+"/state", `{"values": {}, "as_node": "nowhere"}`)
	s.refused(422, "as_node", "POST /threads", `{"metadata": {"graph_id": "slow"}, "supersteps": [
		{"updates": [{"values": {}, "as_node": "work"}]}, {"updates": [{"values": {}, "as_node": "nowhere"}]}]}`)
	s.refused(422, "sort_by", "POST /threads/search", `{"sort_by": "id; DROP TABLE"}`)
	s.refused(422, "select", "POST /threads/search", `{"select": ["colour"]}`)
	s.refused(422, "offset", "POST /assistants/search", `{"offset": -1}`)
	s.refused(403, "default", "DELETE /assistants/echo", "")
	s.refused(422, "channels", "POST "+thread+"/stream/events", `{"channels": ["valuse"]}`)
	s.refused(422, "namespace", "PUT /store/items", `{"namespace": ["a.b"], "key": "k", "value": {}}`)
	for _, schedule := range []string{"", "* * * *", "@every 1s", "TZ=UTC", "61 * * * *", "0 0 30 2 *"} {
		s.refused(422, "schedule", "POST /runs/crons", `{"assistant_id": "slow", "input": {}, "schedule": "`+schedule+`"}`)
	}
	s.refused(422, "timezone", "POST /runs/crons", `{"assistant_id": "slow", "input": {}, "schedule": "* * * * *", "timezone": "Mars"}`)
	same(t, everything(), before)

	s.ok("POST /threads", "\uFEFF{\r\n}\r\n")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil, server.WithLimits(server.Limits{Body: 1000, Nesting: 6, PageSize: 20, Queue: 3, ThreadQueue: 2, Running: 1}))
	s.refused(413, "1000 bytes", "POST /threads", strings.Repeat(" ", 1001))
	s.ok("POST /threads", `{"metadata": {"a": [[[["[[[\"[[["]]]]}}`)
	s.refused(422, "6 levels", "POST /threads", `{"metadata": {"a": [[[[[]]]]]}}`)
	s.refused(422, "limit", "POST /threads/search", `{"limit": 21}`)

	first, second := s.thread(), s.thread()
	running := s.run(first, endless)
	s.until(running, "status", `"running"`)
	s.run(first, hello)
	s.refused(429, "thread has reached", "POST "+first+"/runs", hello)
	waiting := s.run(second, hello)
	eventually(t, func() string { // it is counted every second
		pending, running, err := s.QueueDepth(t.Context())
		same(t, []any{pending, running, err}, []any{2, 1, nil})
		_, text, _ := s.try("POST /runs/batch", `[{}]`)
		return doc(text).diff("detail", `"the server has reached its limit of 3 unfinished runs"`)
	})
	s.ok("POST "+running+"/cancel", "")
	s.until(waiting, "status", `"success"`)
}

func TestOpenRequestsAreLimited(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil, server.WithLimits(server.Limits{Requests: 1}))
	_, open := s.open("POST /threads/"+uid.New()+"/stream/events", `{"channels": ["values"]}`)
	s.refused(429, "open requests", "POST /threads", "")
	s.ok("GET /ready", "")
	same(t, open.Close(), nil)
	eventually(t, func() string {
		_, text, _ := s.try("POST /threads/count", "")
		return doc(text).diff("", "0")
	})
}

func TestAClientThatStopsReadingHoldsUpNoRun(t *testing.T) {
	t.Parallel()
	const count = 200 // of 64 KB, which is more than sockets buffer
	flood := chain("flood", func(ctx context.Context, _ *notes) (string, error) {
		for range count {
			gyre.Emit(ctx, strings.Repeat("x", 1<<16))
		}
		return "done", nil
	})
	s := start(t, newFile(t), flood)
	thread := s.thread()
	header, stalled := s.open("POST "+thread+"/runs/stream", `{"assistant_id": "flood", "input": {}, "stream_mode": "custom"}`)
	defer stalled.Close()
	s.until(header.Get("Content-Location"), "status", `"success"`)
	same(t, strings.Count(string(must(io.ReadAll(stalled))), "event: custom\n"), count)
}

func TestARunThatNeverStopsTalkingFails(t *testing.T) {
	t.Parallel()
	const limit, each = 100_000, 1000
	babble := chain("babble", say("before"), func(ctx context.Context, _ *notes) (string, error) {
		for ctx.Err() == nil {
			gyre.Emit(ctx, strings.Repeat("x", each))
		}
		return "", ctx.Err()
	})
	s := start(t, newFile(t), babble, server.WithLimits(server.Limits{RunEvents: limit}))
	thread := s.thread()
	run := s.run(thread, `{"assistant_id": "babble", "input": {}, "stream_mode": "custom"}`)
	if message := s.ok("GET "+run+"/join", "").text("__error__.message"); !strings.Contains(message, "limit of 100000 bytes") {
		t.Errorf("the run ended with %q", message)
	}
	events := s.replay(run, "-1")
	if n := len(dataOf(events, "custom")); n < limit/each/2 || n > limit/each {
		t.Errorf("%d events were stored", n)
	}
	same(t, len(dataOf(events, "metadata")), 1) // it was not tried again
	after := s.ok("GET "+thread, "")
	after.is(t, "status", `"error"`)
	after.is(t, "values.log", `["before"]`)
	s.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"label": "next"}}`).is(t, "label", `"next"`)
}

func TestARunsAttemptsShareItsLimitOnEvents(t *testing.T) {
	t.Parallel()
	var tried atomic.Bool
	talk := chain("talk", func(ctx context.Context, _ *notes) (string, error) {
		if gyre.Emit(ctx, strings.Repeat("x", 60_000)); !tried.Swap(true) {
			<-ctx.Done()
		}
		return "", ctx.Err()
	})
	location, limits := newFile(t), server.WithLimits(server.Limits{RunEvents: 100_000})
	first := start(t, location, talk, limits)
	thread := first.thread()
	run := first.run(thread, `{"assistant_id": "talk", "input": {}, "stream_mode": "custom"}`)
	for e := range first.with("Last-Event-ID", "-1").events("GET "+run+"/stream", "") {
		if e.Name == "custom" {
			break
		}
	}
	first.stop()
	message := start(t, location, talk, limits).ok("GET "+run+"/join", "").text("__error__.message")
	same(t, strings.Contains(message, "limit of 100000 bytes"), true)
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	db := start(t, newFile(t), nil).db
	for mention, options := range map[string][]server.Option{
		"needs Authenticate": {server.Roles(func(context.Context, string) (server.Role, error) { return server.Role{}, nil })},
		"origin":             {server.AllowOrigins("*")},
		"webhook":            {server.AllowWebhooks("https://hooks.example.com")},
		"Queue":              {server.WithLimits(server.Limits{Queue: -1})},
		"only one":           {server.APIOnly(), server.APIOnly()},
		"two":                nil,
	} {
		_, err := server.New(db, append(chain("a", say("")), chain("a", say(""))...), options...)
		if !strings.Contains(fmt.Sprint(err), mention) {
			t.Errorf("got %v, want an error that mentions %q", err, mention)
		}
	}
}

func TestTheLargestLimitsAreNone(t *testing.T) {
	t.Parallel()
	const most = math.MaxInt
	limits := server.Limits{
		Body: most, Nesting: most, PageSize: most, Requests: most, Queue: most, ThreadQueue: most, Running: most, RunEvents: most,
		UserRequests: most, UserRate: most, UserQueue: most, UserRunning: most, UserCrons: most, UserBytes: most,
		KeepEvents: most, ThreadTTL: most,
	}
	s := startDesk(t, newFile(t), nil, server.WithLimits(limits))
	listener := must(s.Listen("127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()
	c := s.as(customer)
	c.url = "http://" + listener.Addr().String()
	c.ok("POST "+c.thread()+"/runs/wait", hello).is(t, "messages.1.content", `"You said: hi"`)
	stop()
	same(t, <-served, nil)
}
