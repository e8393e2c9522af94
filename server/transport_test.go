package server_test

import (
	"context"
	"testing"

	"github.com/coder/websocket"

	"github.com/gyregraph/gyre/server"
)

func TestWebSocket(t *testing.T) {
	t.Parallel()
	s := start(t, newFile(t), nil)
	thread := s.thread()
	conn, _, err := websocket.Dial(t.Context(), s.url+thread+"/stream/events", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.CloseNow() //nolint:errcheck // the server has closed it
	next := func() doc {
		_, data, err := conn.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return doc(data)
	}
	command := func(text string) doc {
		same(t, conn.Write(t.Context(), websocket.MessageText, []byte(text)), nil)
		return next()
	}

	command(`{"id": 1,`).is(t, "error", `"invalid_argument"`)
	id := command(`{"id": 2, "method": "subscription.subscribe", "params": {"channels": ["lifecycle"]}}`).text("result.subscription_id")
	s.run(thread, hello)
	for _, want := range []string{"running", "started", "completed", "completed"} {
		same(t, next().text("params.data.event"), want)
	}
	// A late subscription is replayed its own events, and the first none of its again.
	command(`{"id": 3, "method": "subscription.subscribe", "params": {"channels": ["updates"]}}`).is(t, "type", `"success"`)
	next().is(t, "method", `"updates"`)

	unsubscribe := `{"id": 4, "method": "subscription.unsubscribe", "params": {"subscription_id": "` + id + `"}}`
	command(unsubscribe).is(t, "type", `"success"`)
	command(unsubscribe).is(t, "error", `"no_such_subscription"`)
	s.run(thread, hello)
	next().is(t, "method", `"updates"`)

	same(t, s.Shutdown(t.Context()), nil)
	_, _, err = conn.Read(t.Context())
	same(t, websocket.CloseStatus(err), websocket.StatusTryAgainLater)
}

func TestServeDrainsWhenItsContextEnds(t *testing.T) {
	t.Parallel()
	location := newFile(t)
	s := start(t, location, nil, server.WithLimits(server.Limits{Drain: 1}))
	listener := must(s.Listen("127.0.0.1:0"))
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- s.Serve(ctx, listener) }()

	c := client{t: t, url: "http://" + listener.Addr().String()}
	thread := c.thread()
	header, stream := c.open("POST "+thread+"/runs/stream", `{"assistant_id": "slow", "input": {"ms": 600000}, "on_disconnect": "cancel"}`)
	defer stream.Close()
	c.until(thread, "values.log", `["begin:"]`)
	stop()
	same(t, <-served, nil)
	s.ok("GET "+header.Get("Content-Location"), "").is(t, "status", `"pending"`)
}
