package server_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

func BenchmarkCreateAndWait(b *testing.B) {
	s := start(b, newFile(b), nil)
	b.SetParallelism(32 / runtime.GOMAXPROCS(0))
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			s.ok("POST "+s.thread()+"/runs/wait", hello)
		}
	})
}

func BenchmarkSearch100000Threads(b *testing.B) {
	s := start(b, newFile(b), nil)
	var group errgroup.Group
	group.SetLimit(256)
	for i := range 100_000 {
		group.Go(func() error {
			thread := ledger.Thread{ID: uid.Ordered(), Status: ledger.ThreadIdle, Metadata: []byte("{}"), Created: time.Now(), StateUpdated: time.Now()}
			metadata := rawjson.Object{"app": rawjson.Quote("chat"), "user": rawjson.Quote(fmt.Sprint(i % 10_000))}
			if err := (runs.Patch{Graph: "echo", Metadata: metadata}).Apply(&thread); err != nil {
				return err
			}
			return ledger.Of(s.db).CreateThread(b.Context(), thread)
		})
	}
	same(b, group.Wait(), nil)
	for _, search := range [][3]string{
		{"newest", "search", `{}`},
		{"recently updated", "search", `{"sort_by": "updated_at", "metadata": {"graph_id": "echo"}}`},
		{"common metadata", "search", `{"metadata": {"app": "chat"}}`},
		{"common metadata, recently updated", "search", `{"metadata": {"app": "chat"}, "sort_by": "updated_at"}`},
		{"rare metadata", "search", `{"metadata": {"app": "chat", "user": "7"}, "sort_by": "updated_at"}`},
		{"rare graph", "search", `{"metadata": {"graph_id": "slow"}}`},
		{"interrupted", "search", `{"status": "interrupted"}`},
		{"busy", "search", `{"status": "busy"}`},
		{"by id", "search", `{"sort_by": "thread_id"}`},
		{"values", "search", `{"values": {"label": "x"}}`},
		{"last page", "search", `{"offset": 99990}`},
		{"count", "count", `{}`},
	} {
		b.Run(search[0], func(b *testing.B) {
			for b.Loop() {
				s.ok("POST /threads/"+search[1], search[2])
			}
		})
	}
}
