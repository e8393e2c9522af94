package middleware_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/agenttest"
	"github.com/gyregraph/gyre/agent/middleware"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/tool"
)

func offered(req chat.Request) string {
	var names []string
	for _, spec := range req.Tools {
		names = append(names, spec.Name)
	}
	return strings.Join(names, " ")
}

func TestAllowTools(t *testing.T) {
	admins := middleware.AllowTools(func(ctx context.Context, _ *state, _ string) bool { return gyre.Identity(ctx) == "admin" })
	for identity, want := range map[string][2]string{"admin": {"add", "=3"}, "guest": {"", "!*not available"}} {
		model := chattest.New(agenttest.Calls("add", oneAndTwo), ok)
		thread := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tool.Set{new(agenttest.Adder).Tool()}, Middleware: use(admins)})
		out, err := thread().Invoke(gyre.WithIdentity(t.Context(), identity), say("go"))
		agenttest.Expect(t, out.Messages, err, "go | add() | "+want[1]+" | ok")
		if got := offered(model.Requests()[0]); got != want[0] {
			t.Errorf("%s was offered %q", identity, got)
		}
	}
}

func TestPickTools(t *testing.T) {
	picker, model := chattest.New(agenttest.Calls(chat.AnswerTool, `{"tools":["invented","c","a"]}`)), chattest.New(ok)
	tools := tool.Set{agenttest.Simple("a", nil), agenttest.Simple("b", nil), agenttest.Simple("c", nil), agenttest.Simple("d", nil)}
	out, err := agenttest.Thread[state](t, agent.Config{Model: model, Tools: tools, Middleware: use(middleware.PickTools(picker, 1, "d"))})().Invoke(t.Context(), say("go"))
	agenttest.Expect(t, out.Messages, err, "go | ok")
	if got := offered(model.Requests()[0]); got != "c d" || !picker.Requests()[0].Quiet {
		t.Errorf("offered %q", got)
	}
}

func TestTodos(t *testing.T) {
	type planner struct {
		agent.State
		middleware.TodoList
	}
	list := func(status string) string { return `{"todos":[{"content":"pack","status":"` + status + `"}]}` }
	model := chattest.New(agenttest.Calls("write_todos", list("pending"), "write_todos", list("in_progress")), agenttest.Calls("write_todos", list("nearly")), ok, ok)
	thread := agenttest.Thread[planner](t, agent.Config{Model: model, Middleware: use(middleware.Trim(1), middleware.Todos())})
	out, err := thread().Invoke(t.Context(), agent.Say[planner]("go"))
	agenttest.Expect(t, out.Messages, err, "go | * | !*later call* | =The list is saved. | * | !*status: nearly does not equal* | ok")
	out, err = thread().Invoke(t.Context(), agent.Say[planner]("go on"))
	if err != nil || !slices.Equal(out.Todos, []middleware.Todo{{Content: "pack", Status: middleware.InProgress}}) {
		t.Errorf("got %v, %v", out.Todos, err)
	}
	if requests := model.Requests(); requests[1].System != requests[0].System || !strings.HasSuffix(requests[3].System, `in_progress: "pack"`) {
		t.Errorf("the instructions were %q, and after trimming %q", requests[1].System, requests[3].System)
	}
}
