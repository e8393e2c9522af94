package trials

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/conformance/errands"
	"github.com/gyregraph/gyre/server"
)

// serveErrands prints its address, and then each piece of work as a victim does.
func serveErrands(location string, args []string) {
	db := open(location, must(time.ParseDuration(args[0])))
	graphs := must(errands.Graphs(func(ctx context.Context, name string) string {
		thread := gyre.ThreadID(ctx)
		printWork(thread, name, gyre.TaskID(ctx), recorded(db, thread, name))
		return errands.Result(name)
	}))
	srv := must(server.New(db, graphs, errands.Protocols()...))
	listener := must(srv.Listen("127.0.0.1:0"))
	fmt.Printf("address - - http://%s\n", listener.Addr())
	check((&http.Server{Handler: srv, ReadHeaderTimeout: time.Minute}).Serve(listener))
}

// TestKillTheServer kills a server again and again, while clients reach it through the inbox and each protocol.
func TestKillTheServer(t *testing.T) {
	eachDatabase(t, func(t *testing.T, location string) {
		var url atomic.Value
		url.Store("")
		runner := &errands.Runner{URL: func() string { return url.Load().(string) }}
		var over atomic.Bool
		var clients sync.WaitGroup
		for range 12 {
			clients.Go(func() {
				for !over.Load() && !t.Failed() {
					ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
					if err := runner.Run(ctx); err != nil {
						t.Error(err)
					}
					cancel()
				}
			})
		}

		seen := &tally{T: t, taskIDs: map[string]string{}, address: &url}
		moments := rand.New(rand.NewPCG(3, 4))
		kills := 0
		for ; kills < sized(4, *killCount/4) && !t.Failed(); kills++ {
			process := spawn(t, "errands", location, victimClaims.String())
			idle := time.AfterFunc(10*time.Second, func() { _ = process.Process.Kill() }) // if no client is left
			for lines := 2 + moments.IntN(24); lines > 0 && process.output.Scan(); lines-- {
				seen.read(process.output.Text())
			}
			time.Sleep(time.Duration(moments.IntN(5000)) * time.Microsecond)
			idle.Stop()
			_ = process.Process.Kill()
			seen.outlive(process)
			url.Store("") // another program may get the port
		}

		over.Store(true)
		last := spawn(t, "errands", location, "30s")
		go func() {
			clients.Wait()
			_ = last.Process.Kill() // outlive reports one that has ended by itself
		}()
		seen.outlive(last)
		clients.Wait()
		t.Logf("%d kills, %d pieces of work, %d restarts of one in flight; %v", kills, len(seen.taskIDs), seen.restarts, runner)
	})
}
