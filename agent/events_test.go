package agent_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

func TestEventsThroughAParentGraph(t *testing.T) {
	work := agenttest.Simple("work", func(ctx context.Context) (string, error) {
		tool.Progress(ctx, "half")
		return "done", nil
	})
	model := chattest.New(agenttest.Calls("work", ""), agenttest.Calls("nope", ""), chat.Assistant("all well"))
	inner := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{work}}))
	graph := must(gyre.New[state]().AddSubgraph("inner", inner).AddEdge(gyre.Start, "inner").Compile())

	var got, streamed, stored []string
	for event, err := range graph.Stream(t.Context(), state{}, gyre.Input(say("go"))) {
		if err != nil {
			t.Fatal(err)
		}
		switch data := event.Data.(type) {
		case agent.ToolStart:
			got = append(got, "start "+data.Call.Name+data.Call.Args)
		case agent.ToolProgress:
			got = append(got, fmt.Sprint(data.Call.Name, " is ", data.Value))
		case agent.ToolEnd:
			got = append(got, fmt.Sprintf("end %.4s %t", data.Result.Text(), data.Err == nil))
		case chat.Delta:
			got = append(got, event.Path[0].Name+"/"+event.Path[len(event.Path)-1].Name+": "+data.Text)
		case chat.Message:
			streamed = append(streamed, data.ID)
		case gyre.Result[state]:
			for _, m := range data.State.Messages[1:] {
				stored = append(stored, m.ID)
			}
		}
	}
	want := []string{"start work{}", "work is half", "end done true", "start nope{}", "end Erro false", "inner/agent: all ", "inner/agent: well"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if len(stored) != 5 || !slices.Equal(streamed, stored) {
		t.Errorf("streamed the messages %v, but stored %v", streamed, stored)
	}
}

func TestObserverSeesEachCall(t *testing.T) {
	var got []string
	observer := func(ctx context.Context, op any) (context.Context, func(error)) {
		return ctx, func(err error) {
			if op, ok := op.(*agent.ToolOp); ok {
				got = append(got, fmt.Sprintf("%s %.1s %t", op.Call.Name, op.Result.Text(), err == nil))
			}
		}
	}
	crash := agenttest.Simple("crash", func(context.Context) (string, error) { panic("oops") })
	model := chattest.New(agenttest.Calls("add", oneAndTwo), agenttest.Calls("add", ""), agenttest.Calls("crash", ""))
	graph := must(agent.New[state](agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool(), crash}}, gyre.WithObserver(observer)))
	_, err := graph.Invoke(t.Context(), state{}, gyre.Input(say("go")))
	if err == nil || !slices.Equal(got, []string{"add 3 true", "add E false", "crash  false"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
