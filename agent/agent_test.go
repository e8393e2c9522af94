package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type state = agent.State

var say = agent.Say[state]

const oneAndTwo = `{"a":1,"b":2}`

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMistakesGoBackToTheModel(t *testing.T) {
	var adder agenttest.Adder
	broken := agenttest.Simple("broken", func(context.Context) (string, error) { return "", errors.New("no \xff disk") })
	model := chattest.New(
		agenttest.Calls("add", `{"a":1,`, "add", `{"a":"x","b":2}`, "sub", oneAndTwo, "broken", ""),
		agenttest.Calls("add", `{"a":1.0,"b":2}`),
		chat.Assistant("3"))
	thread := agenttest.Thread[state](t, agent.Config{Model: model, System: "Be exact.", Tools: tool.Set{adder.Tool(), broken}})
	out, err := thread().Invoke(t.Context(), say("go"))
	agenttest.Expect(t, out.Messages, err, `go | add()add()sub()broken() | !*not valid JSON* | !*: a: x has type* | !*no tool named "sub"*add, broken | !Error: no `+"\uFFFD"+` disk | add() | =3 | 3`)
	if last := model.Requests()[2]; adder.Runs.Load() != 1 || last.System != "Be exact." || len(last.Tools) != 2 || len(last.Messages) != 8 {
		t.Errorf("%d runs; the last request: %+v", adder.Runs.Load(), last)
	}
}

func TestCallsOverlapAndKeepTheirOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nap := tool.New("nap", "", func(_ context.Context, args struct{ S int }) (int, error) {
			time.Sleep(time.Duration(args.S) * time.Second)
			return args.S, nil
		}, tool.Timeout(time.Hour))
		model := chattest.New(agenttest.Calls("nap", `{"S":3}`, "nap", `{"S":1}`, "nap", `{"S":2}`), chat.Assistant("ok"))
		start := time.Now()
		out, err := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{nap}})).Invoke(t.Context(), state{}, gyre.Input(say("go")))
		agenttest.Expect(t, out.Messages, err, "go | nap()nap()nap() | =3 | =1 | =2 | ok")
		if took := time.Since(start); took.Round(time.Second) != 3*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

func TestWhatStopsTheRun(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		fn func(context.Context) (string, error)
		is func(error) bool
	}{
		"fatal": {
			func(context.Context) (string, error) { return "", tool.Fatal(down) },
			func(err error) bool { return errors.Is(err, down) },
		},
		"panic": {
			func(context.Context) (string, error) { panic("oops") },
			func(err error) bool { return errors.As(err, new(*gyre.PanicError)) },
		},
		"question without a thread": {
			func(ctx context.Context) (string, error) { return gyre.Interrupt[string](ctx, "?") },
			func(err error) bool { return errors.Is(err, gyre.ErrNoThread) },
		},
	} {
		model := chattest.New(agenttest.Calls("t", ""), chat.Assistant("ok"))
		graph := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{agenttest.Simple("t", c.fn)}}))
		if _, err := graph.Invoke(t.Context(), state{}, gyre.Input(say("go"))); !c.is(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAToolEndsTheLoop(t *testing.T) {
	bye := tool.New("bye", "", func(context.Context, struct{}) (tool.Result, error) {
		return tool.Result{Text: "bye", EndLoop: true}, nil
	})
	ask := agenttest.Simple("ask", func(ctx context.Context) (string, error) { return gyre.Interrupt[string](ctx, "?") })
	model := chattest.New(agenttest.Calls("bye", "", "ask", ""), chat.Assistant("back"))
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{bye, ask}})
	_, err := thread().Invoke(t.Context(), say("go"))
	out, err := thread().Invoke(t.Context(), nil, gyre.Answer(agenttest.Questions(t, err, 1)[0].ID, "yes"))
	agenttest.Expect(t, out.Messages, err, "go | bye()ask() | =bye | =yes")
	out, err = thread().Invoke(t.Context(), say("hi"))
	agenttest.Expect(t, out.Messages, err, "* | hi | back")
}

func TestModelCallLimit(t *testing.T) {
	passOn := agent.Middleware{
		Model: func(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
			return next(ctx, call)
		},
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			return next(ctx, call)
		},
	}
	endless := chattest.Func(func(context.Context, chat.Request) (chat.Message, error) {
		return agenttest.Calls("add", oneAndTwo), nil
	})
	for name, c := range map[string]struct {
		config agent.Config
		rounds int32
	}{
		"default":               {agent.Config{}, 50},
		"three idle middleware": {agent.Config{Middleware: []agent.Middleware{passOn, passOn, passOn}}, 50},
		"past the step limit":   {agent.Config{MaxModelCalls: 501}, 501},
	} {
		var adder agenttest.Adder
		c.config.Model, c.config.Tools = endless, tool.Set{adder.Tool()}
		_, err := must(agent.New[state](c.config)).Invoke(t.Context(), state{}, gyre.Input(say("go")))
		if !errors.Is(err, agent.ErrModelCalls) || adder.Runs.Load() != c.rounds {
			t.Errorf("%s: %d rounds, %v", name, adder.Runs.Load(), err)
		}
	}
}

func TestEachInvokeHasItsOwnCount(t *testing.T) {
	config := agent.Config{Tools: tool.Set{new(agenttest.Adder).Tool()}, MaxModelCalls: 1}
	config.Model = chattest.New(agenttest.Calls("add", oneAndTwo), chat.Assistant("3"))
	thread := agenttest.Thread[state](t, config)()
	if _, err := thread.Invoke(t.Context(), say("go")); !errors.Is(err, agent.ErrModelCalls) {
		t.Fatal(err)
	}
	out, err := thread.Invoke(t.Context(), nil)
	agenttest.Expect(t, out.Messages, err, "go | add() | =3 | 3")

	config.Model = chattest.New(chat.Assistant("one"), chat.Assistant("two"))
	graph := must(agent.New[state](config))
	out, err = graph.Invoke(t.Context(), must(graph.Invoke(t.Context(), state{}, gyre.Input(say("1")))), gyre.Input(say("2")))
	agenttest.Expect(t, out.Messages, err, "1 | one | 2 | two")
}

func TestNewReportsMistakes(t *testing.T) {
	add := new(agenttest.Adder).Tool()
	model := chattest.New()
	type other struct{ N int }
	for want, config := range map[string]agent.Config{
		"no Model":               {},
		"MaxModelCalls is -1":    {Model: model, MaxModelCalls: -1},
		`named "add"`:            {Model: model, Tools: tool.Set{add}, Middleware: []agent.Middleware{{Tools: tool.Set{add}}}},
		"embed agent_test.other": {Model: model, Answer: agent.AnswerIn(func(s *other) *int { return &s.N })},
	} {
		if _, err := agent.New[state](config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRunsShareAnAgent(t *testing.T) {
	countToThree := chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
		switch last := req.Messages.Last(); {
		case last.Role == chat.RoleUser:
			return chattest.Call("add", `{"a":0,"b":1}`), nil
		case last.Text() != "3":
			return chattest.Call("add", `{"a":`+last.Text()+`,"b":1}`), nil
		}
		return chat.Assistant("3"), nil
	})
	graph := must(agent.New[state](agent.Config{Model: countToThree, Tools: tool.Set{new(agenttest.Adder).Tool()}}))
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if out, err := graph.Invoke(t.Context(), state{}, gyre.Input(say("go"))); out.Messages.Last().Text() != "3" {
				t.Errorf("%s, %v", agenttest.Trail(out.Messages), err)
			}
		})
	}
	wg.Wait()
}
