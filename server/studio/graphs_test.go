package studio_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gyregraph/gyre"
)

// A gate holds a node or a model until the test has seen it at work.
type gate chan struct{}

func (g gate) wait(ctx context.Context) error {
	select {
	case <-g:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type article struct {
	Topic  string   `json:"topic" jsonschema:"What to write about"`
	Words  int64    `json:"words"`
	Urgent bool     `json:"urgent"`
	Tags   []string `json:"tags"`
	Author struct {
		Name string `json:"name"`
	} `json:"author"`
	Scores map[string]float64 `json:"scores"`
	Log    []string           `json:"log" gyre:"append"`
}

// logs returns a node that notes its name and the topic.
func logs(name string) gyre.NodeFunc[article] {
	return func(ctx context.Context, s *article) (gyre.Update, error) {
		tone, _ := gyre.Setting[string](ctx, "tone")
		return gyre.Append(&s.Log, strings.TrimSpace(name+":"+s.Topic+" "+tone)), nil
	}
}

// writer has a subgraph and a switch. On the topic "held" it waits at the gate.
func writer(g gate) *gyre.Graph[article] {
	search := func(ctx context.Context, s *article) (gyre.Update, error) {
		gyre.Emit(ctx, "searching the archive")
		if s.Topic == "held" {
			return nil, g.wait(ctx)
		}
		return nil, nil
	}
	research := must(gyre.New[article]().
		AddNode("search", search).AddNode("rank", logs("rank")).
		AddEdge(gyre.Start, "search").AddEdge("search", "rank").
		Compile())
	pace := func(s *article) string { return map[bool]string{true: "urgent", false: "in time"}[s.Urgent] }
	return must(gyre.New[article]().
		AddNode("plan", logs("plan")).AddSubgraph("research", research).
		AddNode("polish", logs("polish")).AddNode("publish", logs("publish")).
		AddEdge(gyre.Start, "plan").AddEdge("plan", "research").
		AddSwitch("research", pace, map[string]string{"urgent": "publish", "in time": "polish"}).
		AddEdge("polish", "publish").AddEdge("publish", gyre.End).
		Compile(gyre.WithName("writer")))
}

// review asks two questions at once.
func review() *gyre.Graph[article] {
	type verdict struct {
		Stars   int    `json:"stars" jsonschema:"From 1 to 5"`
		Comment string `json:"comment"`
		Feature bool   `json:"feature"`
	}
	editor := func(ctx context.Context, s *article) (gyre.Update, error) {
		answer, err := gyre.Interrupt[verdict](ctx, "How good is it?")
		return gyre.Append(&s.Log, fmt.Sprintf("editor:%v", answer)), err
	}
	legal := func(ctx context.Context, s *article) (gyre.Update, error) {
		answer, err := gyre.InterruptWithin(ctx, time.Hour, "May we print it?", true)
		return gyre.Append(&s.Log, fmt.Sprintf("legal:%v", answer)), err
	}
	return must(gyre.New[article]().
		AddNode("editor", editor).AddNode("legal", legal).
		AddEdge(gyre.Start, "editor").AddEdge(gyre.Start, "legal").
		Compile(gyre.WithName("review")))
}

// flaky has a node that works at its third attempt, and then one that works in its second run.
func flaky() *gyre.Graph[article] {
	fails := func(times int32, reason string) gyre.NodeFunc[article] {
		var calls atomic.Int32
		return func(_ context.Context, s *article) (gyre.Update, error) {
			if calls.Add(1) <= times {
				return nil, errors.New(reason)
			}
			return gyre.Append(&s.Log, "worked"), nil
		}
	}
	return must(gyre.New[article]().
		AddNode("fetch", fails(2, "no route to host"), gyre.Retry(gyre.RetryPolicy{Backoff: time.Millisecond})).
		AddNode("save", fails(1, "the disk is full")).
		AddEdge(gyre.Start, "fetch").AddEdge("fetch", "save").
		Compile(gyre.WithName("flaky")))
}

// chain has 100 nodes in a row, of which n90 waits at the gate. Given the next
// node, targets says where a node may lead; nil means anywhere.
func chain(g gate, targets func(next string) []string) *gyre.Graph[article] {
	b := gyre.New[article]().AddEdge(gyre.Start, "n0")
	for i := range 100 {
		name, next := fmt.Sprint("n", i), fmt.Sprint("n", i+1)
		if i == 99 {
			next = gyre.End
		}
		b.AddNode(name, func(ctx context.Context, s *article) (gyre.Update, error) {
			if i == 90 {
				return nil, g.wait(ctx)
			}
			return gyre.Set(&s.Words, int64(i)), nil
		})
		b.AddConditionalEdges(name, func(*article) string { return next }, targets(next)...)
	}
	return must(b.Compile(gyre.WithName("chain")))
}
