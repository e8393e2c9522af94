package gyre_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
)

func TestMistakenUpdatesAreNamed(t *testing.T) {
	var elsewhere int
	for words, update := range map[string]func(*S) gyre.Update{
		"use Add, not Set":       func(s *S) gyre.Update { return gyre.Set(&s.Total, s.Total+1) },
		"use Append, not Set":    func(s *S) gyre.Update { return gyre.Set(&s.Log, nil) },
		"use Append, not Add":    func(s *S) gyre.Update { return gyre.Add(&s.Log, nil) },
		"use Set, not Add":       func(s *S) gyre.Update { return gyre.Add(&s.N, 1) },
		"use Set, not Overwrite": func(s *S) gyre.Update { return gyre.Overwrite(&s.N, 1) },
		"not that of a field":    func(*S) gyre.Update { return gyre.Set(&elsewhere, 1) },
		"write the whole field":  func(s *S) gyre.Update { return gyre.Set(s, S{}) },
		"field N in place":       func(s *S) gyre.Update { s.N = 1; return nil },
		"field Log in place":     func(s *S) gyre.Update { s.Log = append(s.Log, "x"); return nil },
		"field N was set twice":  func(s *S) gyre.Update { return gyre.Updates{gyre.Set(&s.N, 1), gyre.Set(&s.N, 2)} },
		"overflows":              func(s *S) gyre.Update { return gyre.Updates{gyre.Add(&s.Total, math.MaxInt), gyre.Add(&s.Total, 1)} },
		`did you mean "a"`:       func(*S) gyre.Update { return gyre.Goto("A") },
		"declare it with":        func(*S) gyre.Update { return gyre.Goto("a") },
	} {
		t.Run(words, func(t *testing.T) {
			runs := 0
			node := does(func(s *S) gyre.Update { runs++; return update(s) })
			hide := gyre.OnError(func(context.Context, *S, error) (gyre.Update, error) { return nil, nil })
			_, err := must(single(node, gyre.Retry(gyre.RetryPolicy{}), hide).Compile()).Invoke(t.Context(), S{})
			wantError(t, err, nil, `node "a", step 1`, words)
			equal(t, runs, 1)
		})
	}
}

func TestConflictNamesBothNodes(t *testing.T) {
	set := does(func(s *S) gyre.Update { return gyre.Set(&s.N, 1) })
	wantError(t, second(must(beside(set, set).Compile()).Invoke(t.Context(), S{})), gyre.ErrConflict, `"a"`, `"b"`, "field N")
}

func TestRouterMustNotChangeTheState(t *testing.T) {
	graph := must(line(logs("a")).AddConditionalEdges("a", func(s *S) string { s.N++; return gyre.End }).Compile())
	wantError(t, second(graph.Invoke(t.Context(), S{})), nil, "router", "field N")
}

func TestViewsNeverChange(t *testing.T) {
	var views []*S
	var grown [][]string
	graph := must(single(does(func(s *S) gyre.Update {
		views, grown = append(views, s), append(grown, append(s.Log, "mine"))
		return gyre.Updates{gyre.Append(&s.Log, fmt.Sprint(s.Total)), gyre.Add(&s.Total, 1), gyre.Add(&s.Meta, map[string]int{"last": s.Total + 1})}
	})).AddConditionalEdges("a", func(s *S) string { return map[bool]string{true: "a", false: gyre.End}[s.Total < 20] }).Compile())
	out := must(graph.Invoke(t.Context(), S{}))
	for i, view := range views {
		equal(t, view.Log, out.Log[:i])
		equal(t, []any{view.Total, view.Meta["last"], grown[i][i], out.Log[i]}, []any{i, i, "mine", fmt.Sprint(i)})
	}
}

func TestDefaultsAndZeroWrites(t *testing.T) {
	type state struct {
		S
		Messages chat.Messages
		Retries  int
	}
	graph := must(single(func(context.Context, *state) (gyre.Update, error) { return nil, nil }).Compile(gyre.Defaults(func(s *state) {
		s.Retries, s.Text, s.Log, s.Messages = 3, "default", []string{"default"}, chat.Messages{chat.System("be brief")}
	})))
	out := must(graph.Invoke(t.Context(), state{S: S{Log: []string{"input"}}}, gyre.Input(func(s *state) gyre.Update { return gyre.Set(&s.Retries, 0) })))
	equal(t, []any{out.Retries, out.Text, out.Log, out.Messages[0].ID != ""}, []any{0, "default", []string{"default", "input"}, true})
}

func TestCustomReducersGetCopies(t *testing.T) {
	type state struct{ Groups map[string][]int }
	var seen []map[string][]int
	add := func(_ context.Context, s *state) (gyre.Update, error) {
		seen = append(seen, s.Groups)
		return gyre.Add(&s.Groups, map[string][]int{"x": {1}}), nil
	}
	inPlace := gyre.Reducer(func(s *state) *map[string][]int { return &s.Groups }, func(value, write map[string][]int) (map[string][]int, error) {
		value["x"][0] += write["x"][0]
		return value, nil
	})
	graph := must(line(add, add).Compile(inPlace, gyre.Defaults(func(s *state) { s.Groups = map[string][]int{"x": {0}} })))
	equal(t, must(graph.Invoke(t.Context(), state{})).Groups["x"], []int{2})
	equal(t, seen, []map[string][]int{{"x": {0}}, {"x": {1}}})
}

type guarded struct {
	Public  string `json:"public"`
	Secret  string `json:"secret" gyre:"private"`
	Scratch string `json:"-"`
}

func TestPrivateAndUnsavedFields(t *testing.T) {
	var scratch []string
	fill := func(_ context.Context, s *guarded) (gyre.Update, error) {
		scratch = append(scratch, s.Scratch)
		return gyre.Updates{gyre.Set(&s.Public, "p"), gyre.Set(&s.Secret, "hush"), gyre.Set(&s.Scratch, "temp")}, nil
	}
	sub := must(line(fill).Compile())
	graph := must(line(fill).AddSubgraph("sub", sub).AddEdge("a", "sub").Compile(memory()))
	thread := graph.Thread("t")
	equal(t, must(thread.Invoke(t.Context(), nothing)), guarded{"p", "hush", "temp"})
	equal(t, must(thread.State(t.Context())).State, guarded{"p", "hush", ""})

	all := gyre.Events(gyre.UpdateEvents | gyre.ValueEvents | gyre.CheckpointEvents | gyre.TaskEvents | gyre.ResultEvents | gyre.SubgraphEvents)
	typed := must(collect(thread.Stream(t.Context(), nothing, all)))
	equal(t, scratch, []string{"", "temp", "", "temp"})
	served := graph.JSON().Thread("t")
	shown := fmt.Sprintf("%+v %s %s", typed, must(json.Marshal(must(collect(served.Stream(t.Context(), nothing, all))))),
		must(json.Marshal(must(collect(served.History(t.Context()))))))
	if strings.Contains(shown, "hush") || strings.Contains(shown, "temp ") || strings.Contains(shown, `temp"`) || !strings.Contains(shown, `"public":"p"`) {
		t.Errorf("shown: %s", shown)
	}
	if strings.Contains(exported(graph.Saver(), "t"), "temp") || graph.Schema().Properties["secret"] != nil {
		t.Error("an unsaved field was stored, or a private one described")
	}
	wantError(t, second(graph.JSON().Input(json.RawMessage(`{"secret":"x"}`))), gyre.ErrInput, `no field "secret"`)
}

func TestJSONInput(t *testing.T) {
	graph := must(line(logs("a")).Compile(gyre.Defaults(func(s *S) { s.N, s.Log = 5, []string{"default"} }))).JSON()
	out := must(graph.Invoke(t.Context(), json.RawMessage(`{"n": 0, "log": {"__overwrite__": ["in"]}, "meta": {"k": 1}}`)))
	equal(t, string(out), `{"text":"","n":0,"log":["in","a"],"total":0,"meta":{"k":1}}`)
	for input, words := range map[string]string{`{"totl": 1}`: `did you mean "total"`, `{"n": "x"}`: `field "n"`, `[]`: "JSON object", "{\"text\": \"\xff\"}": "UTF-8"} {
		wantError(t, second(graph.Invoke(t.Context(), json.RawMessage(input))), gyre.ErrInput, words)
	}
}

func TestWritesMarshalAsOneObject(t *testing.T) {
	writes := gyre.Writes{
		{Field: "log", Value: []string{"a"}}, {Field: "log", Value: []string{"b"}}, {Field: "total", Value: 1}, {Field: "total", Value: 2},
		{Field: "meta", Value: map[string]int{"x": 1}, Overwrite: true}, {Field: "meta", Value: map[string]int{"y": 2}},
	}
	equal(t, string(must(json.Marshal(writes))), `{"log":["a","b"],"meta":{"__overwrite__":{"x":1,"y":2}},"total":3}`)
}

func TestRunsShareAGraph(t *testing.T) {
	node := does(func(s *S) gyre.Update {
		return gyre.Updates{gyre.Append(&s.Log, s.Text), gyre.Add(&s.Meta, map[string]int{s.Text: len(s.Meta)})}
	})
	graph := must(beside(node, node, node).Compile())
	var runs sync.WaitGroup
	for i := range 100 {
		runs.Go(func() {
			text := fmt.Sprint(i)
			equal(t, must(graph.Invoke(t.Context(), S{Text: text})), S{Text: text, Log: []string{text, text, text}, Meta: map[string]int{text: 0}})
		})
	}
	runs.Wait()
}

func TestJSONOfLongListsFollowsEveryChange(t *testing.T) {
	type state struct {
		Messages chat.Messages `json:"messages,omitempty"`
		Count    int           `json:"count,string,omitempty"`
	}
	graph := must(line(func(_ context.Context, s *state) (gyre.Update, error) {
		if n := len(s.Messages); n%25 == 24 {
			return gyre.Append(&s.Messages, chat.Message{ID: s.Messages[3].ID, Role: chat.RoleUser, Plain: "replaced"}, chat.User("more")), nil
		}
		return gyre.Updates{gyre.Append(&s.Messages, chat.User(fmt.Sprint(s.Count))), gyre.Set(&s.Count, s.Count+1)}, nil
	}).Compile(memory()))
	typed, served := graph.Thread("t"), graph.JSON().Thread("t")
	for range 80 {
		equal(t, string(must(served.Invoke(t.Context(), nothing))), string(must(json.Marshal(must(typed.State(t.Context())).State))))
	}
	history := must(collect(typed.History(t.Context())))
	for i, snapshot := range must(collect(served.History(t.Context()))) {
		equal(t, string(snapshot.State), string(must(json.Marshal(history[i].State))))
	}
}

func TestListsWithinAFieldHaveNoRoomToShare(t *testing.T) {
	type doc struct{ Tags []string }
	type state struct {
		Docs   []doc            `gyre:"append"`
		ByName map[string][]int `gyre:"merge"`
		Best   *doc
		Any    any
		Folded []doc
		Room   []int `gyre:"append"`
	}
	roomy := func() doc { return doc{append(make([]string, 0, 9), "a", "b", "c")} }
	written := roomy()
	fill := func(_ context.Context, s *state) (gyre.Update, error) {
		return gyre.Updates{
			gyre.Append(&s.Docs, written), gyre.Add(&s.ByName, map[string][]int{"k": make([]int, 3, 9)}), gyre.Set(&s.Best, new(roomy())),
			gyre.Set(&s.Any, any(map[string]any{"k": make([]any, 3, 9)})), gyre.Append(&s.Folded, doc{}),
		}, nil
	}
	measure := func(_ context.Context, s *state) (gyre.Update, error) {
		return gyre.Append(&s.Room, cap(s.Docs[0].Tags), cap(s.ByName["k"]), cap(s.Best.Tags), cap(s.Any.(map[string]any)["k"].([]any)), cap(s.Folded[0].Tags)), nil
	}
	fold := gyre.Reducer(func(s *state) *[]doc { return &s.Folded }, func(docs, _ []doc) ([]doc, error) { return append(docs, roomy()), nil })
	builder := gyre.New[state]().AddNode("fill", fill).AddNode("measure", measure).AddEdge(gyre.Start, "fill").AddEdge("fill", "measure")
	ctx, saver, want := t.Context(), memory(), []int{3, 3, 3, 3, 3}
	thread := func(id string) *gyre.Thread[state] { return must(builder.Compile(fold, saver)).Thread(id) }
	empty := func(*state) gyre.Update { return nil }

	equal(t, must(must(builder.Compile(fold)).Invoke(ctx, state{})).Room, want)
	equal(t, must(thread("warm").Invoke(ctx, empty)).Room, want)
	pause(thread("cold").Invoke(ctx, empty, gyre.BreakBefore("measure")))
	equal(t, must(thread("cold").Invoke(ctx, nil)).Room, want)
	sends := gyre.New[state]().AddNode("measure", measure).AddFanOut(gyre.Start, func(*state) gyre.Route {
		return gyre.Send("measure", state{
			Docs: []doc{written}, ByName: map[string][]int{"k": make([]int, 3, 9)}, Best: &written,
			Any: map[string]any{"k": make([]any, 3, 9)}, Folded: []doc{written},
		})
	})
	equal(t, must(must(sends.Compile()).Invoke(ctx, state{})).Room, want)
	equal(t, cap(written.Tags), 9) // the writer's own is left alone
}

func TestAValueMayReferToItself(t *testing.T) {
	type ring struct{ Next, Previous *ring }
	type state struct{ Ring *ring }
	r := new(ring)
	r.Next, r.Previous = r, r
	graph := must(line(func(_ context.Context, s *state) (gyre.Update, error) { return gyre.Set(&s.Ring, r), nil }).Compile())
	out := must(graph.Invoke(t.Context(), state{}))
	equal(t, out.Ring.Next == out.Ring, true)
}

func TestAMapThatHoldsItselfIsRefused(t *testing.T) {
	type state struct{ Meta map[string]any }
	meta := map[string]any{"roomy": make([]int, 1, 9)}
	meta["self"] = meta
	graph := must(line(func(_ context.Context, s *state) (gyre.Update, error) { return gyre.Set(&s.Meta, meta), nil }).Compile(memory()))
	wantError(t, second(graph.Thread("t").Invoke(t.Context(), func(*state) gyre.Update { return nil })), nil, "field Meta cannot be saved")
}

func TestSharedPartsOfAValueAreVisitedOnce(t *testing.T) {
	type job struct {
		Needs []*job
		Tags  []string
	}
	type state struct{ Last *job }
	const levels = 100 // and twice the paths with each
	last := &job{Tags: make([]string, 1, 9)}
	for range levels {
		last = &job{Needs: []*job{last, last}}
	}
	var room int
	measure := func(_ context.Context, s *state) (gyre.Update, error) {
		first := s.Last
		for range levels {
			first = first.Needs[1]
		}
		room = cap(first.Tags)
		return nil, nil
	}
	must(must(line(measure).Compile()).Invoke(t.Context(), state{last}))
	equal(t, room, 1)
}

func TestJSONInputMaySpellAnIntegerWithAPoint(t *testing.T) {
	graph := must(line(logs("a")).Compile()).JSON()
	out := must(graph.Invoke(t.Context(), []byte(`{"n": 3.0, "total": {"__overwrite__": 2e1}, "meta": {"k": -1.00}}`)))
	equal(t, string(out), `{"text":"","n":3,"log":["a"],"total":20,"meta":{"k":-1}}`)
	wantError(t, second(graph.Invoke(t.Context(), []byte(`{"n": 3.5}`))), gyre.ErrInput, `field "n"`, "3.5")

	double := must(gyre.NewEntrypoint("double", func(_ context.Context, n int) (int, error) { return 2 * n, nil }))
	equal(t, string(must(double.JSON().Invoke(t.Context(), []byte(`3.0`)))), "6")
}
