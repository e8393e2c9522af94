package agent_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/tool"
)

func TestCancelKeepsTheFinishedTool(t *testing.T) {
	for newTurn, want := range map[bool]string{
		true:  "go | slow()add() | !*interrupted* | =3 | again",
		false: "go | slow()add() | =late | =3",
	} {
		synctest.Test(t, func(t *testing.T) {
			var adder agenttest.Adder
			slow := agenttest.Simple("slow", func(ctx context.Context) (string, error) {
				select {
				case <-ctx.Done():
					return "", ctx.Err()
				case <-time.After(time.Hour):
					return "late", nil
				}
			})
			model := chattest.New(agenttest.Calls("slow", "", "add", oneAndTwo), chat.Assistant("ok"))
			thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{slow, adder.Tool()}})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if _, err := thread().Invoke(ctx, say("go")); !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			var input func(*state) gyre.Update
			if newTurn {
				input = say("again")
			}
			must(thread().Invoke(t.Context(), input))
			agenttest.Expect(t, model.Requests()[1].Messages, nil, want)
			if n := adder.Runs.Load(); n != 1 {
				t.Errorf("add ran %d times", n)
			}
		})
	}
}

// cancelling is a model that cancels its run after four tokens.
type cancelling struct{ cancel func() }

func (c cancelling) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return func(yield func(chat.Chunk, error) bool) {
		if req.Messages.Last().Text() != "go" {
			yield(chat.Chunk{Text: "ok"}, nil)
			return
		}
		for _, token := range []string{"a", "b", "c", "d"} {
			if !yield(chat.Chunk{Text: token}, nil) {
				return
			}
		}
		c.cancel()
		<-ctx.Done()
		yield(chat.Chunk{}, ctx.Err())
	}
}

func TestCancelKeepsTheTokensShown(t *testing.T) {
	saver := func() gyre.CompileOption { return gyre.WithSaver(checkpoint.NewMemory()) }
	for name, build := range map[string]func(chat.Model) (*gyre.Graph[state], error){
		"prebuilt": func(model chat.Model) (*gyre.Graph[state], error) {
			return agent.New[state](agent.Config{Model: model}, saver())
		},
		"with middleware": func(model chat.Model) (*gyre.Graph[state], error) {
			return agent.New[state](agent.Config{Model: model, Middleware: []agent.Middleware{middleware.Trim(1000)}}, saver())
		},
		"by hand": func(model chat.Model) (*gyre.Graph[state], error) {
			return gyre.New[state]().AddNode("ask", func(ctx context.Context, s *state) (gyre.Update, error) {
				reply, err := agent.Generate(ctx, &s.Messages, model, chat.Request{Messages: s.Messages})
				return gyre.Append(&s.Messages, reply), err
			}).AddEdge(gyre.Start, "ask").Compile(saver())
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			thread := must(build(cancelling{cancel})).Thread("t")
			if _, err := thread.Invoke(ctx, say("go")); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			out, err := thread.Invoke(t.Context(), say("stop"))
			agenttest.Expect(t, out.Messages, err, "go | ~abcd | stop | ok")
		})
	}
}

func TestTheTokenLimitIsAnError(t *testing.T) {
	for want, reply := range map[string]chat.Message{
		"in a tool call": agenttest.Calls("delete", `{"path": "/data/proj`),
		"reasoning":      {Blocks: []chat.Block{{Type: chat.BlockReasoning, Text: "Hmm."}}},
	} {
		reply.Response = &chat.Response{Finish: chat.FinishLength}
		remove := tool.Raw(chat.ToolSpec{Name: "delete"}, func(context.Context, json.RawMessage) (tool.Result, error) {
			t.Error("the tool ran")
			return tool.Result{}, nil
		})
		thread := agenttest.Thread[state](t, agent.Config{Model: chattest.New(reply, chat.Assistant("ok")), Tools: tool.Set{remove}})
		if _, err := thread().Invoke(t.Context(), say("go")); !errors.Is(err, chat.ErrCutOff) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		out, err := thread().Invoke(t.Context(), say("again"))
		agenttest.Expect(t, out.Messages, err, "go | again | ok")
	}
}

func TestEachToolGetsItsOwnAnswerAndReasoningSurvives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var slow atomic.Value
		ask := tool.New("ask", "", func(ctx context.Context, args struct{ Q string }) (string, error) {
			if slow.Load() == args.Q {
				time.Sleep(time.Second)
			}
			return gyre.Interrupt[string](ctx, args.Q)
		})
		reply := agenttest.Calls("ask", `{"Q":"a"}`, "ask", `{"Q":"b"}`)
		reply.Blocks = []chat.Block{{Type: chat.BlockReasoning, Text: "I should ask.", Opaque: "c2ln<&>"}}
		reply.ToolCalls[0].Opaque = "signed"
		model := chattest.New(reply, chat.Assistant("ok"))
		thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{ask}})

		slow.Store("a")
		_, err := thread().Invoke(t.Context(), say("go"))
		var answers []gyre.RunOption
		for _, q := range agenttest.Questions(t, err, 2) {
			answers = append(answers, gyre.Answer(q.ID, "for "+string(q.Value)))
		}
		slow.Store("b")
		out, err := thread().Invoke(t.Context(), nil, answers...)
		agenttest.Expect(t, out.Messages, err, `go | ask()ask() | =for "a" | =for "b" | ok`)
		if sent := model.Requests()[1].Messages[1]; !reflect.DeepEqual(sent.Blocks, reply.Blocks) || sent.ToolCalls[0].Opaque != "signed" {
			t.Errorf("sent back %+v", sent)
		}
	})
}

type shop struct {
	agent.State
	Paid int `json:"paid" gyre:"add"`
}

func TestMiddlewareThatStopsAfterTheCallRepeatsNothing(t *testing.T) {
	crashes := 0
	for name, stop := range map[string]func(context.Context) error{
		"pause": func(ctx context.Context) error {
			_, err := gyre.Interrupt[bool](ctx, "fine?")
			return err
		},
		"crash": func(context.Context) error {
			if crashes++; crashes%2 == 1 {
				panic("crash")
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			thread, model, payments := reviewed(t, stop)
			out, err := thread().Invoke(t.Context(), agent.Say[shop]("go"))
			stops := 0
			for ; err != nil && stops < 5; stops++ {
				var options []gyre.RunOption
				if name == "pause" {
					options = append(options, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, true))
				}
				out, err = thread().Invoke(t.Context(), nil, options...)
			}
			agenttest.Expect(t, out.Messages, err, "go | pay() | =paid | ok")
			if stops != 3 || *payments != 1 || out.Paid != 5 || len(model.Requests()) != 2 {
				t.Errorf("%d stops, %d payments of %d in all, %d requests", stops, *payments, out.Paid, len(model.Requests()))
			}
		})
	}
}

func TestANewTurnKeepsAResultThatMiddlewareHeld(t *testing.T) {
	calls := 0
	thread, _, _ := reviewed(t, func(context.Context) error {
		if calls++; calls == 2 {
			panic("crash")
		}
		return nil
	})
	if _, err := thread().Invoke(t.Context(), agent.Say[shop]("go")); err == nil {
		t.Fatal("no crash")
	}
	out, err := thread().Invoke(t.Context(), agent.Say[shop]("well?"))
	agenttest.Expect(t, out.Messages, err, "go | pay() | =paid | well? | ok")
	if out.Paid != 5 {
		t.Errorf("paid %d", out.Paid)
	}
}

// reviewed returns an agent that pays once, and calls after following each
// model call and tool call.
func reviewed(t *testing.T, after func(context.Context) error) (func() *gyre.Thread[shop], *chattest.Script, *int) {
	payments := 0
	pay := tool.WithState("pay", "", func(_ context.Context, s *shop, _ struct{}) (string, gyre.Update, error) {
		payments++
		return "paid", gyre.Add(&s.Paid, 5), nil
	})
	review := agent.Middleware{
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			reply, err := next(ctx, call)
			return reply, cmp.Or(err, after(ctx))
		},
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			result, err := next(ctx, call)
			return result, cmp.Or(err, after(ctx))
		},
	}
	model := chattest.New(agenttest.Calls("pay", ""), chat.Assistant("ok"))
	return agenttest.Thread[shop](t, agent.Config{Model: model, Tools: tool.Set{pay}, Middleware: []agent.Middleware{review}}), model, &payments
}

func TestAPersonSuppliesOneResult(t *testing.T) {
	var adder agenttest.Adder
	model := chattest.New(agenttest.Calls("add", oneAndTwo, "add", `{"a":2,"b":2}`), chat.Assistant("ok"))
	graph := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{adder.Tool()}}, gyre.WithSaver(checkpoint.NewMemory()), gyre.BreakBefore("tools")))
	thread := graph.Thread("t")
	_, err := thread.Invoke(t.Context(), say("go"))
	agenttest.Questions(t, err, 0)
	must(thread.Edit(t.Context(), func(s *state) gyre.Update {
		return gyre.Append(&s.Messages, s.PendingCalls()[0].Result("three"))
	}))
	out, err := thread.Invoke(t.Context(), nil)
	agenttest.Expect(t, out.Messages, err, "go | add()add() | =three | =4 | ok")
}

func TestANestedAgentKeepsItsFinishedTool(t *testing.T) {
	model := chattest.New(agenttest.Calls("add", oneAndTwo, "ask", ""), chat.Assistant("ok"))
	inner := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool(), askPerson}}))
	thread := must(gyre.New[state]().AddSubgraph("inner", inner).AddEdge(gyre.Start, "inner").Compile(gyre.WithSaver(checkpoint.NewMemory()))).Thread("t")
	_, err := thread.Invoke(t.Context(), say("go"))
	agenttest.Questions(t, err, 1)
	_, err = thread.Invoke(t.Context(), say("never mind"))
	agenttest.Expect(t, model.Requests()[1].Messages, err, "go | add()ask() | =3 | !*interrupted* | never mind")
}

func TestAnEditKeepsTheFinishedTool(t *testing.T) {
	var adder agenttest.Adder
	model := chattest.New(agenttest.Calls("add", oneAndTwo, "ask", ""), chat.Assistant("ok"))
	thread := agenttest.Thread[shop](t, agent.Config{Model: model, Tools: tool.Set{adder.Tool(), askPerson}})
	_, err := thread().Invoke(t.Context(), agent.Say[shop]("go"))
	agenttest.Questions(t, err, 1)
	must(thread().Edit(t.Context(), func(s *shop) gyre.Update { return gyre.Add(&s.Paid, 1) }))
	_, err = thread().Invoke(t.Context(), nil)
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	agenttest.Expect(t, out.Messages, err, "go | add()ask() | =3 | =yes | ok")
	if n := adder.Runs.Load(); n != 1 {
		t.Errorf("add ran %d times", n)
	}
}
