package agent_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

// post sends a person's message from outside the run, whatever goroutine calls it.
func post[S any, P agent.StatePointer[S]](t *testing.T, thread *gyre.Thread[S], text string) {
	if err := thread.Post(t.Context(), agent.Say[S, P](text)); err != nil {
		t.Error(err)
	}
}

func TestAPostAmongToolCalls(t *testing.T) {
	inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
		model := chattest.New(agenttest.Calls("work", ""), chat.Assistant("ok"))
		config := agent.Config{Model: model}
		config.Tools = tool.Set{agenttest.Simple("work", func(context.Context) (string, error) {
			post(t, open(config), "use staging")
			return "done", nil
		})}
		out, err := open(config).Invoke(t.Context(), say("go"))
		agenttest.Expect(t, out.Messages, err, "go | work() | =done | use staging | ok")
		agenttest.Expect(t, model.Requests()[1].Messages, err, "go | work() | =done | use staging")
	})
}

func TestAPostDuringAReply(t *testing.T) {
	for want, first := range map[string]chat.Message{
		"go | one | wait | read wait":                 chat.Assistant("one"),
		"go | work() | =work done | wait | read wait": agenttest.Calls("work", ""),
	} {
		inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
			config := agent.Config{Tools: tool.Set{new(effects).tool("work")}}
			config.Model = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
				if len(req.Messages) > 1 {
					return chat.Assistant("read " + req.Messages.Last().Text()), nil
				}
				post(t, open(config), "wait")
				return first, nil
			})
			out, err := open(config).Invoke(t.Context(), say("go"))
			agenttest.Expect(t, out.Messages, err, want)
		})
	}
}

func TestAPostWhileAnApprovalWaits(t *testing.T) {
	inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
		var ran effects
		config, model := refunding(&ran)
		_, err := open(config).Invoke(t.Context(), say("go"))
		question := agenttest.Questions(t, err, 1)[0]
		post(t, open(config), "thanks")
		_, err = open(config).Invoke(t.Context(), nil, gyre.Wake())
		agenttest.Questions(t, err, 1)

		if err := open(config).Answer(t.Context(), question.ID, approved); err != nil {
			t.Fatal(err)
		}
		out, err := open(config).Invoke(t.Context(), nil, gyre.Wake())
		const want = "go | email()refund() | =email done | =refund done | thanks"
		agenttest.Expect(t, out.Messages, err, want+" | ok")
		agenttest.Expect(t, model.Requests()[1].Messages, err, want)
		ran.expect(t, "email refund")
	})
}

func TestAPostOutlastsACrashAndAnOutage(t *testing.T) {
	inEveryForm(t, func(t *testing.T, open func(agent.Config) *gyre.Thread[state]) {
		crashed, failed := false, false
		var config agent.Config
		config.Model = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
			if len(req.Messages) == 1 {
				return agenttest.Calls("work", ""), nil
			}
			if !failed {
				failed = true
				return chat.Message{}, chat.ErrUnavailable
			}
			return chat.Assistant("read " + req.Messages.Last().Text()), nil
		})
		config.Tools = tool.Set{agenttest.Simple("work", func(context.Context) (string, error) {
			if !crashed {
				crashed = true
				post(t, open(config), "hurry")
				panic("crash")
			}
			return "done", nil
		})}
		_, crash := open(config).Invoke(t.Context(), say("go"))
		_, outage := open(config).Invoke(t.Context(), nil)
		if crash == nil || !errors.Is(outage, chat.ErrUnavailable) {
			t.Fatal(crash, outage)
		}
		out, err := open(config).Invoke(t.Context(), nil)
		agenttest.Expect(t, out.Messages, err, "go | work() | =done | hurry | read hurry")
	})
}

func TestASubAgentReadsNoPost(t *testing.T) {
	var thread func() *gyre.Thread[state]
	work := agenttest.Simple("work", func(context.Context) (string, error) {
		post(t, thread(), "hurry")
		return "done", nil
	})
	inner := chattest.New(agenttest.Calls("work", ""), chat.Assistant("found"))
	helper := agent.AsTool("helper", "", must(agent.New[state](agent.Config{Model: inner, Tools: tool.Set{work}})))
	model := chattest.New(agenttest.Calls("helper", `{"task":"a"}`), chat.Assistant("ok"))
	thread = agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{helper}})
	out, err := thread().Invoke(t.Context(), say("go"))
	agenttest.Expect(t, out.Messages, err, "go | helper() | =found | hurry | ok")
	agenttest.Expect(t, inner.Requests()[1].Messages, err, "a | work() | =done")
}

type limited struct {
	agent.State
	middleware.Spending
}

func TestOnlyAPostAfterTheAnswerBeginsATurn(t *testing.T) {
	work, ask, ok := agenttest.Calls("work", ""), agenttest.Calls("ask", ""), chat.Assistant("ok")
	for name, c := range map[string]struct {
		replies       []chat.Message // a post comes during the first
		maxModelCalls int
		err           error
		first         []bool
		turn          int // the model calls that Limit counts for the last turn
	}{
		"steering":             {[]chat.Message{work, work, ok}, 2, agent.ErrModelCalls, []bool{true, false}, 2},
		"steering and a pause": {[]chat.Message{work, ask, ok}, 2, nil, []bool{true, false, true}, 3},
		"after the answer":     {[]chat.Message{ok, work, ok}, 2, nil, []bool{true, true, false}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			var thread func() *gyre.Thread[limited]
			var first []bool
			spy := agent.Middleware{Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
				first = append(first, call.First)
				if len(first) == 1 {
					post(t, thread(), "mail ann@example.com")
				}
				return next(ctx, call)
			}}
			model := chattest.New(c.replies...)
			thread = agenttest.Thread[limited](t, agent.Config{
				Model:         model,
				Tools:         tool.Set{new(effects).tool("work"), askPerson},
				Middleware:    []agent.Middleware{middleware.Limit(middleware.Limits{}), middleware.Redact(), spy},
				MaxModelCalls: c.maxModelCalls,
			})
			_, err := thread().Invoke(t.Context(), agent.Say[limited]("go"))
			if paused, ok := errors.AsType[*gyre.Paused](err); ok {
				_, err = thread().Invoke(t.Context(), nil, gyre.Answer(paused.Questions[0].ID, "yes"))
			}
			spent := must(thread().State(t.Context())).State.Spent
			if !errors.Is(err, c.err) || !slices.Equal(first, c.first) || spent.Turn.ModelCalls != c.turn {
				t.Errorf("First was %v, and the turn made %d calls: %v", first, spent.Turn.ModelCalls, err)
			}
			agenttest.Expect(t, model.Requests()[1].Messages, nil, "go | * | mail [email]")
		})
	}
}

func TestAnApprovalIsTakenWhileAnotherToolRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ran effects
		release := make(chan struct{})
		slow := agenttest.Simple("slow", func(context.Context) (string, error) {
			<-release
			return "slow done", nil
		})
		thread := agenttest.Thread[limited](t, agent.Config{
			Model:      chattest.New(agenttest.Calls("slow", "", "refund", ""), chat.Assistant("ok")),
			Tools:      tool.Set{slow, ran.tool("refund")},
			Middleware: []agent.Middleware{middleware.Limit(middleware.Limits{}), middleware.Approve("refund")},
		})()
		go func() {
			defer close(release)
			synctest.Wait()
			if err := thread.Answer(t.Context(), must(thread.State(t.Context())).Questions[0].ID, approved); err != nil {
				t.Error(err)
			}
			synctest.Wait()
			ran.expect(t, "refund")
		}()
		out, err := thread.Invoke(t.Context(), agent.Say[limited]("go"))
		agenttest.Expect(t, out.Messages, err, "go | slow()refund() | =slow done | =refund done | ok")
	})
}
