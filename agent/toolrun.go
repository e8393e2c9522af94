package agent

import (
	"context"
	"errors"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/tool"
)

// errAbandoned is what an observer hears of a call that never returned.
var errAbandoned = errors.New("the tool panicked")

// A toolRun follows one call from the model's request to its result.
type toolRun struct {
	call    *chat.ToolCall
	state   *State
	emit    func(any)      // for tool events; nil if nobody listens
	started *chat.ToolCall // as announced, once it was
	id      string
	message [1]chat.Message // an array, so that appending it allocates nothing
	err     error
}

// callTool is the end of every chain of tool middleware.
func callTool(ctx context.Context, call ToolCall) (tool.Result, error) {
	if run := call.run; run != nil && run.emit != nil {
		run.start(call.ToolCall)
		ctx = tool.OnProgress(ctx, func(value any) { run.emit(ToolProgress{*run.started, value}) })
	}
	return call.Tool.Call(ctx, call.State, call.Args)
}

// journalResult records what a tool gave before middleware sees it, since that
// may pause or crash: for continuing the thread, and for a new turn instead.
func journalResult(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error) {
	var failure error
	result, update, err := gyre.Once(ctx, "result", func(ctx context.Context) (result tool.Result, _ gyre.Update, _ error) {
		result, failure = next(ctx, call)
		return result, result.Update, failure
	})
	result.Update = update
	if run := call.run; err == nil && run != nil {
		err = gyre.Provisional(ctx, gyre.Append(&run.state.Messages, run.messageOf(&result)))
	}
	if failure == nil {
		err = tool.Fatal(err) // not the tool's, so none of the model's business
	}
	return result, err
}

func (r *toolRun) start(call chat.ToolCall) {
	if r.started == nil {
		r.started = &call
		r.emit(ToolStart{call})
	}
}

// finish turns the outcome into an update, and tells those who listen.
func (r *toolRun) finish(ctx context.Context, result tool.Result, err error) (gyre.Update, error) {
	r.err = err
	switch {
	case err != nil && (ctx.Err() != nil || tool.StopsRun(err)):
		if r.started != nil && !gyre.IsPause(err) {
			r.emit(ToolEnd{Call: *r.started, Err: err})
		}
		return nil, err
	case err != nil:
		result = tool.Result{Text: tool.Failure(err.Error()).Text, IsError: true, Update: result.Update}
	}
	r.message[0] = r.messageOf(&result)
	if err == nil && result.IsError {
		r.err = errors.New(r.message[0].Text())
	}
	if r.emit != nil {
		r.start(*r.call)
		r.emit(ToolEnd{Call: *r.started, Result: r.message[0], Err: r.err})
	}
	if emit := gyre.Emitter(ctx, gyre.TokenEvents); emit != nil {
		emit(r.message[0])
	}
	update := gyre.Append(&r.state.Messages, r.message[:]...)
	if result.Update != nil {
		return gyre.Updates{update, result.Update}, nil
	}
	return update, nil
}

func (r *toolRun) messageOf(result *tool.Result) chat.Message {
	if r.id == "" {
		r.id = uid.New()
	}
	m := result.Message(*r.call)
	m.ID = r.id
	if result.EndLoop {
		m.Extra = []byte("{" + endsLoop + "}")
	}
	return m
}
