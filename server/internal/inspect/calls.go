package inspect

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A RecordedCall is a call of a model or a tool.
type RecordedCall struct {
	ID         int64  `json:"id"`
	Kind       string `json:"kind"` // "model" or "tool"
	Name       string `json:"name"`
	Path       string `json:"path,omitzero"`
	Checkpoint string `json:"checkpoint_id,omitzero"`

	Start        time.Time `json:"start"`
	Millis       float64   `json:"ms"`
	FirstChunk   float64   `json:"first_chunk_ms,omitzero"`
	InputTokens  int       `json:"input_tokens,omitzero"`
	OutputTokens int       `json:"output_tokens,omitzero"`
	// Cost is absent if the model has no price.
	Cost  *float64 `json:"cost,omitzero"`
	Error string   `json:"error,omitzero"`

	// A list leaves these out. They are a model's request and reply, or a tool's arguments and result.
	Request any `json:"request,omitzero"`
	Reply   any `json:"reply,omitzero"`
}

// Calls lists the recorded calls of a thread.
func (in *Inspector) Calls(ctx context.Context, c *runs.Client, thread string) ([]RecordedCall, error) {
	all, err := in.readCalls(ctx, c, thread)
	shown := make([]RecordedCall, len(all))
	for i, call := range all {
		shown[i] = in.outline(call)
	}
	return shown, err
}

// Call reads one recorded call whole.
func (in *Inspector) Call(ctx context.Context, c *runs.Client, thread, id string) (RecordedCall, error) {
	all, err := in.readCalls(ctx, c, thread)
	if err != nil {
		return RecordedCall{}, err
	}
	at := slices.IndexFunc(all, func(call record.Call) bool { return strconv.FormatInt(call.ID, 10) == id })
	if at < 0 {
		return RecordedCall{}, fault.NotFound("call", id)
	}
	call := all[at]
	shown := in.outline(call)
	if call.Tool != nil {
		shown.Request = call.Tool.Call.Args
		shown.Reply = call.Tool.Result.Message(call.Tool.Call)
		return shown, nil
	}
	req, err := call.Model.Request()
	shown.Request = calls.FromChat(req)
	shown.Reply = call.Model.Reply
	return shown, err
}

func (in *Inspector) readCalls(ctx context.Context, c *runs.Client, thread string) ([]record.Call, error) {
	t, err := c.Thread(ctx, thread)
	if err != nil {
		return nil, err
	}
	if err := c.CheckDeveloper("reading recorded calls"); err != nil {
		return nil, err
	}
	all, err := record.Read(ctx, in.Saver, t.ID)
	if errors.Is(err, checkpoint.ErrNotFound) { // it has yet to run
		return nil, nil
	}
	return all, err
}

func (in *Inspector) outline(call record.Call) RecordedCall {
	shown := RecordedCall{ID: call.ID, Path: call.Path, Checkpoint: call.Checkpoint, Start: call.Start, Millis: millis(call.Duration)}
	if call.Err != nil {
		shown.Error = call.Err.Error()
	}
	if call.Tool != nil {
		shown.Kind = "tool"
		shown.Name = call.Tool.Call.Name
		return shown
	}
	usage := call.Model.Reply.Usage()
	shown.Kind = "model"
	shown.Name = call.Model.Name
	shown.FirstChunk = millis(call.Model.FirstChunk)
	shown.InputTokens = usage.Input
	shown.OutputTokens = usage.Output
	if cost, priced := in.Prices.Cost(call.Model.Name, usage); priced {
		shown.Cost = &cost
	}
	return shown
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// ModelNames names those on which a request may be tried. [Inspector.Try] takes a position in the list.
func (in *Inspector) ModelNames(c *runs.Client) ([]string, error) {
	if err := c.CheckDeveloper("listing models"); err != nil {
		return nil, err
	}
	names := []string{}
	for _, model := range in.Models {
		names = append(names, chat.Describe(model).Model)
	}
	return names, nil
}

// Try sends a request, in the form that [Inspector.Call] shows, to a model. It stores
// nothing, and runs no tool. The model's own failure is a part of the result.
func (in *Inspector) Try(ctx context.Context, c *runs.Client, model int, request []byte) (RecordedCall, error) {
	if err := c.CheckDeveloper("trying a request"); err != nil {
		return RecordedCall{}, err
	}
	if model < 0 || model >= len(in.Models) {
		return RecordedCall{}, fault.Invalid("model", "the server has %d to try; give it some with server.WithModels", len(in.Models))
	}
	var stored calls.Request[chat.Message]
	if err := codec.UnmarshalStrict(request, &stored); err != nil {
		return RecordedCall{}, fault.Invalid("request", "%v", err)
	}
	if len(stored.Messages) == 0 {
		return RecordedCall{}, fault.Invalid("request", "it has no messages")
	}
	call := record.Call{Start: time.Now(), Model: &record.ModelCall{Name: chat.Describe(in.Models[model]).Model}}
	call.Model.Reply, call.Err = chat.Generate(ctx, in.Models[model], calls.ToChat(stored).(chat.Request))
	call.Duration = time.Since(call.Start)
	shown := in.outline(call)
	shown.Reply = call.Model.Reply
	return shown, nil
}
