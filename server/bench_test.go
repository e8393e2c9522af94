package server_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/testenv"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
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

// BenchmarkAnswerReachesARunningTask times an answer from its request until the
// asking task has it, while a sibling keeps the run going.
func BenchmarkAnswerReachesARunningTask(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkAnswers(b, newFile(b), false) })
	b.Run("postgres", func(b *testing.B) { benchmarkAnswers(b, testenv.Postgres(b), false) })
	b.Run("postgres, through another server", func(b *testing.B) { benchmarkAnswers(b, testenv.Postgres(b), true) })
}

func benchmarkAnswers(b *testing.B, location string, apart bool) {
	arrived, release := make(chan time.Time, 1), make(chan struct{})
	graphs := fan("both", func(ctx context.Context, s *notes) (string, error) {
		answer, err := ask(ctx, s)
		if err == nil {
			arrived <- time.Now()
		}
		return answer, err
	}, func(context.Context, *notes) (string, error) {
		<-release
		return "", nil
	})
	worker := start(b, location, graphs)
	front := worker
	if apart {
		front = start(b, location, graphs, server.APIOnly())
	}
	var took []time.Duration
	for b.Loop() {
		thread := worker.thread()
		run := worker.run(thread, `{"assistant_id": "both", "input": {}}`)
		id, _ := front.question(thread)
		time.Sleep(rand.N(25 * time.Millisecond)) // or it would keep step with the worker's polls
		sent := time.Now()
		front.ok("POST "+thread+"/answers", `{"interrupt_id": "`+id+`", "response": "yes"}`)
		took = append(took, (<-arrived).Sub(sent))
		release <- struct{}{}
		worker.ok("GET "+run+"/join", "")
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}

// BenchmarkAFloodByAnotherUser times one user's turns, each with a model call of
// 20 ms, alone and then while another is at all their limits.
func BenchmarkAFloodByAnotherUser(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkFlood(b, newFile(b)) })
	b.Run("postgres", func(b *testing.B) { benchmarkFlood(b, testenv.Postgres(b)) })
}

func benchmarkFlood(b *testing.B, location string) {
	s := start(b, location, nil, server.Authenticate(byHeader))
	bob := s.with("User", "bob")
	median := func() float64 {
		var took []time.Duration
		for range 80 {
			thread := bob.thread()
			began := time.Now()
			bob.ok("POST "+thread+"/runs/wait", `{"assistant_id": "slow", "input": {"ms": 20}}`)
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		return took[len(took)/2].Seconds() * 1000
	}
	alone := median()

	defer flood(b, s)()
	var flooded float64
	for b.Loop() {
		flooded = median()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone, "alone-ms")
	b.ReportMetric(flooded, "flooded-ms")
	b.ReportMetric(flooded/alone, "ratio")
}

// flood has a user make all the crons and runs that they may, and go on asking for
// more at five times their rate. The crons fall due at once.
func flood(b *testing.B, s *site) (stop func()) {
	eve := s.with("User", "eve")
	const run = `"assistant_id": "slow", "input": {"ms": 1000}`
	var group errgroup.Group
	group.SetLimit(16)
	for range 1000 {
		group.Go(func() error {
			eve.ok("POST /runs/crons", `{"schedule": "* * * * *", `+run+`}`)
			return nil
		})
	}
	same(b, group.Wait(), nil)
	for range 8 {
		eve.ok("POST /runs/batch", "["+strings.Repeat("{"+run+"},", 499)+"{"+run+"}]")
	}
	for _, cron := range must(ledger.Of(s.db).Crons(b.Context(), "eve")) {
		cron.Revision++
		cron.Next = ledger.Now()
		group.Go(func() error {
			_ = ledger.Of(s.db).PutCron(b.Context(), cron) // one that has just fired is a conflict
			return nil
		})
	}
	same(b, group.Wait(), nil)

	ctx, cancel := context.WithCancel(b.Context())
	tick := time.Tick(time.Millisecond)
	for range 8 {
		group.Go(func() error {
			for ; ctx.Err() == nil; <-tick {
				_, _, _ = eve.try("POST /runs", "{"+run+"}") // most are refused
			}
			return nil
		})
	}
	eventually(b, func() string {
		status, _, _ := eve.try("POST /threads/count", "")
		return unless(status == 429, "the burst is not spent")
	})
	return func() {
		cancel()
		_ = group.Wait()
	}
}
