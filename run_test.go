package gyre_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
)

func sleeper(d time.Duration) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		select {
		case <-time.After(d):
			return gyre.Add(&s.Total, 1), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func sendTo(node string, n int) func(*S) gyre.Route {
	return func(*S) (route gyre.Route) {
		for i := range n {
			route = append(route, gyre.Send(node, S{N: i})...)
		}
		return route
	}
}

func TestBlockingNodesAllOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		graph := must(gyre.New[S]().AddNode("wait", sleeper(time.Second)).AddFanOut(gyre.Start, sendTo("wait", 2000)).Compile())
		start := time.Now()
		equal(t, must(graph.Invoke(t.Context(), S{})).Total, 2000)
		equal(t, time.Since(start), time.Second)
	})
}

func TestConcurrencyHoldsAcrossSubgraphsAndTasks(t *testing.T) {
	for _, limit := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			working, most := 0, 0
			count := func(change int) { mu.Lock(); working += change; most = max(most, working); mu.Unlock() }
			task := gyre.NewTask("wait", func(context.Context, int) (int, error) { count(1); time.Sleep(time.Second); count(-1); return 0, nil })
			sub := must(gyre.New[S]().AddNode("map", func(ctx context.Context, s *S) (gyre.Update, error) {
				return gyre.Add(&s.Total, 4), second(task.Map(ctx, make([]int, 4)))
			}).AddFanOut(gyre.Start, sendTo("map", 4)).Compile())
			graph := must(gyre.New[S]().AddSubgraph("sub", sub).AddFanOut(gyre.Start, sendTo("sub", 4)).Compile())
			equal(t, must(graph.Invoke(t.Context(), S{}, gyre.Concurrency(limit))).Total, 64)
			equal(t, most, limit)
		})
	}
}

func TestDeferredNodeRunsOnce(t *testing.T) {
	uneven := beside(logs("a"), logs("b")).AddNode("b2", logs("b2")).AddNode("join", logs("join"), gyre.Defer()).
		AddEdge("b", "b2").AddEdge("a", "join").AddEdge("b2", "join")
	equal(t, must(must(uneven.Compile()).Invoke(t.Context(), S{})).Log, []string{"a", "b", "b2", "join"})

	either := gyre.New[S]().AddNode("a", logs("a")).AddNode("b", logs("b")).AddNode("join", logs("join"), gyre.Defer()).
		AddSwitch(gyre.Start, func(s *S) string { return s.Text }, map[string]string{"first": "a", gyre.Otherwise: "b"}).
		AddEdge("a", "join").AddEdge("b", "join")
	equal(t, must(must(either.Compile()).Invoke(t.Context(), S{Text: "other"})).Log, []string{"b", "join"})
}

func TestHalfFilledJoinIsReported(t *testing.T) {
	thread := must(gyre.New[S]().AddNode("a", logs("a")).AddNode("b", logs("b")).AddNode("join", logs("join")).
		AddConditionalEdges(gyre.Start, func(*S) string { return "a" }, "a", "b").AddJoin([]string{"a", "b"}, "join").Compile(memory())).Thread("t")
	events := must(collect(thread.Stream(t.Context(), nothing, gyre.Events(gyre.CustomEvents))))
	want := []gyre.Join{{To: "join", Arrived: []string{"a"}, Missing: []string{"b"}}}
	equal(t, events, []gyre.Event{{Data: gyre.Unjoined{Joins: want}}})
	equal(t, must(thread.State(t.Context())).Joins, want)
}

func TestRetryBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		ids := map[string]bool{}
		graph := must(single(func(ctx context.Context, _ *S) (gyre.Update, error) {
			times, ids[gyre.TaskID(ctx)] = append(times, time.Now()), true
			return nil, errBoom
		}, gyre.Retry(gyre.RetryPolicy{Attempts: 4, Backoff: time.Second, MaxBackoff: 3 * time.Second})).Compile())
		wantError(t, second(graph.Invoke(t.Context(), S{})), errBoom)
		equal(t, []int{len(times), len(ids)}, []int{4, 1})
		for i, least := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			if wait := times[i+1].Sub(times[i]); wait < least || wait > min(least*5/4, 3*time.Second) {
				t.Errorf("wait %d is %v", i, wait)
			}
		}
	})
}

func TestTimeoutIsPerAttemptAndCanBeHandled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := gyre.OnError(func(_ context.Context, s *S, err error) (gyre.Update, error) {
			wantError(t, err, context.DeadlineExceeded, "timed out after 1s")
			return gyre.Updates{gyre.Append(&s.Log, "handled"), gyre.Goto("fallback")}, nil
		})
		graph := must(single(sleeper(time.Hour), gyre.Timeout(time.Second), gyre.Retry(gyre.RetryPolicy{Attempts: 2, Backoff: 1}), handler, gyre.To("fallback")).
			AddNode("fallback", logs("fallback")).Compile())
		start := time.Now()
		equal(t, must(graph.Invoke(t.Context(), S{})).Log, []string{"handled", "fallback"})
		equal(t, time.Since(start).Round(time.Millisecond), 2*time.Second)
	})
}

func TestErrorNamesPathAndStep(t *testing.T) {
	graph := must(around(must(around(must(line(logs(""), fails).Compile())).Compile())).Compile())
	_, err := graph.Invoke(t.Context(), S{})
	failure, _ := errors.AsType[*gyre.NodeError](err)
	if failure == nil || failure.Path != "sub/sub/b" || failure.Step != 2 || !errors.Is(failure.Err, errBoom) {
		t.Errorf("got %v", err)
	}
}

func TestPanicsBecomeErrors(t *testing.T) {
	explode := does(func(*S) gyre.Update { panic("bang") })
	write := does(func(s *S) gyre.Update { return gyre.Add(&s.N, 1) })
	reducer := gyre.Reducer(func(s *S) *int { return &s.N }, func(int, int) (int, error) { panic("bang") })
	task := gyre.NewTask("task", func(context.Context, int) (int, error) { panic("bang") })
	for name, graph := range map[string]*gyre.Graph[S]{
		"node":             must(line(explode).Compile()),
		"parallel node":    must(beside(logs(""), explode, logs("")).Compile()),
		"router":           must(line(logs("")).AddConditionalEdges("a", func(*S) string { panic("bang") }).Compile()),
		"reducer":          must(line(write).Compile(reducer)),
		"parallel reducer": must(beside(write, write).Compile(reducer)),
		"defaults":         must(line(logs("")).Compile(gyre.Defaults(func(*S) { panic("bang") }))),
		"task":             must(line(func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, second(task.Map(ctx, []int{1, 2})) }).Compile()),
	} {
		thread := must(graph.With(memory())).Thread("t")
		for _, err := range []error{second(graph.Invoke(t.Context(), S{})), second(thread.Invoke(t.Context(), nothing)), second(collect(thread.Stream(t.Context(), nothing)))} {
			if panicked, ok := errors.AsType[*gyre.PanicError](err); !ok || panicked.Value != "bang" || len(panicked.Stack) == 0 {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestGoexitFreesTheThread(t *testing.T) {
	exit := does(func(s *S) gyre.Update {
		if s.Text == "" {
			runtime.Goexit()
		}
		return nil
	})
	for _, b := range []*gyre.Builder[S]{line(exit), beside(exit, exit, exit)} {
		thread := must(b.Compile(memory())).Thread("t")
		wantError(t, second(collect(thread.Stream(t.Context(), nothing))), nil, "Goexit")
		var caller sync.WaitGroup
		caller.Go(func() { wantError(t, second(thread.Invoke(t.Context(), nothing)), nil, "Goexit") })
		caller.Wait()
		must(thread.Invoke(t.Context(), func(s *S) gyre.Update { return gyre.Set(&s.Text, "stay") }))
	}
}

func TestCancelKeepsFinishedSiblings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		thread := must(beside(sleeper(time.Second), sleeper(time.Minute)).Compile(memory())).Thread("t")
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		wantError(t, second(thread.Invoke(ctx, nothing)), context.DeadlineExceeded)
		snapshot := must(thread.State(t.Context()))
		equal(t, []any{snapshot.State.Total, snapshot.Next, snapshot.Tasks[1].Err}, []any{1, []string{"b"}, ""})
		equal(t, must(thread.Invoke(t.Context(), nil)).Total, 2)
	})
}

func TestDefaultStepLimit(t *testing.T) {
	thread := must(single(does(func(s *S) gyre.Update { return gyre.Add(&s.Total, 1) })).AddEdge("a", "a").Compile(memory())).Thread("t")
	out, err := thread.Invoke(t.Context(), nothing)
	wantError(t, err, gyre.ErrStepLimit, "StepLimit")
	equal(t, out.Total, 1000)
	wantError(t, second(thread.Invoke(t.Context(), nil, gyre.StepLimit(-1))), gyre.ErrInput)
}

func TestDrainStopsAfterTheStep(t *testing.T) {
	drain := make(chan struct{})
	signals := does(func(s *S) gyre.Update { close(drain); return gyre.Append(&s.Log, "first") })
	thread := must(around(must(line(signals, logs("second")).Compile()), gyre.Retry(gyre.RetryPolicy{})).Compile(memory())).Thread("t")
	wantError(t, second(thread.Invoke(t.Context(), nothing, gyre.DrainOn(drain))), gyre.ErrDrained)
	equal(t, must(thread.State(t.Context())).Tasks[0].Subgraph.(*gyre.Snapshot[S]).Next, []string{"b"})
	equal(t, must(thread.Invoke(t.Context(), nil)).Log, []string{"first", "second"})
}

func TestCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		node := func(ctx context.Context, s *S) (gyre.Update, error) {
			return gyre.Append(&s.Log, fmt.Sprint(s.Text, gyre.Identity(ctx), runs.Add(1))), nil
		}
		graph := must(single(node, gyre.Cache(time.Minute), gyre.CacheKey(func(s *S) any { return s.Text })).Compile())
		run := func(ctx context.Context, s S) string { return must(graph.Invoke(ctx, s)).Log[0] }
		ctx := t.Context()
		got := []string{
			run(ctx, S{Text: "a"}), run(ctx, S{Text: "a", N: 1}), run(ctx, S{Text: "b"}),
			run(gyre.WithIdentity(ctx, "ada"), S{Text: "a"}), run(gyre.WithSettings(ctx, map[string]any{"tone": "dry"}), S{Text: "a"}),
		}
		time.Sleep(time.Minute)
		equal(t, append(got, run(ctx, S{Text: "a"})), []string{"a1", "a1", "b2", "aada3", "a4", "a5"})

		task := gyre.NewTask("list", func(_ context.Context, n int) ([]int32, error) { return []int32{runs.Add(1)}, nil }, gyre.Cache(time.Minute))
		must(task.Call(ctx, 1))[0] = -1
		equal(t, [][]int32{must(task.Call(ctx, 1)), must(task.Call(ctx, 2))}, [][]int32{{6}, {7}})
	})
}

func TestSettings(t *testing.T) {
	ctx := gyre.WithSettings(gyre.WithSettings(t.Context(), map[string]any{"n": 3.0, "tone": "warm"}), map[string]any{"tone": "dry"})
	n, isInt := gyre.Setting[int](ctx, "n")
	tone, _ := gyre.Setting[string](ctx, "tone")
	_, toneIsInt := gyre.Setting[int](ctx, "tone")
	_, found := gyre.Setting[int](ctx, "other")
	equal(t, []any{n, isInt, tone, toneIsInt, found}, []any{3, true, "dry", false, false})
}

func TestObserverSeesNestedOperations(t *testing.T) {
	type depth struct{}
	var seen []string
	observer := func(ctx context.Context, op any) (context.Context, func(error)) {
		level, _ := ctx.Value(depth{}).(int)
		if task, ok := op.(gyre.TaskOp); ok {
			op = task.Path
		}
		return context.WithValue(ctx, depth{}, level+1), func(err error) { seen = append(seen, fmt.Sprint(level, op, errors.Is(err, errBoom))) }
	}
	graph := must(around(must(line(fails).Compile())).Compile(gyre.WithObserver(observer)))
	wantError(t, second(graph.Invoke(t.Context(), S{})), errBoom)
	equal(t, seen, []string{"2 sub/a true", "1 sub true", "0 {graph  } true"})
}

func TestPanicsOutsideTheNodeBecomeErrors(t *testing.T) {
	typedNil := func(context.Context, *S) (gyre.Update, error) { return nil, (*os.PathError)(nil) }
	for _, b := range []*gyre.Builder[S]{
		beside(typedNil, typedNil),
		single(fails, gyre.Retry(gyre.RetryPolicy{If: func(error) bool { panic("bang") }})),
	} {
		if _, ok := errors.AsType[*gyre.PanicError](second(must(b.Compile()).Invoke(t.Context(), S{}))); !ok {
			t.Error("the panic was not reported")
		}
	}
}

func TestGoexitStopsTheSiblings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		exit := does(func(*S) gyre.Update { time.Sleep(time.Second); runtime.Goexit(); return nil })
		for _, b := range []*gyre.Builder[S]{beside(exit, sleeper(time.Hour)), beside(sleeper(time.Hour), exit)} {
			start := time.Now()
			wantError(t, second(collect(must(b.Compile()).Stream(t.Context(), S{}))), nil, "Goexit")
			equal(t, time.Since(start), time.Second)
		}
	})
}

func TestSubgraphsOwnConcurrencyAddsNoSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sub := must(beside(sleeper(time.Second), sleeper(time.Second)).Compile(gyre.Concurrency(2)))
		graph, start := must(gyre.New[S]().AddSubgraph("sub", sub).AddFanOut(gyre.Start, sendTo("sub", 3)).Compile()), time.Now()
		must(graph.Invoke(t.Context(), S{}, gyre.Concurrency(3)))
		if time.Since(start) < 2*time.Second {
			t.Error("six nodes worked at once")
		}
	})
}

func TestDetachedWorkOutlivesItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var background sync.WaitGroup
		child := must(line(sleeper(time.Second), sleeper(time.Second)).Compile())
		must(must(line(func(ctx context.Context, _ *S) (gyre.Update, error) {
			background.Go(func() { equal(t, must(child.Invoke(gyre.Detach(ctx), S{})).Total, 2) })
			synctest.Wait()
			return nil, nil
		}).Compile(memory())).Thread("t").Invoke(t.Context(), nothing))
		background.Wait()
	})
}
