package gyre_test

import (
	"context"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
)

func TestSubgraphHandsOverOnlyItsWrites(t *testing.T) {
	graph := must(line(logs("a")).AddSubgraph("sub", must(line(logs("sub")).Compile())).AddEdge("a", "sub").Compile())
	equal(t, must(graph.Invoke(t.Context(), S{Log: []string{"in"}})).Log, []string{"in", "a", "sub"})
}

type draft struct {
	Topic string   `json:"text"`
	Notes []string `json:"log" gyre:"append"`
	Own   int      `json:"own"`
}

func TestSubgraphOfAnotherType(t *testing.T) {
	sub := must(line(
		func(_ context.Context, s *draft) (gyre.Update, error) { return gyre.Set(&s.Own, s.Own+1), nil },
		func(ctx context.Context, s *draft) (gyre.Update, error) {
			answer, err := gyre.Interrupt[string](ctx, s.Topic)
			return gyre.Append(&s.Notes, s.Topic+strings.Repeat(answer, s.Own)), err
		},
	).Compile(gyre.Defaults(func(s *draft) { s.Own = 1 })))
	eachMode(t, func(t *testing.T, open opener) {
		thread := open(gyre.New[S]().AddSubgraph("sub", sub).AddFanOut(gyre.Start, func(*S) gyre.Route {
			return append(append(gyre.Goto("sub"), gyre.Send("sub", S{Text: "outer"})...), gyre.Send("sub", draft{Topic: "inner"})...)
		}))
		paused := pause(thread().Invoke(t.Context(), func(s *S) gyre.Update { return gyre.Set(&s.Text, "named") }))
		inner := must(thread().State(t.Context())).Tasks[0].Subgraph.(*gyre.Snapshot[draft])
		equal(t, []any{inner.State, inner.Next}, []any{draft{Topic: "named", Own: 2}, []string{"b"}})
		pause(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[1].ID, "2"), gyre.Input(say("note"))))
		out := must(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "1"), gyre.Answer(paused.Questions[2].ID, "3")))
		equal(t, out.Log, []string{"note", "named11", "outer22", "inner3"})
	})
}

func TestGraphCalledInANodePausesThroughIt(t *testing.T) {
	eachMode(t, func(t *testing.T, open opener) {
		runs := 0
		child := must(line(does(func(*S) gyre.Update { runs++; return nil }), asks("inner")).Compile(gyre.WithName("child")))
		thread := open(line(func(ctx context.Context, s *S) (gyre.Update, error) {
			out, _ := child.Invoke(ctx, S{Log: []string{"given"}}) // swallowed, and it still pauses
			answer, err := gyre.Interrupt[string](ctx, "outer")
			return gyre.Append(&s.Log, append(out.Log, answer)...), err
		}))
		paused := pause(thread().Invoke(t.Context(), nothing))
		equal(t, []string{paused.Questions[0].Path, paused.Questions[1].Path}, []string{"a", "a/child/b"})
		pause(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[1].ID, "yes")))
		equal(t, must(thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "too"))).Log, []string{"given", "inner:yes", "too"})
		equal(t, runs, 1)
	})
}

func TestAnotherThreadsPauseIsNotOurs(t *testing.T) {
	other := must(line(asks("q")).Compile(memory())).Thread("other")
	thread := must(line(func(ctx context.Context, _ *S) (gyre.Update, error) { return nil, second(other.Invoke(ctx, nothing)) }).Compile(memory())).Thread("t")
	wantError(t, second(thread.Invoke(t.Context(), nothing)), nil, "not its own")
}

func TestSubgraphDoesNotStoreItsParentsStateAgain(t *testing.T) {
	saver := checkpoint.NewMemory()
	thread := restartable(around(must(line(logs("reply")).Compile())), saver)()
	for range 50 {
		must(thread.Invoke(t.Context(), say(strings.Repeat("x", 10_000))))
	}
	if size := len(exported(saver, "t")); size > 650_000 {
		t.Errorf("500 kB of text take %d bytes", size)
	}
}

func TestASubgraphThatSharesNothingByMistake(t *testing.T) {
	type misspelt struct {
		Logs []string `json:"logs" gyre:"append"`
	}
	type apart struct {
		Lot []string `json:"lot" gyre:"append"`
	}
	wantError(t, second(around(must(single(func(context.Context, *misspelt) (gyre.Update, error) { return nil, nil }).Compile())).Compile()), nil, `"logs" meant to be "log"`)
	must(around(must(single(func(context.Context, *apart) (gyre.Update, error) { return nil, nil }).Compile())).Compile())
}
