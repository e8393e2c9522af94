package agui

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// input is the protocol's RunAgentInput.
type input struct {
	ThreadID string          `json:"threadId"`
	RunID    string          `json:"runId"`
	State    json.RawMessage `json:"state"`
	Messages []message       `json:"messages"`
	Resume   []resumption    `json:"resume"`
	Front
}

type resumption struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

// An event has the members of every type that is sent.
type event struct {
	Type      string          `json:"type"`
	ThreadID  string          `json:"threadId,omitzero"`
	RunID     string          `json:"runId,omitzero"`
	MessageID string          `json:"messageId,omitzero"`
	Role      string          `json:"role,omitzero"`
	CallID    string          `json:"toolCallId,omitzero"`
	CallName  string          `json:"toolCallName,omitzero"`
	Parent    string          `json:"parentMessageId,omitzero"`
	Delta     string          `json:"delta,omitzero"`
	Content   any             `json:"content,omitzero"`
	Snapshot  json.RawMessage `json:"snapshot,omitzero"`
	Messages  []message       `json:"messages,omitzero"`
	Name      string          `json:"name,omitzero"`
	Value     json.RawMessage `json:"value,omitzero"`
	Result    json.RawMessage `json:"result,omitzero"`
	Outcome   *outcome        `json:"outcome,omitzero"`
	Message   string          `json:"message,omitzero"`
	Code      string          `json:"code,omitzero"`
}

type outcome struct {
	Type       string      `json:"type"`
	Interrupts []interrupt `json:"interrupts,omitzero"`
	Pending    []string    `json:"pendingToolCallIds,omitzero"`
}

type interrupt struct {
	ID       string          `json:"id"`
	Reason   string          `json:"reason"`
	Message  string          `json:"message"`
	CallID   string          `json:"toolCallId,omitzero"`
	Schema   json.RawMessage `json:"responseSchema,omitzero"`
	Expires  time.Time       `json:"expiresAt,omitzero"`
	Metadata map[string]any  `json:"metadata"`
}

type message struct {
	ID      string     `json:"id"`
	Role    string     `json:"role"`
	Name    string     `json:"name,omitzero"`
	Content content    `json:"content"`
	Calls   []toolCall `json:"toolCalls,omitzero"`
	CallID  string     `json:"toolCallId,omitzero"`
	Error   string     `json:"error,omitzero"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name string `json:"name"`
	Args string `json:"arguments"`
}

// content is text, or a list of parts.
type content struct {
	text  string
	parts []part
}

type part struct {
	Type   string  `json:"type"`
	Text   *string `json:"text,omitzero"`
	Source source  `json:"source,omitzero"`
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MIMEType string `json:"mimeType,omitzero"`
}

func (c content) MarshalJSON() ([]byte, error) {
	if c.parts != nil {
		return codec.Marshal(c.parts)
	}
	return codec.Marshal(c.text)
}

func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '[':
		return codec.Unmarshal(data, &c.parts)
	case '{': // an activity's, which no model reads
		return nil
	}
	return codec.Unmarshal(data, &c.text)
}

// chatRoles leaves out the roles whose messages only a front end keeps.
var chatRoles = map[string]chat.Role{
	"user":      chat.RoleUser,
	"assistant": chat.RoleAssistant,
	"tool":      chat.RoleTool,
	"system":    chat.RoleSystem,
	"developer": chat.RoleSystem,
}

var wireRoles = map[chat.Role]string{
	chat.RoleUser:      "user",
	chat.RoleAssistant: "assistant",
	chat.RoleTool:      "tool",
	chat.RoleSystem:    "system",
}

func (m *message) toChat() (chat.Message, error) {
	converted := chat.Message{ID: m.ID, Role: chatRoles[m.Role], Name: m.Name, ToolCallID: m.CallID, IsError: m.Error != ""}
	converted.Plain = cmp.Or(m.Content.text, m.Error)
	for _, p := range m.Content.parts {
		block, err := p.toBlock()
		if err != nil {
			return chat.Message{}, err
		}
		converted.Blocks = append(converted.Blocks, block)
	}
	for _, call := range m.Calls {
		converted.ToolCalls = append(converted.ToolCalls, chat.ToolCall{ID: call.ID, Name: call.Function.Name, Args: call.Function.Args})
	}
	return converted, nil
}

func (p *part) toBlock() (block chat.Block, err error) {
	switch {
	case p.Text != nil:
		return chat.Text(*p.Text), nil
	case p.Source.Type == "url":
		block = bridge.Attachment(p.Source.MIMEType, "", p.Source.Value, "")
	case p.Source.Type == "data":
		block = bridge.Attachment(p.Source.MIMEType, "", "", p.Source.Value)
	default:
		return block, bridge.Invalid("a part of type %.40q must have text, or a source of type data or url", p.Type)
	}
	if p.Type == "image" {
		block.Type = chat.BlockImage
	}
	return block, nil
}

func reasoningID(messageID string) string { return messageID + ":reasoning" }

// toWire converts a conversation. Reasoning is a message of its own.
func toWire(messages chat.Messages) []message {
	converted := []message{}
	for i := range messages {
		m := &messages[i]
		if reasoning := m.Reasoning(); reasoning != "" {
			converted = append(converted, message{ID: reasoningID(m.ID), Role: "reasoning", Content: content{text: reasoning}})
		}
		one := message{ID: m.ID, Role: wireRoles[m.Role], Content: contentOf(m), CallID: m.ToolCallID}
		if m.Role != chat.RoleTool {
			one.Name = m.Name
		}
		if m.IsError {
			one.Error = m.Text()
		}
		for _, call := range m.ToolCalls {
			one.Calls = append(one.Calls, toolCall{ID: call.ID, Type: "function", Function: function{call.Name, call.Args}})
		}
		converted = append(converted, one)
	}
	return converted
}

// contentOf uses parts only for attachments, which only people's and tools' messages may have.
func contentOf(m *chat.Message) content {
	var parts []part
	attached := false
	for _, block := range m.Content() {
		switch block.Type {
		case chat.BlockText:
			parts = append(parts, part{Type: "text", Text: &block.Text})
		case chat.BlockImage, chat.BlockFile:
			parts = append(parts, partOf(block))
			attached = true
		default:
		}
	}
	if attached && (m.Role == chat.RoleUser || m.Role == chat.RoleTool) {
		return content{parts: parts}
	}
	return content{text: m.Text()}
}

func partOf(block chat.Block) part {
	p := part{Type: "document", Source: source{Type: "url", Value: block.URL, MIMEType: block.MIMEType}}
	if block.Type == chat.BlockImage {
		p.Type = "image"
	}
	if block.URL == "" {
		p.Source = source{Type: "data", Value: block.Base64, MIMEType: cmp.Or(block.MIMEType, "application/octet-stream")}
	}
	return p
}
