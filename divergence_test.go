package gyre_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
)

// These tests follow the rows of conformance/DIVERGENCES.md. Each runs warm and cold.

func TestDivergences(t *testing.T) {
	for name, test := range divergences {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, open opener) { test(t, t.Context(), open) })
		})
	}
}

// counted returns a node that logs its name and counts its runs.
func counted(name string, runs *int) gyre.NodeFunc[S] {
	return does(func(s *S) gyre.Update { *runs++; return gyre.Append(&s.Log, name) })
}

// failsOnce fails after the node's first execution that does not pause.
func failsOnce(node gyre.NodeFunc[S]) gyre.NodeFunc[S] {
	failed := false
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		update, err := node(ctx, s)
		if err == nil && !failed {
			failed, err = true, errBoom
		}
		return update, err
	}
}

func answerFirst(paused *gyre.Paused, answer string) gyre.RunOption {
	return gyre.Answer(paused.Questions[0].ID, answer)
}

func asksTwice(ctx context.Context, s *S) (gyre.Update, error) {
	first, err := asks("1")(ctx, s)
	if err != nil {
		return nil, err
	}
	next, err := asks("2")(ctx, s)
	return gyre.Updates{first, next}, err
}

var quickRetry = gyre.Retry(gyre.RetryPolicy{Backoff: 1})

var divergences = map[string]func(*testing.T, context.Context, opener){
	"D1 a join and an edge trigger a node once": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), logs("b")).AddNode("c", logs("c")).AddJoin([]string{"a", "b"}, "c").AddEdge("a", "c"))
		equal(t, must(thread().Invoke(ctx, nothing)).Log, []string{"a", "b", "c"})
		equal(t, must(thread().State(ctx)).Next, nil)
	},
	"D2 a subgraph's custom events are delivered": func(t *testing.T, ctx context.Context, open opener) {
		sub := must(line(func(ctx context.Context, _ *S) (gyre.Update, error) { gyre.Emit(ctx, "hi"); return nil, nil }).Compile())
		equal(t, outline(must(collect(open(around(sub))().Stream(ctx, nothing, gyre.Events(gyre.CustomEvents))))), []string{"sub/a string"})
	},
	"D3 an interrupt needs a thread": func(t *testing.T, ctx context.Context, _ opener) {
		wantError(t, second(must(line(asks("q")).Compile()).Invoke(ctx, S{})), gyre.ErrNoThread)
	},
	"D4 the root graph has no parent": func(t *testing.T, ctx context.Context, open opener) {
		wantError(t, second(open(line(does(func(*S) gyre.Update { return gyre.GotoParent("x") })))().Invoke(ctx, nothing)), gyre.ErrRoute)
	},
	"D5 a retry gets the same answer": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(single(failsOnce(asks("q")), quickRetry))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes"))).Log, []string{"q:yes"})
	},
	"D6 an update or goto keeps finished siblings": func(t *testing.T, ctx context.Context, open opener) {
		runs := 0
		thread := open(beside(counted("a", &runs), asks("q")).AddNode("extra", logs("extra")).AddConditionalEdges("a", func(*S) string { return gyre.End }))
		wantError(t, second(thread().Invoke(ctx, nil, gyre.AlsoRun("extra"))), gyre.ErrNotFound)
		paused := pause(thread().Invoke(ctx, nothing))
		pause(thread().Invoke(ctx, nil, gyre.Input(say("note")), gyre.AlsoRun("extra", "a")))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(paused, "yes"))).Log, []string{"note", "a", "q:yes", "extra"})
		equal(t, runs, 1)
	},
	"D7 a replay saves a fork": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(asks("q")))
		paused := pause(thread().Invoke(ctx, nothing))
		past := must(thread().State(ctx))
		must(thread().Invoke(ctx, nil, answerFirst(paused, "old")))
		paused = pause(thread().At(past.ID).Invoke(ctx, nil))
		head := must(thread().State(ctx))
		equal(t, []any{string(head.Source), head.Parent, head.Step, head.Questions}, []any{"fork", past.ID, past.Step + 1, paused.Questions})
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(paused, "new"))).Log, []string{"q:new"})
	},
	"D8 an answer is for one question": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(around(must(line(asks("inner")).Compile())).AddNode("z", asks("outer")).AddEdge(gyre.Start, "z"))
		paused := pause(thread().Invoke(ctx, nothing))
		wantError(t, second(thread().Invoke(ctx, nil, gyre.Answer("", "all"))), gyre.ErrNoQuestion)
		paused = pause(thread().Invoke(ctx, nil, answerFirst(paused, "1")))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(paused, "2"))).Log, []string{"inner:1", "outer:2"})
	},
	"D9 an edit applies finished siblings first": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), asks("q")).AddNode("after", logs("after")).AddEdge("a", "after"))
		pause(thread().Invoke(ctx, nothing))
		must(thread().EditAs(ctx, "b", say("edit")))
		equal(t, must(thread().Invoke(ctx, nil)).Log, []string{"a", "edit", "after"})
	},
	"D9 an edit does not skip a waiting node": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(logs("a"), asksTwice))
		pause(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes")))
		must(thread().Edit(ctx, say("edit")))
		equal(t, must(thread().State(ctx)).Next, []string{"b"})
	},
	"D10 an edit finds the last node": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), logs("b")).AddNode("c", logs("c")).AddJoin([]string{"a", "b"}, "c"))
		must(thread().Edit(ctx, say("1")))
		must(thread().Edit(ctx, say("2")))
		must(thread().Invoke(ctx, nil))
		must(thread().Edit(ctx, say("3")))
		equal(t, must(thread().Invoke(ctx, nil)).Log, []string{"1", "2", "a", "b", "c", "3"})
	},
	"D11 events before an engine error are delivered": func(t *testing.T, ctx context.Context, open opener) {
		set := does(func(s *S) gyre.Update { return gyre.Set(&s.N, 1) })
		for want, b := range map[error]*gyre.Builder[S]{gyre.ErrConflict: beside(set, set), gyre.ErrStepLimit: line(set, set, set)} {
			events, err := collect(open(b, gyre.StepLimit(2))().Stream(ctx, nothing))
			wantError(t, err, want)
			equal(t, len(events), 2)
		}
	},
	"D12 a subgraph keeps finished siblings": func(t *testing.T, ctx context.Context, open opener) {
		runs := 0
		thread := open(around(must(beside(counted("a", &runs), asks("q")).Compile())))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes"))).Log, []string{"a", "q:yes"})
		equal(t, runs, 1)
	},
	"D13 an unreachable node": func(t *testing.T, _ context.Context, _ opener) {
		equal(t, faultKinds(second(line(fails).AddNode("island", fails).Compile())), []gyre.FaultKind{gyre.Unreachable})
	},
	"D14 a send to an unknown node": func(t *testing.T, ctx context.Context, open opener) {
		wantError(t, second(open(line(fails).AddFanOut(gyre.Start, sendTo("nope", 1)))().Invoke(ctx, nothing)), gyre.ErrUnknownNode, `"nope"`)
	},
	"B1 a route to an unknown node": func(t *testing.T, ctx context.Context, open opener) {
		for _, b := range []*gyre.Builder[S]{
			single(does(func(*S) gyre.Update { return gyre.Goto("rview") }), gyre.To("review")),
			single(logs("a")).AddConditionalEdges("a", func(*S) string { return "rview" }),
		} {
			wantError(t, second(open(b.AddNode("review", fails))().Invoke(ctx, nothing)), gyre.ErrRoute, `"rview" (did you mean "review"?)`)
		}
	},
	"B2 a deferred node waits for sent tasks": func(t *testing.T, ctx context.Context, open opener) {
		b := line(logs("a")).AddNode("work", logs("work")).AddNode("last", logs("last"), gyre.Defer()).AddFanOut("a", sendTo("work", 2), "work", "last")
		thread := open(b, gyre.BreakBefore("a"))
		pause(thread().Invoke(ctx, nothing))
		equal(t, must(thread().Invoke(ctx, nil, gyre.AlsoRun("last"))).Log, []string{"a", "work", "work", "last"})
		equal(t, must(open(b.AddEdge("a", "last"))().Invoke(ctx, nothing)).Log, []string{"a", "work", "work", "last"})
	},
	"B3 an answer is used once": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(asksTwice))
		paused := pause(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes")))
		equal(t, pause(thread().Invoke(ctx, nil)), paused)
	},
	"B4 a continued run has the same step limit": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(logs("a")).AddEdge("a", "a"), gyre.StepLimit(3))
		wantError(t, second(thread().Invoke(ctx, nothing)), gyre.ErrStepLimit)
		wantError(t, second(thread().Invoke(ctx, nil)), gyre.ErrStepLimit)
		equal(t, len(must(thread().State(ctx)).State.Log), 6)
	},
	"B5 going to the parent keeps earlier writes": func(t *testing.T, ctx context.Context, open opener) {
		write := func(s *S, text string) gyre.Update {
			return gyre.Updates{gyre.Append(&s.Log, text), gyre.Set(&s.Text, text)}
		}
		sub := line(does(func(s *S) gyre.Update { return write(s, "early") }), does(func(s *S) gyre.Update { return gyre.Updates{write(s, "leaves"), gyre.GotoParent("next")} }), fails).
			AddNode("sibling", asks("q")).AddEdge("a", "sibling")
		thread := open(around(must(sub.Compile()), gyre.To("next")).AddNode("next", logs("next")))
		out := must(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes")))
		equal(t, out, S{Text: "leaves", Log: []string{"early", "leaves", "q:yes", "next"}})
	},
	"B6 a thread is readable after a conflict": func(t *testing.T, ctx context.Context, open opener) {
		set := does(func(s *S) gyre.Update { return gyre.Set(&s.N, 1) })
		thread := open(beside(set, set, set))
		wantError(t, second(thread().Invoke(ctx, say("in"))), gyre.ErrConflict)
		snapshot := must(thread().State(ctx))
		equal(t, []any{snapshot.State, snapshot.Next, strings.Contains(snapshot.Tasks[1].Err, "set twice")}, []any{S{Log: []string{"in"}}, []string{"b"}, true})
		equal(t, len(must(collect(thread().History(ctx)))), 2)
	},
	"B7 new input keeps finished tasks' updates": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), asks("q")))
		pause(thread().Invoke(ctx, say("1")))
		out, err := thread().Invoke(ctx, say("2"))
		pause(out, err)
		equal(t, out.Log, []string{"1", "a", "2", "a"})
	},
	"B8 a continued run's update is its own checkpoint": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(asksTwice))
		paused := pause(thread().Invoke(ctx, nothing))
		before := must(thread().State(ctx))
		paused = pause(thread().Invoke(ctx, nil, answerFirst(paused, "x"), gyre.Input(say("note"))))
		equal(t, must(thread().At(before.ID).State(ctx)).State, before.State)
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(paused, "y"))).Log, []string{"note", "1:x", "2:y"})
	},
	"B9 answered is answered and finished is finished": func(t *testing.T, ctx context.Context, open opener) {
		silent := func(ctx context.Context, _ *S) (gyre.Update, error) {
			return nil, second(gyre.Interrupt[string](ctx, "silent"))
		}
		thread := open(beside(failsOnce(asks("q")), silent))
		paused := pause(thread().Invoke(ctx, nothing))
		events, err := collect(thread().Stream(ctx, nil, answerFirst(paused, "yes"), gyre.Answer(paused.Questions[1].ID, "")))
		wantError(t, err, errBoom)
		snapshot := must(thread().State(ctx))
		equal(t, []any{outline(events), snapshot.Next, len(snapshot.Questions)}, []any{[]string{"b gyre.NodeUpdate"}, []string{"a"}, 0})
		equal(t, must(thread().Invoke(ctx, nil)).Log, []string{"q:yes"})
	},
	"B10 an answer needs a question": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(asks("q")), gyre.BreakBefore("a"))
		pause(thread().Invoke(ctx, nothing))
		wantError(t, second(thread().Invoke(ctx, nil, gyre.Answer(strings.Repeat("0", 32), "early"))), gyre.ErrNoQuestion)
	},
	"B11 an edit keeps parallel branches": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), logs("b")).AddNode("a2", asks("a2")).AddNode("b2", asks("b2")).AddNode("a3", logs("a3")).
			AddConditionalEdges("a", func(s *S) string { return map[bool]string{true: "a3", false: "a2"}[slices.Contains(s.Log, "edit")] }).AddEdge("b", "b2"))
		paused := pause(thread().Invoke(ctx, nothing))
		must(thread().EditAs(ctx, "a", say("edit")))
		snapshot := must(thread().State(ctx))
		equal(t, []any{snapshot.Next, snapshot.Questions}, []any{[]string{"a3", "b2"}, paused.Questions[1:]})
		equal(t, must(thread().Invoke(ctx, nil, gyre.Answer(paused.Questions[1].ID, "yes"))).Log, []string{"a", "b", "edit", "a3", "b2:yes"})
	},
	"B11 an edit as a join's target counts as its run": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(beside(logs("a"), logs("b")).AddNode("c", fails).AddJoin([]string{"a", "b"}, "c"), gyre.BreakBefore("c"))
		pause(thread().Invoke(ctx, nothing))
		must(thread().EditAs(ctx, "c", say("edit")))
		equal(t, must(thread().State(ctx)).Next, nil)
	},
	"B12 an edit acts as the last writer": func(t *testing.T, ctx context.Context, open opener) {
		b := line(logs("a")).AddNode("work", logs("work")).AddNode("extra", logs("extra")).AddFanOut("a", sendTo("work", 2))
		thread := open(b)
		must(thread().Invoke(ctx, nothing))
		must(thread().Edit(ctx, say("as work")))
		equal(t, must(thread().State(ctx)).Next, nil)
		must(thread().EditAs(ctx, "a", nothing))
		must(thread().Edit(ctx, say("as a")))
		equal(t, must(thread().State(ctx)).Next, []string{"work", "work"})
		must(thread().Invoke(ctx, nil, gyre.AlsoRun("extra")))
		wantError(t, second(thread().Edit(ctx, nothing)), gyre.ErrAmbiguous, `"extra" "work"`)
	},
	"B13 a turn that writes nothing returns the state": func(t *testing.T, ctx context.Context, open opener) {
		thread := open(line(does(nothing[S])))
		must(thread().Invoke(ctx, say("in")))
		equal(t, must(thread().Invoke(ctx, nothing)).Log, []string{"in"})
	},
	"B14 a retried subgraph resumes its latest attempt": func(t *testing.T, ctx context.Context, open opener) {
		attempts := 0
		first := does(func(s *S) gyre.Update { attempts++; return gyre.Set(&s.N, attempts) })
		thread := open(around(must(line(first, failsOnce(logs("b")), asks("q")).Compile()), quickRetry))
		equal(t, must(thread().Invoke(ctx, nil, answerFirst(pause(thread().Invoke(ctx, nothing)), "yes"))), S{N: 2, Log: []string{"b", "q:yes"}})
	},
}
