package server_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
)

// pipes is a listener without a network, so that a test's clock can run ahead.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }
func (pipes) Addr() net.Addr { return &net.UnixAddr{} }

func (p pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p <- far
	return near, nil
}

func TestSubscriptionsLastExactlyAsLongAsTheSession(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var signedOut atomic.Bool
		db := must(openDB(newFile(t), time.Hour))
		defer db.Close()
		srv := must(server.New(db, nil, server.Authenticate(func(*http.Request) (string, error) {
			if signedOut.Load() {
				return "", nil
			}
			return "ada", nil
		})))
		listener := make(pipes)
		ctx, stop := context.WithCancel(t.Context())
		served := make(chan error)
		go func() { served <- srv.Serve(ctx, listener) }()
		defer func() { stop(); same(t, <-served, nil) }()

		id := uid.New()
		srv.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/threads", strings.NewReader(`{"thread_id": "`+id+`"}`)))
		thread := "http://localhost/threads/" + id
		web := &http.Client{Transport: &http.Transport{DialContext: listener.dial}}
		var ended, pings atomic.Int32
		for _, request := range []*http.Request{
			must(http.NewRequest(http.MethodGet, thread+"/stream", nil)),
			must(http.NewRequest(http.MethodPost, thread+"/stream/events", strings.NewReader(`{"channels": ["values"]}`))),
		} {
			go func() {
				response := must(web.Do(request))
				defer response.Body.Close()
				_, _ = io.Copy(io.Discard, response.Body)
				ended.Add(1)
			}()
		}
		conn, _, err := websocket.Dial(ctx, thread+"/stream/events", &websocket.DialOptions{
			HTTPClient:     web,
			OnPingReceived: func(context.Context, []byte) bool { pings.Add(1); return true },
		})
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			_, _, _ = conn.Read(context.Background())
			_ = conn.CloseNow()
			ended.Add(1)
		}()

		time.Sleep(90 * time.Second)
		same(t, []int32{ended.Load(), pings.Load()}, []int32{0, 90 / 8})
		signedOut.Store(true)
		time.Sleep(time.Minute)
		same(t, ended.Load(), int32(3))
	})
}
