package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/internal/round"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// ToolNode returns a node that runs the state's [State.PendingCalls] in
// parallel and appends their results in the order of the calls. A call that
// fails, has bad arguments or names no tool gets a result that says so.
//
// Each call is a task: it may pause, and once it has finished it is neither
// repeated nor lost, whatever becomes of the others.
//
// The middleware must do nothing but wrap tool calls, as approval does. It and
// the tools are checked as by [New].
func ToolNode[S any, P StatePointer[S]](tools tool.Set, middleware ...Middleware) (gyre.NodeFunc[S], error) {
	err := tools.Check(new(S))
	if err == nil {
		err = checkMiddleware(middleware, new(S), tools)
	}
	if i := slices.IndexFunc(middleware, func(m Middleware) bool { return m.Model != nil || len(m.Tools) > 0 }); i >= 0 {
		err = fmt.Errorf("middleware %d wraps model calls or adds tools, so it needs a whole agent: use agent.New", i)
	}
	if err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	_, hooks := hooksOf(middleware)
	return toolNode[S, P](newToolbox(tools, hooks)), nil
}

func toolNode[S any, P StatePointer[S]](box *toolbox) gyre.NodeFunc[S] {
	return func(ctx context.Context, s *S) (gyre.Update, error) {
		calls := P(s).agentState().PendingCalls()
		subtasks := make([]gyre.Subtask[S], len(calls))
		for i := range calls {
			call := &calls[i]
			subtasks[i] = gyre.Subtask[S]{Name: call.Name, Key: call.ID, Run: func(ctx context.Context, view *S) (gyre.Update, error) {
				return box.answer(ctx, call, view, P(view).agentState())
			}}
		}
		if box.wrapped {
			ctx = round.Begin(ctx)
		}
		return gyre.Split(ctx, subtasks...)
	}
}

// A toolbox holds an agent's tools and the middleware around them.
type toolbox struct {
	tools   map[string]*tool.Tool
	all     tool.Set
	call    ToolFunc
	wrapped bool // by middleware
}

func newToolbox(tools tool.Set, hooks []toolHook) *toolbox {
	box := &toolbox{tools: map[string]*tool.Tool{}, all: slices.Clone(tools), call: callTool, wrapped: len(hooks) > 0}
	for _, t := range tools {
		box.tools[t.Name()] = t
	}
	if box.wrapped {
		box.call = wrap(box.call, append(slices.Clip(hooks), journalResult))
	}
	return box
}

// answer makes one call and returns the update that holds its result.
func (b *toolbox) answer(ctx context.Context, call *chat.ToolCall, view any, s *State) (gyre.Update, error) {
	run := &toolRun{call: call, state: s, emit: gyre.Emitter(ctx, gyre.ToolEvents)}
	t := b.tools[call.Name]
	if observe := gyre.Observed(ctx); observe != nil {
		op := &ToolOp{Call: *call}
		if t != nil {
			op.Description = t.Spec().Description
		}
		var end func(error)
		ctx, end = observe(ctx, op)
		run.err = errAbandoned
		defer func() {
			op.Result = run.message[0]
			end(run.err)
		}()
	}
	if t == nil {
		_, err := b.all.Find(call.Name)
		return run.finish(ctx, tool.Result{}, err)
	}
	result, err := b.call(ctx, ToolCall{ToolCall: *call, Tool: t, State: view, run: run})
	return run.finish(ctx, result, err)
}
