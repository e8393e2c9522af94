package gyre_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
)

const everything = gyre.DefaultEvents | gyre.ValueEvents | gyre.CheckpointEvents | gyre.TaskEvents | gyre.SubgraphEvents

// A bubble fails if any goroutine outlives it.
func TestLeavingAStreamAtEveryEvent(t *testing.T) {
	var working atomic.Int32
	noisy := func(ctx context.Context, s *S) (gyre.Update, error) {
		working.Add(1)
		defer working.Add(-1)
		gyre.Emit(ctx, "noise")
		return gyre.Add(&s.Total, 1), nil
	}
	inner := must(beside(noisy, noisy).Compile())
	reads := func(ctx context.Context, _ *S) (gyre.Update, error) {
		for range inner.Stream(ctx, S{}) {
			break
		}
		return nil, nil
	}
	b := around(inner).AddNode("reads", reads).AddNode("last", noisy).AddEdge("sub", "reads").AddEdge("reads", "last")
	for k, ended := 0, false; !ended; k++ {
		synctest.Test(t, func(t *testing.T) {
			thread, seen := must(b.Compile(memory())).Thread("t"), 0
			ended = true
			for _, err := range thread.Stream(t.Context(), nothing, gyre.Events(everything)) {
				if seen++; err != nil {
					t.Fatal(err)
				} else if seen > k {
					ended = false
					break
				}
			}
			equal(t, working.Load(), 0)
			equal(t, must(thread.Invoke(t.Context(), nil)).Total, 3)
		})
	}
}

func TestPanicInTheLoopBodyIsTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func() { equal(t, recover(), any("mine")) }()
		for range must(line(logs(""), sleeper(1<<60)).Compile()).Stream(t.Context(), S{}) {
			panic("mine")
		}
	})
}

func TestSlowReaderSlowsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		graph := must(line(func(ctx context.Context, _ *S) (gyre.Update, error) {
			for i := range 5000 {
				gyre.Emit(ctx, i)
				sent.Add(1)
			}
			return nil, nil
		}).Compile())
		read := 0
		for event := range graph.Stream(t.Context(), S{}, gyre.Events(gyre.CustomEvents)) {
			synctest.Wait()
			if event.Data != read || int(sent.Load())-read > 512 {
				t.Fatalf("event %d is %v, with %d sent", read, event.Data, sent.Load())
			}
			read++
		}
		equal(t, read, 5000)
	})
}

func outline(events []gyre.Event) (lines []string) {
	for _, event := range events {
		line := fmt.Sprintf("%v %T", event.Path, event.Data)
		if end, ok := event.Data.(gyre.TaskEnd); ok {
			line += fmt.Sprint(" ", event.Attempt, " ", end.Err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestEventsOfSubgraphsAndRetries(t *testing.T) {
	failed := false
	flaky := func(ctx context.Context, s *S) (gyre.Update, error) {
		if failed = !failed; failed {
			return nil, errBoom
		}
		gyre.Emit(ctx, "hello")
		return gyre.Append(&s.Log, "a"), nil
	}
	graph := must(around(must(single(flaky, gyre.Retry(gyre.RetryPolicy{Backoff: 1})).Compile())).Compile())
	equal(t, outline(must(collect(graph.Stream(t.Context(), S{})))), []string{
		"sub/a string", "sub gyre.NodeUpdate", " gyre.Result[github.com/gyregraph/gyre_test.S]",
	})
	equal(t, outline(must(collect(graph.Stream(t.Context(), S{}, gyre.Events(gyre.TaskEvents|gyre.UpdateEvents|gyre.SubgraphEvents))))), []string{
		"sub gyre.TaskStart", "sub/a gyre.TaskStart", "sub/a gyre.TaskEnd 1 boom", "sub/a gyre.TaskStart",
		"sub/a gyre.NodeUpdate", "sub/a gyre.TaskEnd 2 <nil>", "sub gyre.NodeUpdate", "sub gyre.TaskEnd 1 <nil>",
	})
}

func TestTokensOfAWrappedAgent(t *testing.T) {
	inner := must(agent.New[agent.State](agent.Config{Name: "helper", Model: chattest.New(chat.Assistant("one two"), chat.Assistant("three"))}))
	question := agent.State{Messages: chat.Messages{chat.User("hi")}}
	graph := must(gyre.New[agent.State]().AddSubgraph("sub", inner).
		AddNode("calls", func(ctx context.Context, _ *agent.State) (gyre.Update, error) {
			return nil, second(inner.Invoke(ctx, question))
		}).
		AddEdge(gyre.Start, "sub").AddEdge("sub", "calls").Compile())
	var tokens []string
	for _, event := range must(collect(graph.Stream(t.Context(), question))) {
		if delta, ok := event.Data.(chat.Delta); ok {
			tokens = append(tokens, event.Path.String()+":"+delta.Text)
		}
	}
	equal(t, tokens, []string{"sub/agent:one ", "sub/agent:two", "calls/helper/agent:three"})
}
