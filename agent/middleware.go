package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// Middleware wraps an agent's model calls, its tool calls or both. Any field
// may be left out. It runs inside the agent's nodes and so takes no steps.
//
// A hook may change the call, pass it to next any number of times in turn,
// change what comes back, and pause with [gyre.Interrupt]. After a pause or a
// crash the hook runs again from its start, but calls of next that had succeeded
// return what they did before, without reaching the model or the tool.
type Middleware struct {
	// Model wraps each model call. Its error fails the run.
	Model func(ctx context.Context, call ModelCall, next ModelFunc) (Reply, error)

	// Tool wraps each call of a known tool. Calls run in parallel. Its error
	// goes to the model, unless [tool.StopsRun] says otherwise, and takes the
	// place of all in the result but its Update.
	Tool func(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error)

	// Outermost puts the hooks around those of middleware that doesn't have it
	// set, wherever it is listed, for a filter or a limit that none may get around.
	Outermost bool

	// Tools are added to the agent's.
	Tools tool.Set

	// Check is given a pointer to a zero state and all the agent's tools when
	// the agent is built, to refuse a setup that could not work.
	Check func(state any, tools tool.Set) error
}

// A ModelFunc makes a model call. With an error comes what arrived of the reply.
type ModelFunc func(context.Context, ModelCall) (Reply, error)

// A ToolFunc makes a tool call.
type ToolFunc func(context.Context, ToolCall) (tool.Result, error)

// A ModelCall is a request on its way to a model.
type ModelCall struct {
	Model chat.Model

	// Request's slices are shared with the state and with other runs: replace
	// them, and never change their items.
	Request chat.Request

	// State points to the node's view of the graph's state. See [Embedded].
	State any

	// First marks the agent's first call since the run was started or
	// continued, or since a teammate had the conversation.
	First bool

	latest *chat.Message // where to note what the model streamed
}

// A Reply is what a model call gave.
type Reply struct {
	Message chat.Message

	// Update is written to the state just before the message. Middleware adds
	// to it: reply.Update = gyre.Updates{reply.Update, more}.
	Update gyre.Update
}

// A ToolCall is a model's call on its way to a tool.
type ToolCall struct {
	chat.ToolCall
	Tool *tool.Tool

	// State points to this call's view of the graph's state. See [Embedded].
	State any

	run *toolRun
}

// hooksOf returns the hooks in order, the outermost first.
func hooksOf(middleware []Middleware) (model []modelHook, tools []toolHook) {
	for _, outermost := range []bool{true, false} {
		for _, m := range middleware {
			if m.Outermost == outermost && m.Model != nil {
				model = append(model, m.Model)
			}
			if m.Outermost == outermost && m.Tool != nil {
				tools = append(tools, m.Tool)
			}
		}
	}
	return model, tools
}

// checkMiddleware returns what each one's Check finds.
func checkMiddleware(middleware []Middleware, state any, tools tool.Set) error {
	var faults []error
	for _, m := range middleware {
		if m.Check != nil {
			faults = append(faults, m.Check(state, tools))
		}
	}
	return errors.Join(faults...)
}

// wrap puts the hooks around call, the first one outermost.
func wrap[Call, Out any, Func ~func(context.Context, Call) (Out, error)](call Func, hooks []func(context.Context, Call, Func) (Out, error)) Func {
	for _, hook := range slices.Backward(hooks) {
		next := call
		call = func(ctx context.Context, c Call) (Out, error) { return hook(ctx, c, next) }
	}
	return call
}

type (
	modelHook = func(context.Context, ModelCall, ModelFunc) (Reply, error)
	toolHook  = func(context.Context, ToolCall, ToolFunc) (tool.Result, error)
)
