package agent

import (
	"context"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/hosting"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/tool"
)

// recordCall keeps what a tool gave, in a run with [gyre.Record], or lets a replay
// answer for the tool. It stands outside the filters, so what they redact is not kept.
func recordCall(ctx context.Context, call ToolCall, next ToolFunc) (tool.Result, error) {
	if task := engine.TaskOf(ctx); task.Recording() != nil {
		return recordOrReplay(ctx, task, call, next)
	}
	return next(ctx, call)
}

// recordOrReplay is apart so that only a run which records moves each call to the heap.
func recordOrReplay(ctx context.Context, task *engine.Task, call ToolCall, next ToolFunc) (tool.Result, error) {
	record := calls.Tool[tool.Result]{Name: call.Tool.Name(), CallID: call.ID, Args: call.Args}
	if player := calls.ToolPlayerOf[tool.Result](ctx); player != nil {
		result, err := player(ctx, &record, func() (tool.Result, error) { return next(ctx, call) })
		// A later edit may name the result by the id that it had.
		if run := call.run; run != nil && run.record == nil && record.Message != "" {
			run.id = record.Message
		}
		return result, err
	}

	start := time.Now()
	result, err := next(ctx, call)
	if gyre.IsPause(err) {
		return result, err
	}
	details := calls.Since[tool.Result](ctx, task.Recording(), start, err)
	details.Tool = &record
	record.Result = result
	record.Fatal = err != nil && (ctx.Err() != nil || tool.StopsRun(err))
	if run := call.run; run != nil {
		record.Message = run.id
		if err == nil && run.storesAsItIs(&result) {
			record.InMessage = len(result.Text)
			record.Result.Text = ""
		}
	}
	var note threadlog.Note
	if result.Update != nil {
		// An update that is at fault fails the call's own task, with a better message.
		note, _ = task.EncodeUpdate(hosting.Body(result.Update).(engine.Body))
	}
	if value, unfit := calls.Marshal(details); unfit == nil {
		note.Value = value
		task.Record(note, threadlog.Request{}, err)
	}
	return result, err
}

// storesAsItIs reports whether a result is long, and sure to reach the thread unchanged as the
// call's message. The record then refers to that, and spares encoding and hashing it again.
func (r *toolRun) storesAsItIs(result *tool.Result) bool {
	const long = 1 << 10
	isCut := r.maxText > 0 && len(result.Text)+long > r.maxText // an edit's notice counts too
	return len(result.Text) >= long && !isCut && result.Blocks == nil && !r.round.box.wrapped
}
