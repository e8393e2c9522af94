package trials

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/conformance/errands"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/tool"
)

// soakLifetime is how long threads and events last: short, to reach a steady state.
var soakLifetime = sized(5*time.Second, time.Minute)

// A sample is what the server holds at one moment.
type sample struct{ Goroutines, Heap, Disk int64 }

// serveSoak prints its address, and serves the API and /sample.
func serveSoak(location string, _ []string) {
	limits := server.WithLimits(server.Limits{KeepEvents: soakLifetime / 2, ThreadTTL: soakLifetime})
	srv := must(server.New(open(location, 10*time.Second), soakGraphs(), append(errands.Protocols(), limits)...))
	mux := http.NewServeMux()
	mux.Handle("/", srv)
	mux.HandleFunc("/sample", func(w http.ResponseWriter, _ *http.Request) {
		runtime.GC()
		runtime.GC() // empties sync.Pools
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		_ = json.NewEncoder(w).Encode(sample{Goroutines: int64(runtime.NumGoroutine()), Heap: int64(memory.HeapAlloc)})
	})
	listener := must(srv.Listen("127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	_, _ = io.WriteString(os.Stderr, (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener).Error())
}

func soakGraphs() []gyre.Hostable {
	model := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		if len(req.Messages) == 1 {
			return chattest.Call(req.Messages[0].Text(), `{}`), nil
		}
		return chat.Assistant(strings.Repeat("word ", 30)), nil
	})
	ok := func(context.Context, struct{}) (string, error) { return "ok", nil }
	desk := must(agent.New[agent.State](agent.Config{
		Name: "desk", Model: model,
		Tools:      tool.Set{tool.New("look", "Looks.", ok), tool.New("refund", "Refunds.", ok)},
		Middleware: []agent.Middleware{middleware.Approve("refund")},
	}))

	type ticks struct{ Count, Bytes, Millis int }
	ticker := must(gyre.NewEntrypoint("ticker", func(ctx context.Context, in ticks) (string, error) {
		for range in.Count {
			gyre.Emit(ctx, strings.Repeat("x", in.Bytes))
			select {
			case <-ctx.Done():
				return "", ctx.Err()
			case <-time.After(time.Duration(in.Millis) * time.Millisecond):
			}
		}
		return "finished", nil
	}))
	instant := func(_ context.Context, name string) string { return errands.Result(name) }
	return append(must(errands.Graphs(instant)), desk, ticker)
}
