package gyre_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

// works logs its text after d, unless the run ends first.
func works(d time.Duration, text string) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		select {
		case <-time.After(d):
			return gyre.Append(&s.Log, text), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// asksWithin logs the answer to its question, or "late".
func asksWithin(d time.Duration, question string) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		answer, err := gyre.InterruptWithin(ctx, d, question, "late")
		return gyre.Append(&s.Log, question+":"+answer), err
	}
}

func receives(name string) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		n, err := gyre.Receive[int](ctx, name)
		return gyre.Append(&s.Log, fmt.Sprint(name, n)), err
	}
}

// tallied counts a node's executions.
func tallied(runs *atomic.Int32, node gyre.NodeFunc[S]) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		runs.Add(1)
		return node(ctx, s)
	}
}

// inBackground starts a call in a synctest bubble, and lets it get as far as it can.
func inBackground[T any](call func() (T, error)) (wait func() (T, error)) {
	var out T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		out, err = call()
	}()
	synctest.Wait()
	return func() (T, error) {
		<-done
		return out, err
	}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dueThreads(t testing.TB, saver checkpoint.Saver) int {
	return len(must(saver.List(t.Context(), checkpoint.Query{DueBy: time.Now()})))
}

// askerPlaces puts a node that asks in each kind of place, beside one that works for an hour.
func askerPlaces(asker gyre.NodeFunc[S]) map[string]*gyre.Builder[S] {
	slow := works(time.Hour, "slow")
	split := func(ctx context.Context, _ *S) (gyre.Update, error) {
		return gyre.Split(ctx, gyre.Subtask[S]{Name: "ask", Run: asker}, gyre.Subtask[S]{Name: "work", Run: slow})
	}
	return map[string]*gyre.Builder[S]{
		"in one step":        beside(asker, slow),
		"in one subgraph":    around(must(beside(asker, slow).Compile())),
		"in a subgraph":      around(must(line(asker).Compile())).AddNode("z", slow).AddEdge(gyre.Start, "z"),
		"in one node":        single(split),
		"with two at a time": beside(asker, slow, logs("c")),
	}
}

func TestAnAnswerReachesItsTaskWhileOthersWork(t *testing.T) {
	var answeredAt atomic.Pointer[time.Time]
	asker := func(ctx context.Context, s *S) (gyre.Update, error) {
		update, err := asksWithin(time.Minute, "q")(ctx, s)
		if err == nil {
			answeredAt.Store(new(time.Now()))
		}
		return update, err
	}
	for name, b := range askerPlaces(asker) {
		for _, way := range []string{"inbox", "invoke", "deadline"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, start := t.Context(), time.Now()
					thread := restartable(b, checkpoint.NewMemory(), gyre.Concurrency(2))
					run := inBackground(func() (S, error) { return thread().Invoke(ctx, nothing) })
					id := must(thread().State(ctx)).Questions[0].ID
					want, after, last := "q:yes", time.Duration(0), run
					switch way {
					case "inbox":
						ok(t, thread().Answer(ctx, id, "yes"))
					case "invoke":
						last = inBackground(func() (S, error) { return thread().Invoke(ctx, nil, gyre.Answer(id, "yes")) })
					default:
						want, after = "q:late", time.Minute
						time.Sleep(after)
					}
					synctest.Wait()
					wantError(t, thread().Answer(ctx, id, "no"), gyre.ErrNoQuestion)
					equal(t, must(run()).Log[:2], []string{want, "slow"})
					equal(t, must(last()).Log[:2], []string{want, "slow"})
					equal(t, answeredAt.Load().Sub(start), after)
				})
			})
		}
	}
}

func TestAnAnswerWakesOnlyItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var others atomic.Int32
		sub := must(beside(asks("x"), tallied(&others, asks("y"))).Compile())
		b := around(sub).AddNode("z", works(time.Hour, "slow")).AddEdge(gyre.Start, "z")
		ctx, thread := t.Context(), restartable(b, checkpoint.NewMemory())()
		run := inBackground(func() (S, error) { return thread.Invoke(ctx, nothing) })
		ok(t, thread.Answer(ctx, must(thread.State(ctx)).Questions[0].ID, "1"))
		equal(t, string(pause(run()).Questions[0].Value), `"y"`)
		equal(t, others.Load(), 1)
	})
}

func TestADeadlineIsJudgedWhenTheAnswerIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, saver := gyre.WithIdentity(t.Context(), "ann"), checkpoint.NewMemory()
		thread := restartable(line(asksWithin(4*time.Second, "q")), saver)
		id := pause(thread().Invoke(ctx, nothing)).Questions[0].ID
		wantError(t, thread().Answer(ctx, id, 7), gyre.ErrInput)
		equal(t, dueThreads(t, saver), 0)
		ok(t, thread().Answer(ctx, id, "yes"))
		accepted := time.Now()
		equal(t, dueThreads(t, saver), 1)
		equal(t, must(thread().State(ctx)).Questions, nil)
		wantError(t, second(thread().Invoke(ctx, nil, gyre.Answer(id, "no"))), gyre.ErrNoQuestion)

		time.Sleep(5 * time.Second)
		equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).Log, []string{"q:yes"})
		equal(t, dueThreads(t, saver), 0)
		answered := must(collect(thread().History(ctx)))[1].Answered[0]
		equal(t, []any{answered.By, string(answered.Answer), answered.Time}, []any{"ann", `"yes"`, accepted})
	})
}

func TestNothingDropsAnAcceptedAnswer(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		ctx := t.Context()
		first := true
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			if !first {
				return nil, nil
			}
			update, err := asks("q")(ctx, s)
			first = err != nil
			return update, err
		}))
		id := pause(thread().Invoke(ctx, nothing)).Questions[0].ID
		ok(t, thread().Answer(ctx, id, "yes"))
		wantError(t, second(thread().Edit(ctx, say("edit"))), gyre.ErrBusy, "continue")
		earlier := must(collect(thread().History(ctx)))[1].ID
		wantError(t, second(thread().At(earlier).Invoke(ctx, nil)), gyre.ErrBusy, "continue")
		equal(t, must(thread().Invoke(ctx, say("thanks"))).Log, []string{"q:yes", "thanks"})
	})
}

func TestADroppedQuestionTakesNoAnswer(t *testing.T) {
	ctx, thread := t.Context(), restartable(line(asks("q")), checkpoint.NewMemory())
	id := pause(thread().Invoke(ctx, nothing)).Questions[0].ID
	pause(thread().Invoke(ctx, say("again")))
	wantError(t, thread().Answer(ctx, id, "yes"), gyre.ErrNoQuestion)
}

func TestATurnNeverDropsAQuestionThatWasAskedAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, thread := t.Context(), restartable(line(works(time.Second, "a"), asks("q")), checkpoint.NewMemory())()
		first := inBackground(func() (S, error) { return thread.Invoke(ctx, nothing) })
		wantError(t, second(thread.Invoke(ctx, say("thanks"), gyre.WaitIfBusy())), gyre.ErrBusy, "not taken")
		equal(t, must(thread.State(ctx)).Questions, pause(first()).Questions)
	})
}

func TestWakeLeavesStoppedWorkAlone(t *testing.T) {
	for name, b := range askerPlaces(asksWithin(time.Minute, "q")) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, saver := t.Context(), checkpoint.NewMemory()
				thread := restartable(b, saver)
				brief, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				wantError(t, second(thread().Invoke(brief, nothing)), context.DeadlineExceeded)
				time.Sleep(time.Minute)
				start := time.Now()
				pause(thread().Invoke(ctx, nil, gyre.Wake()))
				equal(t, time.Since(start), 0)
				equal(t, dueThreads(t, saver), 0)
				equal(t, len(must(saver.List(ctx, checkpoint.Query{Status: checkpoint.Stopped}))), 1)
				equal(t, must(thread().Invoke(ctx, nil)).Log[:2], []string{"q:late", "slow"})
			})
		})
	}
}

func TestWakePassesNoBreakpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sub := must(line(logs("paid")).Compile(gyre.BreakBefore("a")))
		b := around(sub).AddNode("z", asksWithin(time.Minute, "q")).AddEdge(gyre.Start, "z")
		ctx, thread := t.Context(), restartable(b, checkpoint.NewMemory())
		pause(thread().Invoke(ctx, nothing))
		ok(t, thread().Post(ctx, say("note")))
		time.Sleep(time.Minute)
		for range 2 {
			equal(t, pause(thread().Invoke(ctx, nil, gyre.Wake())).Next, []string{"sub"})
		}
		equal(t, must(thread().Invoke(ctx, nil)).Log, []string{"paid", "q:late", "note"})
	})
}

func TestSignals(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		ctx, thread := t.Context(), open(line(receives("paid"), receives("paid"), receives("paid")))
		for range 2 {
			ok(t, thread().Signal(ctx, "paid", 1, gyre.IdempotencyKey("first")))
		}
		ok(t, thread().Signal(ctx, "other", 9, gyre.IdempotencyKey("first")))
		ok(t, thread().Signal(ctx, "paid", "not a number"))
		wait := pause(thread().Invoke(ctx, nothing)).Signals[0]
		equal(t, []any{wait.Name, wait.Path, wait.Refused != ""}, []any{"paid", "b", true})

		wantError(t, thread().Signal(ctx, "paid", "not a number"), gyre.ErrInput, "paid")
		ok(t, thread().Signal(ctx, "paid", 1, gyre.IdempotencyKey("first")))
		ok(t, thread().Signal(ctx, "paid", 2))
		ok(t, thread().Signal(ctx, "paid", 3))
		equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).Log, []string{"paid1", "paid2", "paid3"})
	})
}

func TestASignalCountsIfItWasSentInTime(t *testing.T) {
	node := func(ctx context.Context, s *S) (gyre.Update, error) {
		n, err := gyre.ReceiveWithin(ctx, time.Minute, "paid", -1)
		return gyre.Set(&s.N, n), err
	}
	for delay, want := range map[time.Duration]int{time.Second: 5, time.Hour: -1} {
		synctest.Test(t, func(t *testing.T) {
			ctx, thread := t.Context(), restartable(line(node), checkpoint.NewMemory())
			pause(thread().Invoke(ctx, nothing))
			time.Sleep(delay)
			ok(t, thread().Signal(ctx, "paid", 5))
			time.Sleep(time.Hour)
			equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).N, want)
			if want < 0 {
				equal(t, must(thread().Invoke(ctx, nothing)).N, 5)
			}
		})
	}
}

func TestPostsApplyBetweenSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, thread := t.Context(), restartable(line(works(time.Minute, "a"), works(time.Minute, "b")), checkpoint.NewMemory())
		run := inBackground(func() (S, error) { return thread().Invoke(ctx, nothing) })
		for range 2 {
			ok(t, thread().Post(ctx, say("one"), gyre.IdempotencyKey("k")))
		}
		time.Sleep(90 * time.Second)
		ok(t, thread().Post(ctx, say("two")))
		equal(t, must(run()).Log, []string{"a", "one", "b", "two"})

		ok(t, thread().Post(ctx, say("three")))
		equal(t, must(thread().Invoke(ctx, say("input"))).Log[4:], []string{"three", "input", "a", "b"})
		equal(t, len(must(thread().State(ctx)).State.Log), 8)
	})
}

func TestAPostWaitsForTheNodeThatReadsIt(t *testing.T) {
	reads := does(func(s *S) gyre.Update { return gyre.Append(&s.Log, "read "+s.Log[len(s.Log)-1]) })
	inner := line(works(time.Minute, "a"), works(time.Minute, "b")).
		AddNode("reader", reads, gyre.ReadsPosts()).AddEdge("b", "reader").
		AddNode("last", works(time.Minute, "last")).AddEdge("reader", "last")
	for name, b := range map[string]*gyre.Builder[S]{"alone": inner, "in a subgraph": around(must(around(must(inner.Compile())).Compile()))} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, thread := t.Context(), restartable(b, checkpoint.NewMemory())
				brief, cancel := context.WithTimeout(ctx, 150*time.Second)
				defer cancel()
				run := inBackground(func() (S, error) { return thread().Invoke(brief, nothing) })
				ok(t, thread().Post(ctx, say("early")))
				wantError(t, second(run()), context.DeadlineExceeded)
				ok(t, thread().Post(ctx, say("late")))
				want := []string{"a", "b", "early", "read early", "last", "late", "a", "b", "read b", "last"}
				equal(t, must(thread().Invoke(ctx, nil)).Log, want)
				equal(t, must(thread().State(ctx)).State.Log, want)
			})
		})
	}
}

func TestAPostedMessageStartsATurn(t *testing.T) {
	reply := func(_ context.Context, s *conversation) (gyre.Update, error) {
		return gyre.Append(&s.Messages, chat.Assistant("re: "+s.Messages[len(s.Messages)-1].Text())), nil
	}
	ctx, thread := t.Context(), restartable(line(reply), checkpoint.NewMemory())
	for i, text := range []string{"first", "second"} {
		ok(t, thread().Post(ctx, func(s *conversation) gyre.Update { return gyre.Append(&s.Messages, chat.User(text)) }))
		equal(t, must(thread().Invoke(ctx, nil, gyre.Wake())).Messages[2*i+1].Text(), "re: "+text)
	}
	equal(t, len(must(thread().Invoke(ctx, nil, gyre.Wake())).Messages), 4)
}

func TestAPostThatAReducerRefuses(t *testing.T) {
	atMostFive := gyre.Reducer(func(s *S) *int { return &s.N }, func(n, more int) (int, error) {
		if n+more > 5 {
			return 0, errBoom
		}
		return n + more, nil
	})
	add := func(n int) func(*S) gyre.Update { return func(s *S) gyre.Update { return gyre.Add(&s.N, n) } }
	ctx, thread := t.Context(), restartable(line(logs("a")), checkpoint.NewMemory(), atMostFive)
	must(thread().Invoke(ctx, nothing))
	wantError(t, thread().Post(ctx, add(6)), gyre.ErrInput)
	for _, n := range []int{3, 3, 1} {
		ok(t, thread().Post(ctx, add(n)))
	}
	wantError(t, second(thread().Invoke(ctx, nil)), errBoom, "dropped")
	equal(t, must(thread().Invoke(ctx, nil)).N, 4)
}

func TestUnusedItemsGoWithTheirThread(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		ctx := t.Context()
		graph := must(line(logs("a"), asks("q"), receives("paid")).Compile(gyre.WithSaver(connectFor(t, address))))
		thread := graph.Thread("t")
		ok(t, thread.Answer(ctx, pause(thread.Invoke(ctx, nothing)).Questions[0].ID, "yes"))
		ok(t, thread.Post(ctx, say("post")))
		ok(t, thread.Signal(ctx, "paid", 1))
		ok(t, thread.Prune(ctx, 1))
		ok(t, thread.Copy(ctx, "copy"))
		var export bytes.Buffer
		ok(t, thread.Export(ctx, &export))
		ok(t, graph.Thread("imported").Import(ctx, &export))

		equal(t, len(pause(graph.Thread("copy").Invoke(ctx, nil)).Questions), 1)
		equal(t, must(graph.Thread("imported").Invoke(ctx, nil, gyre.Wake())).Log, []string{"a", "q:yes", "post", "paid1"})
		ok(t, thread.Delete(ctx))
		out, err := thread.Invoke(ctx, nothing)
		equal(t, len(pause(out, err).Questions), 1)
		equal(t, out.Log, []string{"a"})
	})
}

func TestTheInboxAcrossProcesses(t *testing.T) {
	eachDatabase(t, func(t *testing.T, address string) {
		ctx, answered := t.Context(), make(chan struct{})
		asker := func(ctx context.Context, s *S) (gyre.Update, error) {
			update, err := asks("q")(ctx, s)
			if err == nil {
				close(answered)
			}
			return update, err
		}
		sibling := func(context.Context, *S) (gyre.Update, error) {
			<-answered
			return nil, nil
		}
		b := beside(asker, sibling)
		here, there := restartable(b, connectFor(t, address))(), restartable(b, connectFor(t, address))()
		for event, err := range here.Stream(ctx, nothing, gyre.Events(gyre.TaskEvents)) {
			ok(t, err)
			if end, _ := event.Data.(gyre.TaskEnd); end.Paused {
				ok(t, there.Post(ctx, say("post")))
				ok(t, there.Answer(ctx, end.Questions[0].ID, "yes"))
			}
		}
		equal(t, must(there.State(ctx)).State.Log, []string{"q:yes", "post"})
	})
}

func TestTheInboxHasLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, thread := t.Context(), restartable(line(asksWithin(time.Minute, "q")), checkpoint.NewMemory())()
		pause(thread.Invoke(ctx, nothing))
		wantError(t, thread.Signal(ctx, "", 1), gyre.ErrInput, "name")
		wantError(t, thread.Signal(ctx, "s", 1, gyre.IdempotencyKey(strings.Repeat("k", 201))), gyre.ErrInput, "key")
		for range checkpoint.MaxItems {
			ok(t, thread.Signal(ctx, "noise", 1))
		}
		wantError(t, thread.Signal(ctx, "noise", 1), gyre.ErrInboxFull, "1000")
		time.Sleep(time.Minute)
		equal(t, must(thread.Invoke(ctx, nil, gyre.Wake())).Log, []string{"q:late"})
	})
}

func TestASaverWithoutAnInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := beside(asks("q"), asksWithin(time.Minute, "d"), works(time.Hour, "slow"))
		ctx, thread := t.Context(), restartable(b, spy{Saver: checkpoint.NewMemory()})
		paused := pause(thread().Invoke(ctx, nothing))
		equal(t, paused.Next, []string{"a"})
		id := paused.Questions[0].ID
		for _, err := range []error{thread().Answer(ctx, id, "yes"), thread().Post(ctx, say("x")), thread().Signal(ctx, "s", 1)} {
			wantError(t, err, gyre.ErrNoInbox)
		}
		equal(t, must(thread().Invoke(ctx, nil, gyre.Answer(id, "yes"))).Log, []string{"q:yes", "d:late", "slow"})
		wantError(t, second(restartable(line(receives("s")), spy{Saver: checkpoint.NewMemory()})().Invoke(ctx, nothing)), gyre.ErrNoInbox)
	})
}

func TestCachesIgnoreTheIDsOfRunsUnlessTheyAreRead(t *testing.T) {
	for name, test := range map[string]struct {
		read func(context.Context) string
		runs int32
	}{
		"nothing":   {func(context.Context) string { return "" }, 1},
		"ThreadID":  {gyre.ThreadID, 3},
		"a setting": {func(ctx context.Context) string { id, _ := gyre.Setting[string](ctx, "thread_id"); return id }, 3},
	} {
		var runs atomic.Int32
		node := func(ctx context.Context, s *S) (gyre.Update, error) { return gyre.Set(&s.Text, test.read(ctx)), nil }
		graph := must(single(tallied(&runs, node), gyre.Cache(time.Hour)).Compile(memory()))
		for _, id := range []string{"x", "y", "z"} {
			ctx := gyre.WithSettings(t.Context(), map[string]any{"thread_id": id, "run_id": "run " + id})
			if text := must(graph.Thread(id).Invoke(ctx, nothing)).Text; text != "" && text != id {
				t.Errorf("%s: thread %s got the result of %s", name, id, text)
			}
		}
		equal(t, runs.Load(), test.runs)
	}
}

func TestWhatAFailedItemLeaves(t *testing.T) {
	half := gyre.NewTask("half", func(_ context.Context, n int) (int, error) {
		if n%2 == 1 {
			return 0, errBoom
		}
		return n / 2, nil
	})
	outputs, err := half.Map(t.Context(), []int{2, 3, 4})
	wantError(t, err, errBoom, "input 1")
	failed, _ := errors.AsType[*gyre.MapError](err)
	equal(t, outputs, []int{1, 0, 2})
	equal(t, []bool{failed.Errs[0] == nil, failed.Errs[1] == nil, failed.Errs[2] == nil}, []bool{true, false, true})

	worker := gyre.NewWorker("w", func(context.Context, *S, string) (gyre.Update, error) { return nil, errBoom })
	handle := gyre.OnError(func(ctx context.Context, s *S, _ error) (gyre.Update, error) {
		item, _ := gyre.FailedItem[string](ctx)
		return gyre.Append(&s.Log, item), nil
	})
	graph := must(gyre.New[S]().AddWorker(worker, handle).AddFanOut(gyre.Start, func(*S) gyre.Route { return worker.Send("x", "y") }).Compile())
	equal(t, must(graph.Invoke(t.Context(), S{})).Log, []string{"x", "y"})
}
