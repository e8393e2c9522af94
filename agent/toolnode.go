package agent

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/tool"
)

// ToolNode returns a node that runs those calls of the latest reply that have no
// result, and appends their results in the order of the calls. They run in
// parallel, but for those of tools that are [tool.Ordered]. A call that fails,
// has bad arguments or names no tool gets a result that says so. A message that
// has arrived since the reply is moved behind the results.
//
// Each call is a task: it may pause, and once it has finished it is neither
// repeated nor lost, whatever becomes of the others.
//
// The middleware must do nothing but wrap tool calls, as approval does. It and
// the tools are checked as by [New].
func ToolNode[S any, P StatePointer[S]](tools tool.Set, middleware ...Middleware) (gyre.NodeFunc[S], error) {
	for i, m := range middleware {
		if m.Model != nil || m.Input != nil || m.Answer != nil || len(m.Tools) > 0 {
			return nil, fmt.Errorf("agent: middleware %d wraps model calls, filters input or adds tools, so it needs a whole agent: use agent.New", i)
		}
	}
	if err := tools.Check(new(S)); err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	if err := checkMiddleware(middleware, new(S), tools); err != nil {
		return nil, fmt.Errorf("agent: %w", err)
	}
	return toolNode[S, P](newToolbox(tools, hooksOf(middleware))), nil
}

func toolNode[S any, P StatePointer[S]](box *toolbox) gyre.NodeFunc[S] {
	return func(ctx context.Context, view *S) (gyre.Update, error) {
		s := P(view).agentState()
		more, err := box.moreTools(ctx, view)
		if err != nil {
			return nil, err
		}
		r := &round{box: box, more: more, calls: s.openCalls()}
		if reply := s.latestReply(); reply != nil {
			r.replyID = reply.ID
		}
		r.ordered = len(r.calls) > 1 && slices.ContainsFunc(r.calls, r.isOrdered)
		if len(box.roundHooks) == 0 {
			return runRound[S, P](ctx, r, s)
		}
		run := RoundFunc(func(ctx context.Context) (gyre.Update, error) { return runRound[S, P](ctx, r, s) })
		for _, hook := range slices.Backward(box.roundHooks) {
			next := run
			run = func(ctx context.Context) (gyre.Update, error) {
				return hook(ctx, Round{Calls: r.calls, State: view}, next)
			}
		}
		return run(ctx)
	}
}

// A toolbox holds an agent's tools and the middleware around them.
type toolbox struct {
	tools  tool.Set
	byName map[string]*tool.Tool
	uncut  map[*tool.Tool]*tool.Tool               // made once, to spare each call the copy
	more   func(context.Context) (tool.Set, error) // Config.MoreTools

	// builtIn are the agent's own tools, which it offers when they are needed.
	// They have no effects, and middleware does not see them.
	builtIn tool.Set
	pages   bool // one of them reads the rest of a result that is cut

	callTool   ToolFunc // with the middleware around it
	wrapped    bool     // some middleware wraps tool calls
	roundHooks []roundHook
}

func newToolbox(tools tool.Set, h hooks) *toolbox {
	box := &toolbox{
		tools:      slices.Clone(tools),
		byName:     map[string]*tool.Tool{},
		wrapped:    len(h.tool) > 0 || len(h.filter) > 0,
		uncut:      map[*tool.Tool]*tool.Tool{},
		roundHooks: h.round,
	}
	for _, t := range tools {
		box.byName[t.Name()] = t
		box.uncut[t] = uncut(t)
	}
	chain := append(slices.Clip(h.tool), awaitApproval)
	if box.wrapped {
		chain = append(chain, journalResult)
	}
	chain = append(chain, recordCall)
	box.callTool = wrap(ToolFunc(callTool), append(chain, h.filter...))
	return box
}

// moreTools returns the tools that the agent has at present besides its own.
func (b *toolbox) moreTools(ctx context.Context, state any) (tool.Set, error) {
	if b.more == nil {
		return nil, nil
	}
	more, err := b.more(ctx)
	if err == nil {
		err = more.Check(state)
	}
	if err != nil {
		return nil, fmt.Errorf("MoreTools: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(more), func(t *tool.Tool) bool { return b.byName[t.Name()] != nil }), nil
}
