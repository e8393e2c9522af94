//go:build !race

package gyre_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

// The race detector's deep views would swamp these counts.

func TestAllocationsPerStep(t *testing.T) {
	b := single(does(func(s *S) gyre.Update { return gyre.Set(&s.N, s.N-1) })).
		AddConditionalEdges("a", func(s *S) string {
			if s.N > 0 {
				return "a"
			}
			return gyre.End
		})
	graph, threads := must(b.Compile(memory())), 0
	for name, test := range map[string]struct {
		run  func(steps int)
		most float64
	}{
		"without a thread": {func(steps int) { must(graph.Invoke(t.Context(), S{N: steps})) }, 1.5},
		"on a thread": {func(steps int) {
			threads++
			must(graph.Thread(strconv.Itoa(threads)).Invoke(t.Context(), must(graph.Input(S{N: steps}))))
		}, 2.8},
	} {
		short, long := testing.AllocsPerRun(5, func() { test.run(100) }), testing.AllocsPerRun(5, func() { test.run(900) })
		if perStep := (long - short) / 800; perStep > test.most {
			t.Errorf("%s: %.2f allocations a step, want at most %v", name, perStep, test.most)
		}
	}
}

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAppendingLoopsAreLinear(t *testing.T) {
	speak := func(_ context.Context, s *conversation) (gyre.Update, error) {
		return gyre.Append(&s.Messages, chat.User("hi")), nil
	}
	idle := func(context.Context, *conversation) (gyre.Update, error) { return nil, nil }
	for name, start := range map[string]func() *gyre.Builder[conversation]{
		"alone":          func() *gyre.Builder[conversation] { return single(speak) },
		"with a sibling": func() *gyre.Builder[conversation] { return line(speak, idle) },
		"in a subgraph": func() *gyre.Builder[conversation] {
			return gyre.New[conversation]().AddSubgraph("a", must(line(speak, speak).Compile())).AddEdge(gyre.Start, "a")
		},
	} {
		cost := func(messages int) uint64 {
			graph := must(start().AddConditionalEdges("a", func(s *conversation) string {
				return map[bool]string{true: "a", false: gyre.End}[len(s.Messages) < messages]
			}).Compile(gyre.StepLimit(2 * messages)))
			return allocated(func() { must(graph.Invoke(t.Context(), conversation{})) })
		}
		if small, large := cost(500), cost(5000); large > 20*small {
			t.Errorf("%s: ten times the laps allocate %d bytes, against %d", name, large, small)
		}
	}
}

func TestHistoriesThatArePassedOnAreStoredOnce(t *testing.T) {
	saver, text := checkpoint.NewMemory(), strings.Repeat("é", 1000)
	flow := must(gyre.NewEntrypoint("keeps", func(ctx context.Context, _ int) (int, error) {
		history := append(must(gyre.Kept[[]string](ctx)), text)
		return len(history), gyre.Keep(ctx, history)
	}, gyre.WithSaver(saver)))
	child := must(line(does(func(s *S) gyre.Update { return gyre.Set(&s.N, len(s.Log)) }), asks("q")).Compile())
	thread := restartable(line(func(ctx context.Context, s *S) (gyre.Update, error) {
		out, err := child.Invoke(ctx, S{Log: s.Log})
		return gyre.Set(&s.N, len(out.Log)+out.N), err
	}), saver)
	for i := range 100 {
		equal(t, must(flow.Thread("flow").Invoke(t.Context(), flow.Input(0))), i+1)
		paused := pause(thread().Invoke(t.Context(), say(text)))
		equal(t, must(thread().Invoke(t.Context(), nil, answerFirst(paused, "yes"))).N, 2*i+3)
	}
	for _, id := range []string{"flow", "t"} {
		if size := len(exported(saver, id)); size > 700_000 {
			t.Errorf("%s: 200 kB of text take %d bytes", id, size)
		}
	}
}

func TestParallelWaitsAreLinear(t *testing.T) {
	receive := func(ctx context.Context) error { return second(gyre.ReceiveWithin(ctx, time.Hour, "s", 0)) }
	for name, wait := range map[string]func(context.Context) error{
		"signals":   receive,
		"sleeps":    func(ctx context.Context) error { return gyre.Sleep(ctx, 0) },
		"questions": func(ctx context.Context) error { return second(gyre.Interrupt[int](ctx, "q")) },
	} {
		worker := gyre.NewWorker("w", func(ctx context.Context, _ *S, _ int) (gyre.Update, error) { return nil, wait(ctx) })
		cost := func(tasks int) uint64 {
			b := gyre.New[S]().AddWorker(worker).AddNode("ask", asks("q")).AddEdge(gyre.Start, "ask").
				AddFanOut(gyre.Start, func(*S) gyre.Route { return worker.Send(make([]int, tasks)...) })
			ctx, thread := t.Context(), restartable(b, checkpoint.NewMemory(), gyre.Concurrency(2))()
			return allocated(func() {
				ok(t, thread.Signal(ctx, "noise", 1))
				for _, q := range pause(thread.Invoke(ctx, nothing)).Questions[1:] {
					ok(t, thread.Answer(ctx, q.ID, 1))
				}
			})
		}
		if small, large := cost(80), cost(800); large > 20*small {
			t.Errorf("%s: ten times the tasks allocate %d bytes, against %d", name, large, small)
		}
	}
}
