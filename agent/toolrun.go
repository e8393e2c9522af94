package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent/internal/window"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/tool"
)

// errAbandoned is what an observer hears of a call that never returned.
var errAbandoned = errors.New("the tool panicked")

// A toolRun follows one call from the model's request to its result.
type toolRun struct {
	round *round
	call  *chat.ToolCall
	later []chat.ToolCall // the calls that wait until this one has finished
	view  any             // the call's view of the graph's state
	state *State          // within view

	id      string    // of the result's message
	maxText int       // of the tool that was called
	record  *record   // nil for a call that nothing can hold back, and without a thread
	permit  *approved // once the tool's approval was asked for

	result [1]chat.Message // an array, so that appending it allocates nothing

	emit    func(any)      // for tool events; nil if nobody listens
	started *chat.ToolCall // as ToolStart announced it, once it has
	op      *ToolOp        // nil without an observer
	failure error          // for the observer
}

// do makes the call and returns the update that holds its result.
func (r *toolRun) do(ctx context.Context) (gyre.Update, error) {
	r.emit = gyre.Emitter(ctx, gyre.ToolEvents)
	t, builtIn := r.round.find(r.call.Name)
	if observe := gyre.Observed(ctx); observe != nil {
		r.op = &ToolOp{Call: *r.call}
		if t != nil {
			r.op.Description = t.Spec().Description
		}
		var end func(error)
		ctx, end = observe(ctx, r.op)
		r.failure = errAbandoned
		defer func() { end(r.failure) }()
	}
	var result tool.Result
	chain, err := r.prepare(ctx, t, builtIn)
	if err == nil {
		result, err = chain(ctx, ToolCall{ToolCall: *r.call, Tool: t, State: r.view, Round: r.round.calls, run: r})
	}
	r.failure = err
	if err != nil && (ctx.Err() != nil || tool.StopsRun(err)) {
		return nil, r.stop(err)
	}
	if err != nil {
		failure := tool.Failure(err.Error())
		failure.Update = result.Update
		failure.EditedArgs = result.EditedArgs
		result = failure
	}
	return r.finish(ctx, result), nil
}

// prepare returns the chain that takes the call to its tool, which is nil if there is none.
func (r *toolRun) prepare(ctx context.Context, t *tool.Tool, builtIn bool) (ToolFunc, error) {
	box := r.round.box
	guarded := box.wrapped || t != nil && t.MayNeedApproval(ctx)
	if err := r.open(ctx, guarded || r.round.ordered); err != nil {
		return nil, tool.Fatal(err)
	}
	if t == nil {
		_, err := slices.Concat(box.tools, r.round.more).Find(r.call.Name)
		return nil, err
	}
	r.maxText = t.MaxText()
	switch {
	case guarded && !builtIn:
		return box.callTool, nil
	case engine.TaskOf(ctx).Recording() != nil:
		return callRecorded, nil
	}
	return callTool, nil
}

func callRecorded(ctx context.Context, call ToolCall) (tool.Result, error) {
	return recordCall(ctx, call, callTool)
}

// open chooses the ID of the result, and opens the call's record if it needs one.
func (r *toolRun) open(ctx context.Context, mayWait bool) (err error) {
	earlier := r.state.placeholderFor(r.call.ID)
	needsRecord := earlier != nil || mayWait && engine.TaskOf(ctx).Remembers()
	if !needsRecord {
		r.id = uid.New()
		return nil
	}
	switch {
	case r.round.repeatsID(r.call):
		r.id = uid.New() // or its result would replace the other call's
	case earlier != nil:
		r.id = earlier.ID
	default:
		r.id = placeholderID(r.round.replyID, *r.call)
	}
	r.record, err = openRecord(ctx, r)
	return err
}

// stop ends a call without a result, because the run pauses or fails.
func (r *toolRun) stop(err error) error {
	if r.started != nil && !gyre.IsPause(err) {
		r.emit(ToolEnd{Call: *r.started, Err: err})
	}
	if r.record == nil {
		return err
	}
	if lost := r.record.stop(); lost != nil {
		return lost
	}
	return err
}

// finish turns the result into an update, and tells those who listen.
func (r *toolRun) finish(ctx context.Context, result tool.Result) gyre.Update {
	message := &r.result[0]
	*message = r.messageOf(result, r.round.box.pages && named(r.round.more, window.ReadTool) == nil)
	if r.failure == nil && result.IsError {
		r.failure = errors.New(message.Text())
	}
	if r.op != nil {
		r.op.Result = *message
	}
	if r.emit != nil {
		r.announce(*r.call)
		r.emit(ToolEnd{Call: *r.started, Result: *message, Err: r.failure})
	}
	if emit := gyre.Emitter(ctx, gyre.TokenEvents); emit != nil {
		emit(*message)
	}
	update := gyre.Append(&r.state.Messages, r.result[:]...)
	if result.Update == nil {
		return update
	}
	return gyre.Updates{update, result.Update}
}

// announce sends the call's ToolStart, unless an earlier attempt has.
func (r *toolRun) announce(call chat.ToolCall) {
	if r.started == nil {
		r.started = &call
		r.emit(ToolStart{Call: call})
	}
}

// messageOf returns the result as the model will read it. With keep, the
// message also holds the whole of a text that had to be cut.
func (r *toolRun) messageOf(result tool.Result, keep bool) chat.Message {
	marks := marks{EndsLoop: result.EndLoop, Args: result.EditedArgs}
	if keep {
		marks.Artifact = keepWhole(&result, r.id, r.maxText)
	} else {
		result.Cut(r.maxText)
	}
	m := result.Message(*r.call)
	m.ID = r.id
	marks.putOn(&m)
	return m
}

// An approved holds the permit for a call, so that a retry does not ask again.
type approved struct {
	tool   *tool.Tool
	args   string
	permit tool.Permit
}

// awaitApproval is the hook for the approval that the tool itself, or an agent
// further out, demands. It is inside all middleware, so nobody is asked about a
// call that middleware refuses, and the person sees the arguments that will be used.
func awaitApproval(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error) {
	run := call.run
	if run == nil { // middleware made up a call of its own
		run = new(toolRun)
	}
	if run.permit == nil || run.permit.tool != call.Tool || run.permit.args != call.Args {
		permit, err := call.Tool.Approve(ctx, call.State, call.ToolCall)
		if err != nil {
			return tool.Result{}, err
		}
		run.permit = &approved{tool: call.Tool, args: call.Args, permit: permit}
	}
	return run.permit.permit.Run(func(t *tool.Tool, args string) (tool.Result, error) {
		approved := call
		approved.Tool = t
		approved.Args = args
		return next(ctx, approved)
	})
}

// journalResult records what a tool gave before middleware sees it, since that
// may pause or crash: for continuing the thread, and for a new turn instead.
func journalResult(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error) {
	var failure error
	result, update, err := gyre.Once(ctx, "result", func(ctx context.Context) (tool.Result, gyre.Update, error) {
		var result tool.Result
		result, failure = next(ctx, call)
		return result, result.Update, failure
	})
	result.Update = update
	if failure != nil {
		return result, err
	}
	if run := call.run; err == nil && run != nil && run.record != nil {
		run.record.began = true
		err = gyre.Provisional(ctx, gyre.Append(&run.state.Messages, run.messageOf(result, false)))
	}
	// An error here is not the tool's, and so none of the model's business.
	return result, tool.Fatal(err)
}

// callTool is the end of every chain of tool middleware.
func callTool(ctx context.Context, call ToolCall) (tool.Result, error) {
	run := call.run
	if run == nil {
		return call.Tool.Call(ctx, call.State, call.Args)
	}
	if run.record != nil {
		if err := run.record.begin(); err != nil {
			return tool.Result{}, tool.Fatal(err)
		}
	}
	if run.emit != nil {
		run.announce(call.ToolCall)
		ctx = tool.OnProgress(ctx, func(value any) { run.emit(ToolProgress{Call: *run.started, Value: value}) })
	}
	run.maxText = call.Tool.MaxText()
	// Middleware gets the whole result, which is cut when it becomes a message.
	whole := run.round.box.uncut[call.Tool]
	if whole == nil {
		whole = uncut(call.Tool)
	}
	return whole.Call(ctx, call.State, call.Args)
}
