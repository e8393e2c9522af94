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
	// place of all in the result but its Update. The result is not yet cut to
	// the tool's [tool.MaxText].
	Tool func(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error)

	// Filter wraps the tool itself, inside all Tool hooks and before its result is
	// journaled, so what it takes out is stored nowhere. It must not pause.
	Filter func(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error)

	// Input changes each message that a caller sends, before anything stores it.
	// A second pass must change nothing. See [gyre.FilterInput].
	Input func(chat.Message) chat.Message

	// Answer does the same for each text in an answer to one of the agent's
	// questions, such as an approval's reason. See [gyre.FilterAnswers].
	Answer func(text string) string

	// Round wraps all the tool calls of one reply, to share something among them
	// through the context. It returns the update of next, to which it may add.
	// Its error fails the run.
	Round func(ctx context.Context, round Round, next RoundFunc) (gyre.Update, error)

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

// A RoundFunc makes the tool calls of a round, and returns the update that holds their results.
type RoundFunc func(context.Context) (gyre.Update, error)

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

	// Overflowed marks the second try of a call that failed with
	// [chat.ErrContextLength]. Whatever is still too long after all middleware is
	// then cut to fit.
	Overflowed bool

	streamed *chat.Message // where to note the reply as the model streamed it, if middleware may change it
	room     *int          // the tokens to which messages are cut; nil while they must be sent whole
	hasCut   bool          // the conversation holds a result that was cut, so the request may too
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

	// Round holds this call and those that the model made with it, in order,
	// without any that had a result when the round began.
	Round []chat.ToolCall

	run *toolRun
}

// A Round is the tool calls of one reply, on their way to the tools.
type Round struct {
	Calls []chat.ToolCall

	// State points to the node's view of the graph's state. See [Embedded].
	State any
}

type (
	modelHook = func(context.Context, ModelCall, ModelFunc) (Reply, error)
	toolHook  = func(context.Context, ToolCall, ToolFunc) (tool.Result, error)
	roundHook = func(context.Context, Round, RoundFunc) (gyre.Update, error)
)

// hooks holds the hooks of some middleware, the outermost first.
type hooks struct {
	model  []modelHook
	tool   []toolHook
	filter []toolHook
	round  []roundHook
}

// hooksOf puts the hooks in order. Those of builtIn come between the Outermost and the rest.
func hooksOf(middleware []Middleware, builtIn ...Middleware) hooks {
	var outer, inner []Middleware
	for _, m := range middleware {
		if m.Outermost {
			outer = append(outer, m)
		} else {
			inner = append(inner, m)
		}
	}
	var h hooks
	for _, m := range slices.Concat(outer, builtIn, inner) {
		if m.Model != nil {
			h.model = append(h.model, m.Model)
		}
		if m.Tool != nil {
			h.tool = append(h.tool, m.Tool)
		}
		if m.Filter != nil {
			h.filter = append(h.filter, m.Filter)
		}
		if m.Round != nil {
			h.round = append(h.round, m.Round)
		}
	}
	return h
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
func wrap[Call, Out any, Func ~func(context.Context, Call) (Out, error)](
	call Func, hooks []func(context.Context, Call, Func) (Out, error),
) Func {
	for _, hook := range slices.Backward(hooks) {
		next := call
		call = func(ctx context.Context, c Call) (Out, error) { return hook(ctx, c, next) }
	}
	return call
}
