package gyre_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestOneMailThenTwoQuestions(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		mails := 0
		mail := gyre.NewTask("mail", func(context.Context, string) (int, error) { mails++; return mails, nil })
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			n, err := mail.Call(ctx, "hello")
			for i := 0; err == nil && i < 2; i++ {
				_, err = gyre.Interrupt[bool](ctx, i)
			}
			return gyre.Set(&s.N, n), err
		}))
		first := pause(thread().Invoke(t.Context(), nothing)).Questions[0]
		next := pause(thread().Invoke(t.Context(), nil, gyre.Answer(first.ID, true))).Questions[0]
		snapshot := must(thread().State(t.Context()))
		equal(t, []any{snapshot.Next, snapshot.Questions, next.ID == first.ID}, []any{[]string{"a"}, []gyre.Question{next}, false})
		equal(t, []int{must(thread().Invoke(t.Context(), nil, gyre.Answer(next.ID, true))).N, mails}, []int{1, 1})
	})
}

func TestCallsMaySwapTheirOrder(t *testing.T) {
	runs, inputs := 0, []string{"a", "b", "a"}
	task := gyre.NewTask("tag", func(_ context.Context, in string) (string, error) { runs++; return fmt.Sprint(in, runs), nil })
	thread := restartable(line(func(ctx context.Context, s *S) (gyre.Update, error) {
		var results []string
		for _, in := range inputs {
			results = append(results, must(task.Call(ctx, in)))
		}
		return gyre.Append(&s.Log, results...), second(gyre.Interrupt[bool](ctx, "go on?"))
	}), checkpoint.NewMemory())
	id := pause(thread().Invoke(t.Context(), nothing)).Questions[0].ID
	inputs = []string{"b", "a", "a"}
	equal(t, must(thread().Invoke(t.Context(), nil, gyre.Answer(id, true))).Log, []string{"b2", "a1", "a3"})
}

func TestParallelQuestionsWhoseTimingFlips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := map[string]time.Duration{"x": 2, "y": 1}
		part := func(key string) gyre.Subtask[S] {
			return gyre.Subtask[S]{Name: "tool", Key: key, Run: func(ctx context.Context, s *S) (gyre.Update, error) {
				time.Sleep(delays[key])
				return asks(key)(ctx, s)
			}}
		}
		thread := restartable(line(func(ctx context.Context, _ *S) (gyre.Update, error) { return gyre.Split(ctx, part("x"), part("y")) }), checkpoint.NewMemory())
		var answers []gyre.RunOption
		for i, q := range pause(thread().Invoke(t.Context(), nothing)).Questions {
			equal(t, string(q.Value), []string{`"x"`, `"y"`}[i])
			answers = append(answers, gyre.Answer(q.ID, q.Value))
		}
		delays["y"] = 3
		equal(t, must(thread().Invoke(t.Context(), nil, answers...)).Log, []string{"x:x", "y:y"})
	})
}

func TestFinishedTasksSurviveRetriesAndFailures(t *testing.T) {
	for name, run := range map[string]func(*gyre.Graph[S]) (S, error){
		"no thread": func(g *gyre.Graph[S]) (S, error) { return g.Invoke(t.Context(), S{}) },
		"thread":    func(g *gyre.Graph[S]) (S, error) { return g.Thread("t").Invoke(t.Context(), nothing) },
	} {
		var runs [3]atomic.Int32
		var ids sync.Map
		task := gyre.NewTask("item", func(ctx context.Context, i int) (int, error) {
			if was, _ := ids.LoadOrStore(gyre.TaskID(ctx), i); was != i {
				t.Errorf("%s: two calls share an id", name)
			}
			if runs[i].Add(1) <= int32(i) {
				return 0, errBoom
			}
			return i, nil
		})
		out := must(run(must(single(func(ctx context.Context, s *S) (gyre.Update, error) {
			results, err := task.Map(ctx, []int{0, 1, 2})
			return gyre.Set(&s.Text, fmt.Sprint(results)), err
		}, gyre.Retry(gyre.RetryPolicy{Backoff: 1})).Compile(memory()))))
		distinct := 0
		for range ids.Range {
			distinct++
		}
		equal(t, fmt.Sprintln(out.Text, runs[0].Load(), runs[1].Load(), runs[2].Load(), distinct), "[0 1 2] 1 2 3 3\n")
	}
}

func TestFailureOutranksAPauseInAMap(t *testing.T) {
	task := gyre.NewTask("item", func(ctx context.Context, asks bool) (bool, error) {
		if asks {
			return gyre.Interrupt[bool](ctx, "?")
		}
		return false, errBoom
	})
	flow := must(gyre.NewEntrypoint("flow", task.Map, memory()))
	wantError(t, second(flow.Thread("t").Invoke(t.Context(), flow.Input([]bool{true, false}))), errBoom, `task "item"`)
}

func TestQuestionsNoLongerAskedAreWithdrawn(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		confirm := gyre.NewTask("confirm", func(ctx context.Context, text string) (bool, error) { return gyre.Interrupt[bool](ctx, text) })
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) { return nil, second(confirm.Call(ctx, s.Text)) }))
		pause(thread().Invoke(t.Context(), nothing))
		questions := pause(thread().Invoke(t.Context(), nil, gyre.Input(func(s *S) gyre.Update { return gyre.Set(&s.Text, "new") }))).Questions
		equal(t, must(thread().State(t.Context())).Questions, questions)
		if len(questions) != 1 || string(questions[0].Value) != `"new"` {
			t.Errorf("got %+v", questions)
		}
	})
}

func TestEntrypointKeepsAValueBetweenTurns(t *testing.T) {
	saver := checkpoint.NewMemory()
	open := func() *gyre.Entrypoint[int, string] {
		return must(gyre.NewEntrypoint("sum", func(ctx context.Context, n int) (string, error) {
			sum := must(gyre.Kept[int](ctx)) + n
			if err := gyre.Keep(ctx, sum); err != nil || n < 0 {
				return "", errBoom
			}
			return fmt.Sprint("sum ", sum), nil
		}, gyre.WithSaver(saver)))
	}
	turn := func(n int) (string, error) { return open().Thread("t").Invoke(t.Context(), open().Input(n)) }
	equal(t, []string{must(turn(2)), must(turn(0)), must(open().Invoke(t.Context(), 7))}, []string{"sum 2", "sum 2", "sum 7"})
	wantError(t, second(turn(-1)), errBoom)
	served := open().JSON()
	equal(t, string(must(served.Thread("t").Invoke(t.Context(), must(served.Input(json.RawMessage("3")))))), `"sum 5"`)
	equal(t, []string{served.InputSchema().Type, served.Schema().Type}, []string{"integer", "string"})
	wantError(t, gyre.Keep(t.Context(), 1), nil, "entrypoint")
}

func TestTaskTypesMustBeStorableOnAThread(t *testing.T) {
	task := gyre.NewTask("open", func(context.Context, int) (chan int, error) { return nil, nil })
	graph := must(line(func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, second(task.Call(ctx, 1)) }).Compile(memory()))
	must(graph.Invoke(t.Context(), S{}))
	wantError(t, second(graph.Thread("t").Invoke(t.Context(), nothing)), nil, `task "open"`, "chan int")
}

func TestContextOfAnEndedNodeWritesNothing(t *testing.T) {
	var leaked context.Context
	task := gyre.NewTask("late", func(context.Context, int) (int, error) { return 1, nil })
	must(must(line(
		func(ctx context.Context, _ *S) (gyre.Update, error) { leaked = ctx; return nil, nil },
		does(func(*S) gyre.Update {
			wantError(t, second(task.Call(leaked, 1)), nil, "has ended")
			wantError(t, second(gyre.Interrupt[int](leaked, 1)), nil, "has ended")
			return nil
		}),
	).Compile(memory())).Thread("t").Invoke(t.Context(), nothing))
}

func TestProvisionalUpdates(t *testing.T) {
	// While Text is empty the node shows a draft and fails, after one of its two parts has finished.
	node := func(ctx context.Context, s *S) (gyre.Update, error) {
		if err := gyre.Provisional(ctx, gyre.Append(&s.Log, "draft")); err != nil {
			return nil, err
		}
		slow := map[bool]gyre.NodeFunc[S]{true: fails, false: logs("slow")}[!slices.Contains(s.Log, "go")]
		return gyre.Split(ctx, gyre.Subtask[S]{Name: "slow", Run: slow}, gyre.Subtask[S]{Name: "quick", Run: logs("quick")})
	}
	eachMode(t, func(t *testing.T, open opener) {
		for want, b := range map[string]*gyre.Builder[S]{
			"quick draft go slow quick":             line(node),
			"first quick draft go first slow quick": around(must(line(logs("first"), node).Compile())),
		} {
			thread := open(b)
			wantError(t, second(thread().Invoke(t.Context(), nothing)), errBoom)
			wantError(t, second(thread().Invoke(t.Context(), nil)), errBoom)
			equal(t, must(thread().State(t.Context())).State.Log, nil)
			equal(t, strings.Join(must(thread().Invoke(t.Context(), say("go"))).Log, " "), want)
			equal(t, strings.Join(must(thread().State(t.Context())).State.Log, " "), want)
		}
		thread := open(line(node))
		wantError(t, second(thread().Invoke(t.Context(), nothing)), errBoom)
		equal(t, must(thread().Invoke(t.Context(), nil, gyre.Input(say("go")))).Log, []string{"go", "slow", "quick"})
	})
}

func TestOnceKeepsLaterAnswersInPlace(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		calls := 0
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			n, inner, err := gyre.Once(ctx, "call", func(ctx context.Context) (int, gyre.Update, error) {
				calls++
				update, err := asks("inner")(ctx, s)
				return calls, update, err
			})
			if err != nil {
				return nil, err
			}
			outer, err := asks("outer")(ctx, s)
			return gyre.Updates{inner, outer, gyre.Set(&s.N, n)}, err
		}))
		paused := pause(thread().Invoke(t.Context(), nothing))
		paused = pause(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "1")))
		equal(t, must(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "2"))), S{N: 2, Log: []string{"inner:1", "outer:2"}})
	})
}

func TestAnEntrypointTakesOnlyItsOwnInput(t *testing.T) {
	calls := 0
	flow := must(gyre.NewEntrypoint("pay", func(_ context.Context, n int) (int, error) { calls++; return n, nil }, memory()))
	thread := flow.Thread("t")
	must(thread.Invoke(t.Context(), flow.Input(5)))
	for _, input := range []func(*int) gyre.Update{nothing[int], func(n *int) gyre.Update { return gyre.Set(n, 1) }} {
		wantError(t, second(thread.Invoke(t.Context(), input)), gyre.ErrInput, "Entrypoint.Input")
	}
	equal(t, calls, 1)
}
