package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// An eventLine is one line of run --json. Event says which other members it has.
type eventLine struct {
	Event   string `json:"event"`
	Graph   string `json:"graph,omitzero"`
	Thread  string `json:"thread,omitzero"`
	Path    string `json:"path,omitzero"`
	Attempt int    `json:"attempt,omitzero"`

	Node      string          `json:"node,omitzero"`
	Writes    *gyre.Writes    `json:"writes,omitzero"`
	MessageID string          `json:"message_id,omitzero"`
	Text      string          `json:"text,omitzero"`
	Reasoning string          `json:"reasoning,omitzero"`
	Call      *chat.ToolCall  `json:"call,omitzero"`
	Message   *chat.Message   `json:"message,omitzero"`
	Value     json.RawMessage `json:"value,omitzero"`

	State     json.RawMessage   `json:"state,omitzero"`
	Questions []gyre.Question   `json:"questions,omitempty"`
	Signals   []gyre.SignalWait `json:"signals,omitempty"`
	Next      []string          `json:"next,omitempty"`
	Due       time.Time         `json:"due,omitzero"`
	Error     string            `json:"error,omitzero"`
}

// lineFor returns false for the pieces of a reply that its message will repeat.
func lineFor(event gyre.Event) (eventLine, bool) {
	line := eventLine{Path: event.Path.String(), Attempt: event.Attempt}
	switch data := event.Data.(type) {
	case gyre.NodeUpdate:
		line.Event, line.Node, line.Writes = "update", data.Node, &data.Writes
	case chat.Delta:
		line.Event, line.MessageID, line.Text = "token", data.MessageID, data.Text
	case chat.ReasoningDelta:
		line.Event, line.MessageID, line.Reasoning = "token", data.MessageID, data.Text
	case chat.CallDelta, chat.CitationDelta:
		return line, false
	case chat.Message:
		line.Event, line.Message = "message", &data
	case agent.ToolStart:
		line.Event, line.Call = "tool_start", &data.Call
	case agent.ToolProgress:
		line.Event, line.Call, line.Value = "tool_progress", &data.Call, looseJSON(data.Value)
	case agent.ToolEnd:
		if line.Event, line.Call = "tool_end", &data.Call; data.Result.Role != "" {
			line.Message = &data.Result
		}
		if data.Err != nil {
			line.Error = harmless(data.Err.Error())
		}
	case gyre.Unjoined:
		line.Event = "unjoined"
		for _, join := range data.Joins {
			line.Next = append(line.Next, join.To)
		}
	default:
		line.Event, line.Value = "custom", looseJSON(data)
	}
	return line, true
}

// looseJSON gives a value that JSON cannot hold as text, rather than fail a run for it.
func looseJSON(value any) json.RawMessage {
	data, err := codec.Marshal(value)
	if err != nil {
		data, _ = codec.Marshal(harmless(fmt.Sprint(value)))
	}
	return data
}

// lastLine says how a run ended.
func lastLine(thread string, state json.RawMessage, err error) eventLine {
	line := eventLine{Event: "done", Thread: thread, State: state}
	if paused, ok := errors.AsType[*gyre.Paused](err); ok {
		line.Event = "paused"
		line.Questions = paused.Questions
		line.Signals = paused.Signals
		line.Next = paused.Next
		line.Due = paused.Due
	} else if errors.Is(err, errInterrupted) {
		line.Event = "interrupted"
	} else if err != nil {
		line.Event, line.Error = "failed", harmless(err.Error())
	}
	return line
}
