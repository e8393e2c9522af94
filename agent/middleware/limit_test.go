package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

type spender struct {
	agent.State
	middleware.Spending
}

func TestLimitOnModelCallsAndTokens(t *testing.T) {
	model, _ := costing(agenttest.Calls("add", oneAndTwo))
	for _, c := range []struct {
		limits middleware.Limits
		rounds [2]int32 // in all, after each of two turns
	}{
		{middleware.Limits{Turn: middleware.Counts{ModelCalls: 2}}, [2]int32{2, 4}},
		{middleware.Limits{Turn: middleware.Counts{ModelCalls: 2}, Thread: middleware.Counts{ModelCalls: 3}}, [2]int32{2, 3}},
		{middleware.Limits{Turn: middleware.Counts{Tokens: 250}}, [2]int32{3, 6}},
		{middleware.Limits{Thread: middleware.Counts{Tokens: 200}}, [2]int32{2, 2}},
	} {
		var adder agenttest.Adder
		thread := agenttest.Thread[spender](t, agent.Config{Model: model, Tools: tool.Set{adder.Tool()}, Middleware: use(middleware.Limit(c.limits))})
		for _, want := range c.rounds {
			// Continuing earns nothing more.
			for _, input := range []func(*spender) gyre.Update{agent.Say[spender]("go"), nil} {
				if _, err := thread().Invoke(t.Context(), input); !errors.Is(err, middleware.ErrLimit) || adder.Runs.Load() != want {
					t.Errorf("%+v: %d rounds, want %d: %v", c.limits, adder.Runs.Load(), want, err)
				}
			}
		}
	}
}

func TestLimitOnToolCalls(t *testing.T) {
	three := agenttest.Calls("add", oneAndTwo, "add", oneAndTwo, "add", oneAndTwo)
	limit := middleware.Limit(middleware.Limits{Turn: middleware.Counts{ToolCalls: 2}, Thread: middleware.Counts{ToolCalls: 3, Tokens: 1e6}})
	thread := agenttest.Thread[spender](t, agent.Config{Model: chattest.New(three, ok, three, ok), Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: use(limit)})
	out, err := thread().Invoke(t.Context(), agent.Say[spender]("go"))
	agenttest.Expect(t, out.Messages, err, "go | add()add()add() | =3 | =3 | !*limit* | ok")
	out, err = thread().Invoke(t.Context(), agent.Say[spender]("more"))
	agenttest.Expect(t, out.Messages, err, "* | more | add()add()add() | =3 | !*limit* | !*limit* | ok")
	if spent := out.Spent.Thread; spent.ToolCalls != 3 || spent.ModelCalls != 4 || spent.Tokens == 0 {
		t.Errorf("spent %+v", spent)
	}
}

// costing returns a model that gives this reply every time, for 100 tokens, and
// the count of its calls.
func costing(reply chat.Message) (chat.Model, *atomic.Int32) {
	var calls atomic.Int32
	reply.Response = &chat.Response{Usage: chat.Usage{Input: 90, Output: 10}}
	return chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		calls.Add(1)
		return reply, nil
	}), &calls
}

func helper(t *testing.T, config agent.Config) tool.Set {
	graph, err := agent.New[spender](config)
	if err != nil {
		t.Fatal(err)
	}
	return tool.Set{agent.AsTool("helper", "", graph)}
}

func wantSpent(t *testing.T, thread *gyre.Thread[spender], want middleware.Counts) {
	t.Helper()
	if snapshot, err := thread.State(t.Context()); err != nil || snapshot.State.Spent.Thread != want {
		t.Errorf("spent %+v (%v), want %+v", snapshot.State.Spent.Thread, err, want)
	}
}

func TestLimitCountsSummariesWhereverItIsListed(t *testing.T) {
	model, calls := costing(ok)
	thread := agenttest.Thread[spender](t, agent.Config{Model: model, Middleware: use(
		middleware.Summarize(middleware.Summary{MaxTokens: 50, KeepTokens: 1}),
		middleware.Limit(middleware.Limits{Thread: middleware.Counts{Tokens: 400}}))})
	for _, want := range []error{nil, nil, middleware.ErrLimit, middleware.ErrLimit} {
		if _, err := thread().Invoke(t.Context(), agent.Say[spender]("go")); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	wantSpent(t, thread(), middleware.Counts{ModelCalls: 4, Tokens: 400})
	if calls.Load() != 4 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestParallelAgentsShareTheirCallersLimit(t *testing.T) {
	endless, calls := costing(agenttest.Calls("add", oneAndTwo))
	model, _ := costing(agenttest.Calls("helper", `{"task":"a"}`, "helper", `{"task":"b"}`, "helper", `{"task":"c"}`))
	for _, own := range [][]agent.Middleware{nil, use(middleware.Limit(middleware.Limits{Turn: middleware.Counts{ModelCalls: 20}}))} {
		calls.Store(0)
		thread := agenttest.Thread[spender](t, agent.Config{
			Model:      model,
			Tools:      helper(t, agent.Config{Model: endless, Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: own}),
			Middleware: use(middleware.RetryTools(gyre.RetryPolicy{}), middleware.Limit(middleware.Limits{Turn: middleware.Counts{ModelCalls: 8}})),
		})
		if _, err := thread().Invoke(t.Context(), agent.Say[spender]("go")); !errors.Is(err, middleware.ErrLimit) || calls.Load() != 7 {
			t.Errorf("the helpers made %d calls: %v", calls.Load(), err)
		}
		wantSpent(t, thread(), middleware.Counts{ModelCalls: 8, ToolCalls: 3, Tokens: 800})
	}
}

func TestLimitCountsOnceWhatWasSpentBeforeAPause(t *testing.T) {
	ask := agenttest.Simple("ask", func(ctx context.Context) (string, error) { return gyre.Interrupt[string](ctx, "?") })
	for answered, want := range map[bool]int{true: 4, false: 3} {
		thread := agenttest.Thread[spender](t, agent.Config{
			Model:      chattest.New(agenttest.Calls("helper", `{"task":"a"}`), ok),
			Tools:      helper(t, agent.Config{Model: chattest.New(agenttest.Calls("ask", ""), ok), Tools: tool.Set{ask}}),
			Middleware: use(middleware.Limit(middleware.Limits{})),
		})
		_, err := thread().Invoke(t.Context(), agent.Say[spender]("go"))
		if question := agenttest.Questions(t, err, 1)[0]; answered {
			_, err = thread().Invoke(t.Context(), nil, gyre.Answer(question.ID, "yes"))
		} else {
			_, err = thread().Invoke(t.Context(), agent.Say[spender]("never mind"))
		}
		if err != nil {
			t.Fatal(err)
		}
		wantSpent(t, thread(), middleware.Counts{ModelCalls: want, ToolCalls: 1})
	}
}

func TestAResumedRoundKnowsWhatEveryCallSpent(t *testing.T) {
	// Of five calls the agent makes one. Its tools make three before a pause, and want two more after it.
	for name, finishes := range map[string]bool{"a finished call": true, "a paused call": false} {
		t.Run(name, func(t *testing.T) {
			inner, calls := costing(ok)
			generate := gyre.NewTask("generate", func(ctx context.Context, _ int) (string, error) {
				reply, err := chat.Generate(ctx, inner, chat.Request{Messages: chat.Messages{chat.User("hi")}})
				return reply.Text(), err
			})
			early := agenttest.Simple("early", func(ctx context.Context) (string, error) {
				if _, err := generate.Map(ctx, []int{1, 2, 3}); err != nil || finishes {
					return "done", err
				}
				return gyre.Interrupt[string](ctx, "early?")
			})
			late := agenttest.Simple("late", func(ctx context.Context) (string, error) {
				if _, err := gyre.Interrupt[string](ctx, "late?"); err != nil {
					return "", err
				}
				return generate.Call(ctx, 0)
			})
			model, _ := costing(agenttest.Calls("late", "", "late", "", "early", ""))
			thread := agenttest.Thread[spender](t, agent.Config{Model: model, Tools: tool.Set{early, late},
				Middleware: use(middleware.Limit(middleware.Limits{Turn: middleware.Counts{ModelCalls: 5}}))})

			_, err := thread().Invoke(t.Context(), agent.Say[spender]("go"))
			paused, _ := errors.AsType[*gyre.Paused](err)
			if paused == nil {
				t.Fatal(err)
			}
			var answers []gyre.RunOption
			for _, question := range paused.Questions {
				answers = append(answers, gyre.Answer(question.ID, "yes"))
			}
			if _, err = thread().Invoke(t.Context(), nil, answers...); !errors.Is(err, middleware.ErrLimit) || calls.Load() != 4 {
				t.Errorf("the tools made %d calls, want 4: %v", calls.Load(), err)
			}
			wantSpent(t, thread(), middleware.Counts{ModelCalls: 5, ToolCalls: 3, Tokens: 500})
		})
	}
}

func TestLimitCountsFailuresThatCost(t *testing.T) {
	cutOff := chat.Assistant("and so")
	cutOff.Response = &chat.Response{Finish: chat.FinishLength, Usage: chat.Usage{Output: 100}}
	down, _ := failing(false, slices.Repeat([]error{chat.ErrUnavailable}, 3)...)
	thread := agenttest.Thread[spender](t, agent.Config{Model: down, Middleware: use(
		middleware.Limit(middleware.Limits{Thread: middleware.Counts{ModelCalls: 2}}), middleware.Fallback(chattest.New(cutOff, cutOff)))})
	for i, input := range []func(*spender) gyre.Update{agent.Say[spender]("go"), nil, agent.Say[spender]("again")} {
		if _, err := thread().Invoke(t.Context(), input); !errors.Is(err, chat.ErrCutOff) && i < 2 || errors.Is(err, middleware.ErrLimit) != (i == 2) {
			t.Errorf("run %d: %v", i, err)
		}
	}
	wantSpent(t, thread(), middleware.Counts{ModelCalls: 2, Tokens: 200})
}

func TestLimitCountsACancelledReply(t *testing.T) {
	model := chattest.New(chat.Assistant(strings.Repeat("word ", 10_000)), ok)
	thread := agenttest.Thread[spender](t, agent.Config{Model: model, Middleware: use(middleware.Limit(middleware.Limits{}))})
	for event := range thread().Stream(t.Context(), agent.Say[spender]("go")) {
		if _, isToken := event.Data.(chat.Delta); isToken {
			break
		}
	}
	if _, err := thread().Invoke(t.Context(), agent.Say[spender]("stop")); err != nil {
		t.Fatal(err)
	}
	wantSpent(t, thread(), middleware.Counts{ModelCalls: 2})
}

func TestAWorkersTurnStartsAgain(t *testing.T) {
	over := agenttest.Calls("transfer_to_worker", "")
	team, err := agent.Supervisor[spender](agent.Config{Name: "lead", Model: chattest.New(over, ok, over, ok)}, []agent.Config{
		{Name: "worker", Model: chattest.New(ok, ok), Middleware: use(middleware.Limit(middleware.Limits{Turn: middleware.Counts{ModelCalls: 1}}))},
	}, gyre.WithSaver(checkpoint.NewMemory()))
	for i := 0; i < 2 && err == nil; i++ {
		_, err = team.Thread("t").Invoke(t.Context(), agent.Say[spender]("go"))
	}
	if err != nil {
		t.Error(err)
	}
}

func TestTwoLimitsAreRefused(t *testing.T) {
	limit := middleware.Limit(middleware.Limits{})
	thread := agenttest.Thread[spender](t, agent.Config{Model: chattest.New(ok), Middleware: use(limit, limit)})
	if _, err := thread().Invoke(t.Context(), agent.Say[spender]("go")); !strings.Contains(fmt.Sprint(err), "twice") {
		t.Error(err)
	}
}

func TestARoundThatFormat1PausedIsCountedOnce(t *testing.T) {
	// This stores what Limit did when each tool call made one model call.
	one := middleware.Counts{ModelCalls: 1}
	var round *gyre.Journal[middleware.Counts]
	format1 := agent.Middleware{
		Round: func(ctx context.Context, _ agent.Round, next agent.RoundFunc) (gyre.Update, error) {
			round, _, _ = gyre.OpenJournal[middleware.Counts](ctx, "round")
			return next(ctx)
		},
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			spend := gyre.Add(&call.State.(*spender).Spent, middleware.Spent{Turn: one, Thread: one})
			own, _, err := gyre.OpenJournal[middleware.Counts](ctx, "spent")
			if err := errors.Join(err, own.Add(one, spend), round.Add(one, nil)); err != nil {
				t.Error(err)
			}
			result, err := next(ctx, call)
			result.Update = spend
			return result, err
		},
	}
	ask := agenttest.Simple("ask", func(ctx context.Context) (string, error) {
		if _, err := gyre.Interrupt[string](ctx, "?"); err != nil {
			return "", err
		}
		_, err := chat.Generate(ctx, chattest.New(ok), chat.Request{})
		return "", err
	})
	saver := gyre.WithSaver(checkpoint.NewMemory())
	open := func(m agent.Middleware) *gyre.Thread[spender] {
		model := chattest.New(agenttest.Calls("add", oneAndTwo, "ask", ""))
		graph, err := agent.New[spender](agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool(), ask}, Middleware: use(m)}, saver)
		if err != nil {
			t.Fatal(err)
		}
		return graph.Thread("t")
	}
	_, err := open(format1).Invoke(t.Context(), agent.Say[spender]("go"))
	thread := open(middleware.Limit(middleware.Limits{Thread: middleware.Counts{ModelCalls: 2}}))
	_, err = thread.Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	if !errors.Is(err, middleware.ErrLimit) {
		t.Error(err)
	}
	wantSpent(t, thread, middleware.Counts{ModelCalls: 2})
}
