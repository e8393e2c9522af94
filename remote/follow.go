package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tmaxmax/go-sse"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// maxEvent bounds the bytes of one event.
const maxEvent = 64 << 20

// A follower passes on the events of a remote run.
type follower struct {
	*call
	run      string // its path
	lastID   string
	reported string // in an event for an error
	failure  string

	emitToken func(any)           // nil if nobody listens
	parts     map[string][]string // of each reply that was streamed, in order of appearance
}

func newFollower(ctx context.Context, c *call, run string) *follower {
	return &follower{
		call:      c,
		run:       c.thread + "/runs/" + run,
		lastID:    "-1",
		emitToken: gyre.Emitter(ctx, gyre.TokenEvents),
		parts:     map[string][]string{},
	}
}

// follow returns when the run has ended. It rejoins a stream that breaks.
func (f *follower) follow(ctx context.Context) error {
	for {
		var run run
		err := retry(ctx, func() error {
			if err := f.read(ctx); err != nil {
				return err
			}
			return f.once(ctx, http.MethodGet, f.run, nil, &run)
		})
		switch {
		case err != nil || run.Status == "success":
			return err
		case run.isActive():
			if err := sleep(ctx, firstDelay); err != nil {
				return err
			}
		case run.Status == "interrupted" && f.asks(ctx): // some servers say so of a run that pauses
			return nil
		default:
			f.failure = cmp.Or(f.reported, fmt.Sprintf("the run ended with the status %q", run.Status))
			return nil
		}
	}
}

func (c *call) asks(ctx context.Context) bool {
	state, err := c.state(ctx)
	return err == nil && state.ending().Questions != nil
}

// read reads the stream for as long as it lasts. That it breaks is no error, as the run's status tells what comes next.
func (f *follower) read(ctx context.Context) error {
	response, err := f.send(ctx, http.MethodGet, f.run+"/stream", nil, http.Header{"Last-Event-Id": {f.lastID}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for event, broken := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxEvent}) {
		if broken != nil {
			break
		}
		f.lastID = cmp.Or(event.LastEventID, f.lastID)
		switch mode, _, _ := strings.Cut(event.Type, "|"); mode {
		case "messages":
			f.tokens([]byte(event.Data))
		case "custom":
			gyre.Emit(ctx, json.RawMessage(event.Data))
		case "error":
			var failure struct {
				Message string `json:"message"`
			}
			_ = codec.Unmarshal([]byte(event.Data), &failure) // the status still tells
			f.reported = failure.Message
		}
	}
	return ctx.Err()
}

// A chunk is a piece of a reply as LangChain writes it.
type chunk struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Content json.RawMessage `json:"content"`
	Calls   []struct {
		Index int    `json:"index"`
		ID    string `json:"id"`
		Name  string `json:"name"`
		Args  string `json:"args"`
	} `json:"tool_call_chunks"`
}

// tokens skips what it can't read, since the result has the whole of each message.
func (f *follower) tokens(data []byte) {
	var pair []json.RawMessage
	var c chunk
	if f.emitToken == nil || codec.Unmarshal(data, &pair) != nil || len(pair) == 0 || codec.Unmarshal(pair[0], &c) != nil {
		return
	}
	if c.Type != "AIMessageChunk" && c.Type != string(chat.RoleAssistant) {
		return
	}
	var m chat.Message
	_ = codec.Unmarshal(fmt.Appendf(nil, `{"type":"ai","content":%s}`, c.Content), &m)
	if text := m.Reasoning(); text != "" {
		f.emitToken(chat.ReasoningDelta{MessageID: c.ID, Index: f.index(c.ID, "reasoning"), Text: text})
	}
	if text := m.Text(); text != "" {
		f.emitToken(chat.Delta{MessageID: c.ID, Index: f.index(c.ID, "text"), Text: text})
	}
	for _, call := range c.Calls {
		piece := chat.ToolCall{ID: call.ID, Name: call.Name, Args: call.Args}
		f.emitToken(chat.CallDelta{MessageID: c.ID, Index: f.index(c.ID, fmt.Sprint("call ", call.Index)), Call: piece})
	}
}

func (f *follower) index(message, part string) int {
	if !slices.Contains(f.parts[message], part) {
		f.parts[message] = append(f.parts[message], part)
	}
	return slices.Index(f.parts[message], part)
}

// finishReplies emits the whole of each reply that was streamed, as a local model does.
func (f *follower) finishReplies(values json.RawMessage) {
	var state struct {
		Messages chat.Messages `json:"messages"`
	}
	if len(f.parts) == 0 || codec.Unmarshal(values, &state) != nil {
		return
	}
	for _, m := range state.Messages {
		if f.parts[m.ID] != nil {
			f.emitToken(m)
		}
	}
}
