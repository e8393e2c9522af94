package middleware

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

const (
	todoTool   = "write_todos"
	todoPrompt = "For a job of three steps or more, keep a to-do list with " + todoTool +
		". Mark an item in_progress when you start on it, and completed as soon as it is done."
)

// TodoList must be embedded in the state of an agent that uses [Todos].
type TodoList struct {
	Todos []Todo `json:"todos"`
}

// A Todo is one step of a job.
type Todo struct {
	Content string     `json:"content"`
	Status  TodoStatus `json:"status"`
}

// A TodoStatus says how far a step has got.
type TodoStatus string

// The statuses.
const (
	Pending    TodoStatus = "pending"
	InProgress TodoStatus = "in_progress"
	Completed  TodoStatus = "completed"
)

// JSONSchema lists the statuses.
func (TodoStatus) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Enum: []any{string(Pending), string(InProgress), string(Completed)}}
}

// Todos gives the agent a tool, write_todos, with which it keeps a to-do list
// in the state, which must embed [TodoList]. Once trimming or a summary has
// taken the list out of the conversation, it is added to the instructions; for
// that, put Todos after such middleware.
func Todos() agent.Middleware {
	write := tool.WithState(todoTool, "Replaces your whole to-do list.",
		func(_ context.Context, s *TodoList, list TodoList) (string, gyre.Update, error) {
			return "The list is saved.", gyre.Set(&s.Todos, list.Todos), nil
		})
	return agent.Middleware{Tools: tool.Set{write}, Model: remindOfTodos, Tool: writeOneList}
}

func isTodoCall(call chat.ToolCall) bool { return call.Name == todoTool }

func remindOfTodos(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	s, err := agent.Embedded[TodoList](call.State)
	if err != nil {
		return agent.Reply{}, err
	}
	system := call.Request.System + "\n\n" + todoPrompt
	// Instructions that change with the list would spoil the provider's cache.
	if len(s.Todos) > 0 && !showsTodos(call.Request.Messages) {
		system += " The list so far:"
		for _, todo := range s.Todos {
			system += fmt.Sprintf("\n- %s: %q", todo.Status, todo.Content)
		}
	}
	call.Request.System = strings.TrimSpace(system)
	return next(ctx, call)
}

func showsTodos(messages chat.Messages) bool {
	for i := len(messages) - 1; i >= 0; i-- {
		if slices.ContainsFunc(messages[i].ToolCalls, isTodoCall) {
			return true
		}
	}
	return false
}

// writeOneList lets only the last list of a round through: two would conflict.
func writeOneList(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	at := slices.IndexFunc(call.Round, func(c chat.ToolCall) bool { return c.ID == call.ID })
	if isTodoCall(call.ToolCall) && slices.ContainsFunc(call.Round[at+1:], isTodoCall) {
		return tool.Failure("a later call replaced this list"), nil
	}
	return next(ctx, call)
}
