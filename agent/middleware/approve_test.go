package middleware_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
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

type state = agent.State

var say = agent.Say[state]

const oneAndTwo = `{"a":1,"b":2}`

var ok = chat.Assistant("ok")

func use(m ...agent.Middleware) []agent.Middleware { return m }

func TestApprove(t *testing.T) {
	var adder agenttest.Adder
	looks := 0
	look := agenttest.Simple("look", func(context.Context) (string, error) { looks++; return "seen", nil })
	model := chattest.New(agenttest.Calls("add", oneAndTwo, "add", `{"a":3,"b":4}`, "add", `{"a":5,"b":6}`, "add", `{"a":7}`, "look", ""), ok)
	thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{adder.Tool(), look}, Middleware: use(middleware.Approve("add"))})
	answer := func(q gyre.Question, text string) (state, error) {
		return thread().Invoke(t.Context(), nil, gyre.Answer(q.ID, json.RawMessage(text)))
	}

	out, err := thread().Invoke(t.Context(), say("go"))
	qs := agenttest.Questions(t, err, 3)
	if want := `{"tool":"add","call_id":"` + out.Messages[1].ToolCalls[0].ID + `","args":` + oneAndTwo + `}`; string(qs[0].Value) != want {
		t.Errorf("asked %s", qs[0].Value)
	}
	if !strings.Contains(string(qs[0].Schema), `"enum":["approve","edit","reject"]`) {
		t.Errorf("the schema is %s", qs[0].Schema)
	}
	for _, bad := range []string{`true`, `{}`, `{"decision":"yes"}`, `{"decision":"edit"}`, `{"decision":"approve","arguments":{}}`} {
		if _, err := answer(qs[0], bad); !errors.Is(err, gyre.ErrInput) {
			t.Errorf("%s: %v", bad, err)
		}
	}
	if _, err := answer(qs[0], `{"reason":"no"}`); !strings.Contains(fmt.Sprint(err), `["decision"]`) {
		t.Errorf("the error does not name what is missing: %v", err)
	}
	if adder.Runs.Load() != 0 {
		t.Fatal("add ran unapproved")
	}

	_, err = answer(qs[0], `{"decision":"approve"}`)
	agenttest.Questions(t, err, 2)
	_, err = answer(qs[2], `{"decision":"reject","reason":"Too much."}`)
	agenttest.Questions(t, err, 1)
	_, err = answer(qs[1], `{"decision":"edit","args":{"a":"thirty"}}`)
	again := agenttest.Questions(t, err, 1)[0]
	if !strings.Contains(string(again.Value), `"error":"invalid arguments`) {
		t.Errorf("asked again with %s", again.Value)
	}
	out, err = answer(again, `{"decision":"edit","args":{"a": 30, "b": 4}}`)
	agenttest.Expect(t, out.Messages, err, `* | =3 | =*changed the arguments to {"a":30,"b":4}.*34 | !*rejected*Too much. | !*invalid arguments* | =seen | ok`)
	if adder.Runs.Load() != 2 || looks != 1 {
		t.Errorf("add ran %d times, and look %d", adder.Runs.Load(), looks)
	}
}

func TestApproveInAGraphBuiltByHand(t *testing.T) {
	var adder agenttest.Adder
	runTools, err := agent.ToolNode[state](tool.Set{adder.Tool()}, middleware.Approve("add"))
	if err != nil {
		t.Fatal(err)
	}
	graph, err := gyre.New[state]().AddNode("tools", runTools).AddEdge(gyre.Start, "tools").Compile(gyre.WithSaver(checkpoint.NewMemory()))
	if err != nil {
		t.Fatal(err)
	}
	_, err = graph.Thread("t").Invoke(t.Context(), func(s *state) gyre.Update { return gyre.Append(&s.Messages, chattest.Call("add", oneAndTwo)) })
	question := agenttest.Questions(t, err, 1)[0]
	if adder.Runs.Load() != 0 {
		t.Fatal("add ran unapproved")
	}
	out, err := graph.Thread("t").Invoke(t.Context(), nil, gyre.Answer(question.ID, middleware.Approval{Decision: middleware.Approved}))
	agenttest.Expect(t, out.Messages, err, "add() | =3")
}

func TestMistakesAreReportedByToolNode(t *testing.T) {
	add := new(agenttest.Adder).Tool()
	for want, c := range map[string]struct {
		tools tool.Set
		m     agent.Middleware
	}{
		`two tools are named "add"`: {tools: tool.Set{add, add}},
		`did you mean "add"?`:       {tool.Set{add}, middleware.Approve("ad")},
		"needs a whole agent":       {tool.Set{add}, middleware.Redact()},
	} {
		if _, err := agent.ToolNode[state](c.tools, c.m); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMistakesAreReportedByNew(t *testing.T) {
	type other struct{ N int }
	for want, m := range map[string]agent.Middleware{
		`"ad" (did you mean "add"?)`:  middleware.Approve("ad"),
		`unknown tool "x"`:            middleware.RetryTools(gyre.RetryPolicy{}, "x"),
		"embed middleware.Spending":   middleware.Limit(middleware.Limits{}),
		"negative":                    middleware.Limit(middleware.Limits{Turn: middleware.Counts{Tokens: -1}}),
		"embed middleware.TodoList":   middleware.Todos(),
		"embed middleware_test.other": middleware.AllowTools(func(context.Context, *other, string) bool { return true }),
		"Trim needs":                  middleware.Trim(0),
		"ClearToolResults needs":      middleware.ClearToolResults(10, -1),
		"Summarize needs":             middleware.Summarize(middleware.Summary{}),
		"Fallback needs":              middleware.Fallback(nil),
		"PickTools needs":             middleware.PickTools(nil, 1),
	} {
		_, err := agent.New[state](agent.Config{Model: chattest.New(), Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: use(m)})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
