package anthropic

import (
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

type message struct {
	Role    string `json:"role"`
	Content []any  `json:"content"` // each a *block, or the raw JSON of one that the server made
}

// A block is a piece of content of any type.
type block struct {
	Type      string      `json:"type"`
	Text      string      `json:"text,omitzero"`
	Citations []wire.Raw  `json:"citations,omitzero"`
	Thinking  *string     `json:"thinking,omitzero"`
	Signature string      `json:"signature,omitzero"`
	Source    wire.Object `json:"source,omitzero"`
	Title     string      `json:"title,omitzero"`
	ID        string      `json:"id,omitzero"`
	Name      string      `json:"name,omitzero"`
	Input     wire.Raw    `json:"input,omitzero"`
	ToolUseID string      `json:"tool_use_id,omitzero"`
	IsError   bool        `json:"is_error,omitzero"`
	Content   []any       `json:"content,omitzero"`
	Cache     wire.Object `json:"cache_control,omitzero"`
}

// messages joins neighbours of one side, which puts all results in one turn.
func messages(history chat.Messages) []message {
	var out []message
	for i := range history {
		m := &history[i]
		next := message{Role: "user", Content: blocks(m)}
		switch m.Role {
		case chat.RoleAssistant:
			next.Role = "assistant"
		case chat.RoleTool:
			next.Content = []any{result(m, next.Content)}
		}
		switch last := len(out) - 1; {
		case next.Content == nil:
		case last >= 0 && out[last].Role == next.Role:
			out[last].Content = append(out[last].Content, next.Content...)
		default:
			out = append(out, next)
		}
	}
	return out
}

func result(m *chat.Message, content []any) *block {
	if content == nil && m.IsError { // a failure may not be empty
		content = []any{&block{Type: "text", Text: "The tool failed."}}
	}
	return &block{Type: "tool_result", ToolUseID: m.ToolCallID, IsError: m.IsError, Content: content}
}

func blocks(m *chat.Message) []any {
	var out []any
	wire.InOrder(m, func(b chat.Block) {
		switch {
		case b.Type == chat.BlockText && strings.TrimSpace(b.Text) != "":
			out = append(out, &block{Type: "text", Text: b.Text, Citations: wire.Unpack[[]wire.Raw](b.Opaque)})
		case b.Type == chat.BlockReasoning && b.Opaque != "":
			out = append(out, &block{Type: "thinking", Thinking: new(b.Text), Signature: b.Opaque})
		case b.Type == chat.BlockImage:
			out = append(out, &block{Type: "image", Source: source(b)})
		case b.Type == chat.BlockFile:
			out = append(out, &block{Type: "document", Source: source(b), Title: b.Filename})
		case b.Type == chat.BlockOpaque:
			if raw := wire.Unpack[wire.Raw](b.Opaque); raw != nil {
				out = append(out, raw)
			}
		}
	}, func(call chat.ToolCall) {
		out = append(out, &block{Type: "tool_use", ID: call.ID, Name: call.Name, Input: wire.Raw(call.Args)})
	})
	return out
}

func source(b chat.Block) wire.Object {
	if b.Base64 == "" {
		return wire.Object{"type": "url", "url": b.URL}
	}
	return wire.Object{"type": "base64", "media_type": b.MIMEType, "data": b.Base64}
}
