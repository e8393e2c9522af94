package agent_test

import (
	"context"
	"errors"
	"testing"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

type sum struct {
	Total int `json:"total"`
}

type sumState struct {
	agent.State
	Sum sum `json:"sum"`
}

var answerInSum = agent.AnswerIn(func(s *sumState) *sum { return &s.Sum })

type withSchemas struct{ chat.Model }

func (withSchemas) Describe() chat.Info { return chat.Info{Schemas: true, SchemasWithTools: true} }

func TestAnswerByTool(t *testing.T) {
	model := chattest.New(
		agenttest.Calls("add", oneAndTwo, chat.AnswerTool, `{"total":0}`),
		chat.Assistant("It is 3."),
		agenttest.Calls(chat.AnswerTool, `{"total":"3"}`),
		agenttest.Calls(chat.AnswerTool, `{"total":3}`))
	thread := agenttest.Thread[sumState](t, agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool()}, Answer: answerInSum})
	out, err := thread().Invoke(t.Context(), agent.Say[sumState]("go"))
	agenttest.Expect(t, out.Messages, err, `go | add()final_answer() | =3 | !*call of its own | {"total":3}`)
	agenttest.Expect(t, model.Requests()[3].Messages, nil, "* | It is 3. | Error: * | final_answer() | !*total: 3 has type*")
	if out.Sum.Total != 3 {
		t.Error(out.Sum)
	}
}

func TestAnswerBySchemaHasThreeTries(t *testing.T) {
	wrong := chat.Assistant(`{"total":1.5}`)
	model := chattest.New(wrong, wrong, wrong, chat.Assistant(`{"total":2}`))
	thread := agenttest.Thread[sumState](t, agent.Config{Model: withSchemas{model}, Answer: answerInSum, Middleware: []agent.Middleware{middleware.Trim(1000)}})
	if _, err := thread().Invoke(t.Context(), agent.Say[sumState]("go")); !errors.Is(err, chat.ErrFormat) {
		t.Fatal(err)
	}
	out, err := thread().Invoke(t.Context(), nil)
	agenttest.Expect(t, out.Messages, err, `go | {"total":2}`)
	if first := model.Requests()[0]; out.Sum.Total != 2 || first.Schema == nil || first.Tools != nil {
		t.Errorf("got %v from %+v", out.Sum, first)
	}
}

func TestAnswerOfAnEarlierTurnDoesNotLinger(t *testing.T) {
	quit := tool.New("quit", "", func(context.Context, struct{}) (tool.Result, error) {
		return tool.Result{Text: "bye", EndLoop: true}, nil
	})
	model := chattest.New(agenttest.Calls(chat.AnswerTool, `{"total":3}`), agenttest.Calls("quit", `{}`))
	thread := agenttest.Thread[sumState](t, agent.Config{Model: model, Tools: tool.Set{quit}, Answer: answerInSum})
	for _, want := range []int{3, 0} {
		if out, err := thread().Invoke(t.Context(), agent.Say[sumState]("go")); err != nil || out.Sum.Total != want {
			t.Errorf("got %v, %v; want %d", out.Sum, err, want)
		}
	}
}
