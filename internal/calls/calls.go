// Package calls defines what is stored of a recorded call. Packages chat and agent
// write it, and package record reads it. The type parameters stand for their types.
package calls

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Details is the value of a call's note. It has one of Model, Tool and Cache.
type Details[Message, Result any] struct {
	// Start counts microseconds since the Unix epoch, and Took since the start.
	Start int64 `json:"start"`
	Took  int64 `json:"took"`
	// Run is the start of the run that made the call, which tells that run from the next.
	Run int64 `json:"run,omitzero"`
	// Cancelled is set if the call failed only because its run was stopped.
	Cancelled bool            `json:"cancelled,omitzero"`
	Model     *Model[Message] `json:"model,omitzero"`
	Tool      *Tool[Result]   `json:"tool,omitzero"`
	// Cache is written by the engine, and read only in a replay.
	Cache *engine.Lookup `json:"cache,omitzero"`
}

// Since returns the details of a call that began at start, and has just ended with err.
func Since[Result any](ctx context.Context, run *engine.Recording, start time.Time, err error) Details[any, Result] {
	return Details[any, Result]{
		Start:     start.UnixMicro(),
		Took:      time.Since(start).Microseconds(),
		Run:       run.Start.UnixMicro(),
		Cancelled: err != nil && errors.Is(ctx.Err(), context.Canceled),
	}
}

// Model is a model call without its request, whose items are its [Settings], its
// list of [ToolSpec], and then each message.
type Model[Message any] struct {
	Provider   string  `json:"provider,omitzero"`
	Name       string  `json:"name,omitzero"`
	FirstChunk int64   `json:"first_chunk,omitzero"` // in microseconds since the start
	Reply      Message `json:"reply"`
	// Failure names the kind of error, if it is one that callers act on.
	Failure string `json:"failure,omitzero"`
}

// FirstMessage is the position of the first message among a request's items.
const FirstMessage = 2

// A Request is a whole request, as the server and the command line show it.
type Request[Message any] struct {
	Settings
	Tools    []ToolSpec `json:"tools,omitempty"`
	Messages []Message  `json:"messages"`
}

// Decode reads the items of a request.
func Decode[Message any](items []json.RawMessage) (req Request[Message], err error) {
	if len(items) < FirstMessage {
		return req, errors.New("it is cut short")
	}
	req.Messages = make([]Message, len(items)-FirstMessage)
	targets := []any{&req.Settings, &req.Tools}
	for i := range req.Messages {
		targets = append(targets, &req.Messages[i])
	}
	for i, item := range items {
		if err := codec.Unmarshal(item, targets[i]); err != nil {
			return req, err
		}
	}
	return req, nil
}

// Package chat sets these. Its types can't be named here, so their users assert them.
var (
	// Failures holds the errors that [Model.Failure] names.
	Failures map[string]error
	// FromChat returns a chat.Request as a Request[chat.Message], and ToChat does the opposite.
	FromChat func(any) any
	ToChat   func(any) any
	// ItemsOf returns a chat.Request as the list that a run would store.
	ItemsOf func(*engine.Recording, any) threadlog.Request
)

// Settings is all of a request but its tools and messages.
type Settings struct {
	System      string          `json:"system,omitzero"`
	ToolChoice  string          `json:"tool_choice,omitzero"`
	Schema      json.RawMessage `json:"schema,omitzero"`
	MaxTokens   int             `json:"max_tokens,omitzero"`
	Temperature *float64        `json:"temperature,omitzero"`
	Options     []Options       `json:"options,omitempty"`
}

// Options are a request's for one provider. Headers are left out, since they may hold keys.
type Options struct {
	Provider string         `json:"provider,omitzero"`
	Extra    map[string]any `json:"extra,omitempty"`
}

// A ToolSpec is what a model was told about a tool.
type ToolSpec struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitzero"`
	Schema      json.RawMessage `json:"schema,omitzero"`
}

// Tool is a tool call. The note's writes and routes are its update.
type Tool[Result any] struct {
	Name   string `json:"name"`
	CallID string `json:"call_id"`
	Args   string `json:"args"`
	Result Result `json:"result"`
	// Message is the id of the message that the result became.
	Message string `json:"message,omitzero"`
	// InMessage, unless zero, says that the result's text is not stored here. It is so
	// many bytes at the end of that message, which the task's own note holds.
	InMessage int `json:"in_message,omitzero"`
	// Fatal is set if the error was one that stops the run.
	Fatal bool `json:"fatal,omitzero"`
}

var lenient = jsonv2.JoinOptions(codec.Options, jsontext.AllowInvalidUTF8(true))

// Marshal encodes a part of a record. Bad UTF-8 is replaced, since recording must not fail a run.
func Marshal(v any) (json.RawMessage, error) { return jsonv2.Marshal(v, lenient) }

// MarshalTo is [Marshal] into a buffer.
func MarshalTo(buffer *bytes.Buffer, v any) error { return jsonv2.MarshalWrite(buffer, v, lenient) }

// A ToolPlayer stands in for the tools of a run that is replayed. It may have run call the real one.
type ToolPlayer[Result any] func(ctx context.Context, call *Tool[Result], run func() (Result, error)) (Result, error)

type playerKey struct{}

// WithToolPlayer returns a context whose recorded runs give their tool calls to player.
func WithToolPlayer[Result any](ctx context.Context, player ToolPlayer[Result]) context.Context {
	return context.WithValue(ctx, playerKey{}, player)
}

// ToolPlayerOf returns the context's player, or nil.
func ToolPlayerOf[Result any](ctx context.Context) ToolPlayer[Result] {
	player, _ := ctx.Value(playerKey{}).(ToolPlayer[Result])
	return player
}
