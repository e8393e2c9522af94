package gyre_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestCacheNeverSharesAnAnswer(t *testing.T) {
	confirm := gyre.NewTask("confirm", func(ctx context.Context, _ int) (string, error) { return gyre.Interrupt[string](ctx, "pay?") })
	pays := failsOnce(logs("paid"))
	for _, b := range []*gyre.Builder[S]{
		around(must(line(asks("pay?"), failsOnce(logs("paid"))).Compile()), gyre.Cache(time.Hour)),
		single(func(ctx context.Context, s *S) (gyre.Update, error) {
			if _, err := confirm.Call(ctx, 0); err != nil {
				return nil, err
			}
			return pays(ctx, s)
		}, gyre.Cache(time.Hour)),
	} {
		graph := must(b.Compile(memory()))
		first := graph.Thread("first")
		wantError(t, second(first.Invoke(t.Context(), nil, answerFirst(pause(first.Invoke(t.Context(), nothing)), "yes"))), errBoom)
		must(first.Invoke(t.Context(), nil))
		pause(graph.Thread("second").Invoke(t.Context(), nothing))
	}
}

func TestCallAfterAFailedOneIsItsRetry(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		var ids []string
		pay := gyre.NewTask("pay", func(ctx context.Context, _ int) (int, error) {
			ids = append(ids, gyre.TaskID(ctx))
			return 0, map[int]error{1: errBoom}[len(ids)]
		})
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			_ = gyre.RetryPolicy{Backoff: 1}.Do(ctx, func() error { return second(pay.Call(ctx, 7)) })
			return asks("q")(ctx, s)
		}))
		must(thread().Invoke(t.Context(), nil, answerFirst(pause(thread().Invoke(t.Context(), nothing)), "yes")))
		equal(t, ids, []string{ids[0], ids[0]})
	})
}

func TestDrainDoesNotSkipABreakpoint(t *testing.T) {
	drain := make(chan struct{})
	thread := must(line(does(func(*S) gyre.Update { close(drain); return nil }), fails).Compile(memory(), gyre.BreakBefore("b"))).Thread("t")
	equal(t, pause(thread.Invoke(t.Context(), nothing, gyre.DrainOn(drain))).Next, []string{"b"})
}

func TestChildGraphsMustBeToldApart(t *testing.T) {
	writer, critic := must(line(logs("draft")).Compile()), must(line(logs("review")).Compile())
	thread := must(line(func(ctx context.Context, _ *S) (gyre.Update, error) {
		must(writer.Invoke(ctx, S{}))
		return nil, second(critic.Invoke(ctx, S{}))
	}).Compile(memory())).Thread("t")
	wantError(t, second(thread.Invoke(t.Context(), nothing)), nil, "WithName")
}

func TestHandlerGetsItsAnswer(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		thread := open(single(failsOnce(logs("charged")), gyre.OnError(func(ctx context.Context, s *S, err error) (gyre.Update, error) {
			return asks(err.Error())(ctx, s)
		})))
		equal(t, must(thread().Invoke(t.Context(), nil, answerFirst(pause(thread().Invoke(t.Context(), nothing)), "no"))).Log, []string{"boom:no"})
	})
}

func TestRefusedInputKeepsTheQuestion(t *testing.T) {
	thread := restartable(line(func(ctx context.Context, _ *conversation) (gyre.Update, error) {
		return nil, second(gyre.Interrupt[string](ctx, "q"))
	}), checkpoint.NewMemory())()
	paused := pause(thread.Invoke(t.Context(), nothing))
	wantError(t, second(thread.Invoke(t.Context(), func(s *conversation) gyre.Update { return gyre.Append(&s.Messages, chat.Remove("nope")) })), gyre.ErrInput, "nope")
	must(thread.Invoke(t.Context(), nil, answerFirst(paused, "yes")))
}

func TestThreadThatNoLongerFitsIsRefusedUntouched(t *testing.T) {
	named := func(name string, options ...gyre.NodeOption) *gyre.Builder[S] {
		return gyre.New[S]().AddNode(name, asks("q"), options...).AddEdge(gyre.Start, name)
	}
	held := func(name string) *gyre.Builder[S] {
		return named(name, gyre.Defer()).AddNode("a", asks("q")).AddEdge(gyre.Start, "a")
	}
	upgrade := gyre.Upgrade(1, func(int, map[string]json.RawMessage) error { return nil })
	for words, test := range map[string]struct {
		old, now *gyre.Builder[S]
		options  []gyre.CompileOption
	}{
		`FormerName("held")`: {old: held("held"), now: held("renamed")},
		`subgraph "sub"`:     {old: around(must(named("old").Compile())), now: around(must(named("new").Compile()))},
		"cannot be upgraded": {beside(logs("a"), asks("q")), beside(logs("a"), asks("q")), []gyre.CompileOption{upgrade}},
	} {
		saver := checkpoint.NewMemory()
		answer := answerFirst(pause(restartable(test.old, saver)().Invoke(t.Context(), nothing)), "yes")
		before := exported(saver, "t")
		wantError(t, second(restartable(test.now, saver, test.options...)().Invoke(t.Context(), nil, answer)), nil, words)
		equal(t, exported(saver, "t"), before)
	}
}

func TestEditThatFillsAJoinRestartsItsTarget(t *testing.T) {
	thread := must(beside(logs("a"), logs("b")).AddNode("c", asks("c")).AddNode("d", asks("d")).
		AddEdge("a", "c").AddEdge("b", "d").AddJoin([]string{"a", "d"}, "c").Compile(memory())).Thread("t")
	pause(thread.Invoke(t.Context(), nothing))
	must(thread.EditAs(t.Context(), "d", nothing))
	snapshot := must(thread.State(t.Context()))
	equal(t, []any{snapshot.Next, len(snapshot.Questions)}, []any{[]string{"c"}, 0})
}

func TestBreakAfterTheLastNodeEndsTheRun(t *testing.T) {
	must(must(line(logs("a")).Compile(memory(), gyre.BreakAfter("a"), gyre.StepLimit(1))).Thread("t").Invoke(t.Context(), nothing))
}

func TestHistoryShowsASubgraphAsItWas(t *testing.T) {
	thread := must(around(must(line(asks("1"), asks("2")).Compile())).Compile(memory())).Thread("t")
	pause(thread.Invoke(t.Context(), nil, answerFirst(pause(thread.Invoke(t.Context(), nothing)), "yes"), gyre.Input(say("note"))))
	for _, snapshot := range must(collect(thread.History(t.Context()))) {
		equal(t, snapshot, must(thread.At(snapshot.ID).State(t.Context())))
	}
}

func TestNextTurnMayStartAtTheResult(t *testing.T) {
	graph := must(line(func(context.Context, *conversation) (gyre.Update, error) { return nil, nil }).Compile(memory()))
	thread, input := graph.Thread("t"), must(graph.Input(conversation{Messages: chat.Messages{chat.User("again")}}))
	for range thread.Stream(t.Context(), input, gyre.Events(gyre.ResultEvents)) {
		must(thread.Invoke(t.Context(), input))
	}
	equal(t, len(must(thread.State(t.Context())).State.Messages), 2)
	wantError(t, thread.At("anywhere").Delete(t.Context()), gyre.ErrInput)
}

func TestEditBeforeAJoinRunsItsTargetOnce(t *testing.T) {
	for as, want := range map[string][]string{"a": {"a", "x", "y", "x", "y", "ship"}, "x": {"a", "x", "y", "ship"}} {
		thread := must(line(logs("a")).AddNode("x", logs("x")).AddNode("y", logs("y")).AddNode("ship", logs("ship")).
			AddEdge("a", "x").AddEdge("a", "y").AddJoin([]string{"x", "y"}, "ship").Compile(memory())).Thread("t")
		pause(thread.Invoke(t.Context(), nothing, gyre.BreakBefore("ship")))
		must(thread.EditAs(t.Context(), as, nothing))
		equal(t, must(thread.Invoke(t.Context(), nil)).Log, want)
	}
}

func TestAJobThatPausesIsSafeToRepeat(t *testing.T) {
	ctx, id := t.Context(), gyre.RunID("job")
	thread := restartable(line(asks("q"), asks("r"), logs("c")), checkpoint.NewMemory())
	job := func(options ...gyre.RunOption) (S, error) {
		return thread().Invoke(ctx, say("in"), append(options, id)...)
	}

	first := answerFirst(pause(job()), "yes")
	wantError(t, second(thread().Invoke(ctx, nil, id, first)), gyre.ErrInput, `RunID "job"`)
	pause(thread().Invoke(ctx, nil, first, gyre.Input(say("edit"))))
	paused := pause(job())
	equal(t, paused.Next, []string{"b"})
	pause(thread().Invoke(ctx, nil, answerFirst(paused, "no"), gyre.BreakBefore("c")))
	equal(t, pause(job(gyre.BreakBefore("c"))).Next, []string{"c"})
	must(thread().Invoke(ctx, nil))
	want := []string{"in", "edit", "q:yes", "r:no", "c"}
	equal(t, must(job()).Log, want)

	pause(thread().Invoke(ctx, say("other")))
	pause(job())
	equal(t, must(thread().State(ctx)).State.Log, append(want, "other", "in"))
}
