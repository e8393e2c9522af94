// Serve mounts an agent in an ordinary net/http program, beside a route of the
// program's own. Threads and runs are kept in serve.db, so try stopping it midway.
//
//	go run ./examples/serve
//	curl localhost:8123/agent/runs/wait -d '{"assistant_id": "calculator",
//	  "input": {"messages": [{"role": "user", "content": "What is 6 * 7?"}]}}'
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/examples/internal/calc"
	"github.com/gyregraph/gyre/examples/internal/connect"
	"github.com/gyregraph/gyre/examples/internal/demo"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/sqlite"
	"github.com/gyregraph/gyre/tool"
)

func main() { demo.Main(server.DefaultAddr, run) }

func run(ctx context.Context, addr string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	model, err := connect.Model(standin.Calculator)
	if err != nil {
		return err
	}
	graph, err := agent.New[agent.State](agent.Config{Model: model, Tools: tool.Set{calc.Tool}}, gyre.WithName("calculator"))
	if err != nil {
		return err
	}
	db, err := sqlite.Open("serve.db")
	if err != nil {
		return err
	}
	defer db.Close()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer listener.Close()

	// Without a key, it answers only requests from this machine.
	agents, err := server.New(db, []gyre.Hostable{graph}, server.Key(os.Getenv("GYRE_API_KEY")))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/agent/", http.StripPrefix("/agent", agents))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Point a LangGraph client at /agent.")
	})
	web := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}

	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	fmt.Printf("serving on http://%s/agent\n", listener.Addr())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	// The agents go first: that ends their streams, which web would wait for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 25*time.Second)
	defer cancel()
	return errors.Join(err, agents.Shutdown(ctx), web.Shutdown(ctx))
}
