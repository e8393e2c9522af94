package gyre_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
)

func faultKinds(err error) (kinds []gyre.FaultKind) {
	if failure, ok := errors.AsType[*gyre.CompileError](err); ok {
		for _, fault := range failure.Faults {
			kinds = append(kinds, fault.Kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}

func TestCompileReportsAllFaults(t *testing.T) {
	_, err := gyre.New[S]().
		AddNode("search", logs("")).AddNode("search", logs("")).AddNode(gyre.End, logs("")).
		AddNode("island", logs("")).AddNode("empty", nil, gyre.Timeout(-1)).
		AddEdge(gyre.Start, "search").AddEdge("search", "serch").AddEdge(gyre.End, "search").AddEdge("search", "empty").
		Compile(gyre.BreakBefore("iland"), gyre.StepLimit(0))
	equal(t, faultKinds(err), []gyre.FaultKind{
		gyre.BadEdge, gyre.BadOption, gyre.BadOption, gyre.BadOption, gyre.DuplicateNode, gyre.ReservedName,
		gyre.UnknownNode, gyre.UnknownNode, gyre.Unreachable,
	})
	wantError(t, err, nil, `"serch" (did you mean "search"?)`, `"iland" (did you mean "island"?)`)
}

func compileState[T any](options ...gyre.CompileOption) error {
	return second(single(func(context.Context, *T) (gyre.Update, error) { return nil, nil }).Compile(options...))
}

type badReducer int

func (a badReducer) Reduce(b badReducer) badReducer { return a + b }

func TestBadStateTypes(t *testing.T) {
	type Inner struct {
		X int `json:"x"`
	}
	type hidden struct{ secret int } //nolint:unused // it is only inspected
	for words, err := range map[string]error{
		"is tagged private": compileState[struct{ G []guarded }](),
		"must return":       compileState[struct{ R badReducer }](),
		"must be a struct":  compileState[map[string]any](),
		"size zero":         compileState[struct{ Z struct{} }](),
		"not a pointer":     compileState[struct{ *Inner }](),
		"is unexported":     compileState[hidden](),
		"unexported field":  compileState[struct{ H hidden }](memory()),
		"is an interface":   compileState[struct{ R io.Reader }](memory()),
		"has no JSON form":  compileState[struct{ C []chan int }](memory()),
		"keys of":           compileState[struct{ M map[float64]int }](memory()),
		"Defaults is for":   compileState[S](gyre.Defaults(func(*Inner) {})),
		"already has a red": compileState[S](gyre.Reducer(func(s *S) *int { return &s.Total }, func(a, b int) (int, error) { return max(a, b), nil })),
		`JSON name "x"`: compileState[struct {
			Inner
			Y int `json:"x"`
		}](),
		"needs a slice": compileState[struct {
			N int `gyre:"append"`
		}](),
		`tag "apend"`: compileState[struct {
			L []int `gyre:"apend"`
		}](),
	} {
		t.Run(words, func(t *testing.T) { wantError(t, err, nil, words) })
	}
	if err := compileState[struct {
		When time.Time
		R    io.Reader `json:"-"`
	}](memory()); err != nil {
		t.Error(err)
	}
}

func TestSharedFieldsMustAgree(t *testing.T) {
	type inner struct {
		N    string   `json:"n"`
		Log  []string `json:"log"`
		Text string   `json:"text" gyre:"private"`
		C    chan int
	}
	sub := must(single(func(context.Context, *inner) (gyre.Update, error) { return nil, nil }).Compile())
	wantError(t, second(around(sub).Compile(memory())), nil, `"n" is a string`, `"log" needs a reducer`, `"text" is private`, "field C cannot be saved")
}

func TestOnlyASendReachesAWorker(t *testing.T) {
	worker := gyre.NewWorker("w", func(context.Context, *S, int) (gyre.Update, error) { return nil, nil })
	wantError(t, second(gyre.New[S]().AddWorker(worker).AddEdge(gyre.Start, "w").Compile()), nil, "worker")
	for _, route := range []gyre.Route{gyre.Goto("w"), gyre.Send("w", S{})} {
		graph := must(gyre.New[S]().AddWorker(worker).AddFanOut(gyre.Start, func(*S) gyre.Route { return route }).Compile())
		wantError(t, second(graph.Invoke(t.Context(), S{})), gyre.ErrRoute, "worker")
	}
}
