package runs

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/eval"
	"github.com/gyregraph/gyre/internal/calls"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/record"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A Workbench is what a program's developers work with, beside its threads.
type Workbench struct {
	// Models are those on which a request may be tried.
	Models      []chat.Model
	Prices      chat.Prices
	Evaluations eval.Database
}

// checkDeveloper admits the operator, and a role that may edit everyone's threads.
// Editing one's own is not enough, since a program may let all its users do that.
func (c *Client) checkDeveloper(what string) error {
	if c.caller.isOperator() || c.caller.mayEdit() && c.caller.Role.Over == Everyone {
		return nil
	}
	return fault.New(fault.KindForbidden, "%s takes the server's key, or a role that may edit all threads", what)
}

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
func (c *Client) Calls(ctx context.Context, thread string) ([]RecordedCall, error) {
	all, err := c.readCalls(ctx, thread)
	shown := make([]RecordedCall, len(all))
	for i, call := range all {
		shown[i] = c.service.workbench.outline(call)
	}
	return shown, err
}

// Call reads one recorded call whole.
func (c *Client) Call(ctx context.Context, thread, id string) (RecordedCall, error) {
	all, err := c.readCalls(ctx, thread)
	if err != nil {
		return RecordedCall{}, err
	}
	at := slices.IndexFunc(all, func(call record.Call) bool { return strconv.FormatInt(call.ID, 10) == id })
	if at < 0 {
		return RecordedCall{}, fault.NotFound("call", id)
	}
	call := all[at]
	shown := c.service.workbench.outline(call)
	if call.Tool != nil {
		shown.Request = call.Tool.Args
		shown.Reply = call.Tool.Result.Message(call.Tool.ToolCall)
		return shown, nil
	}
	req, err := call.Model.Request()
	shown.Request = calls.FromChat(req)
	shown.Reply = call.Model.Reply
	return shown, err
}

func (c *Client) readCalls(ctx context.Context, thread string) ([]record.Call, error) {
	t, err := c.thread(ctx, reading, thread)
	if err != nil {
		return nil, err
	}
	if err := c.checkDeveloper("reading recorded calls"); err != nil {
		return nil, err
	}
	all, err := record.Read(ctx, c.service.saver, t.ID)
	if errors.Is(err, checkpoint.ErrNotFound) { // it has yet to run
		return nil, nil
	}
	return all, err
}

func (w *Workbench) outline(call record.Call) RecordedCall {
	shown := RecordedCall{ID: call.ID, Path: call.Path, Checkpoint: call.Checkpoint, Start: call.Start, Millis: millis(call.Duration)}
	if call.Err != nil {
		shown.Error = call.Err.Error()
	}
	if call.Tool != nil {
		shown.Kind = "tool"
		shown.Name = call.Tool.Name
		return shown
	}
	usage := call.Model.Reply.Usage()
	shown.Kind = "model"
	shown.Name = call.Model.Name
	shown.FirstChunk = millis(call.Model.FirstChunk)
	shown.InputTokens = usage.Input
	shown.OutputTokens = usage.Output
	if cost, priced := w.Prices.Cost(call.Model.Name, usage); priced {
		shown.Cost = &cost
	}
	return shown
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// Models names those on which a request may be tried. [Client.Try] takes a position in the list.
func (c *Client) Models() ([]string, error) {
	if err := c.checkDeveloper("listing models"); err != nil {
		return nil, err
	}
	names := []string{}
	for _, model := range c.service.workbench.Models {
		names = append(names, chat.Describe(model).Model)
	}
	return names, nil
}

// Try sends a request, in the form that [Client.Call] shows, to a model. It stores
// nothing, and runs no tool. The model's own failure is a part of the result.
func (c *Client) Try(ctx context.Context, model int, request []byte) (RecordedCall, error) {
	if err := c.checkDeveloper("trying a request"); err != nil {
		return RecordedCall{}, err
	}
	w := &c.service.workbench
	if model < 0 || model >= len(w.Models) {
		return RecordedCall{}, fault.Invalid("model", "the server has %d to try; give it some with server.WithModels", len(w.Models))
	}
	var stored calls.Request[chat.Message]
	if err := codec.UnmarshalStrict(request, &stored); err != nil {
		return RecordedCall{}, fault.Invalid("request", "%v", err)
	}
	if len(stored.Messages) == 0 {
		return RecordedCall{}, fault.Invalid("request", "it has no messages")
	}
	call := record.Call{Start: time.Now(), Model: &record.ModelCall{Name: chat.Describe(w.Models[model]).Model}}
	call.Model.Reply, call.Err = chat.Generate(ctx, w.Models[model], calls.ToChat(stored).(chat.Request))
	call.Duration = time.Since(call.Start)
	shown := w.outline(call)
	shown.Reply = call.Model.Reply
	return shown, nil
}
