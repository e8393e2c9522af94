package chat

import (
	"encoding/json"
	"strings"
)

// A Role says who wrote a message. The values are LangChain's message types.
type Role string

// The roles. RoleRemove marks what [Remove] returns, and is never stored.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "human"
	RoleAssistant Role = "ai"
	RoleTool      Role = "tool"
	RoleRemove    Role = "remove"
)

// A Message is one turn of a conversation. Read what it says with
// [Message.Text]: its content may be in either Plain or Blocks.
type Message struct {
	ID   string // given when the message is first written to a state, if empty
	Role Role
	Name string // the tool that gave a result, or the agent or person speaking

	Plain  string  // the content, if it is nothing but text
	Blocks []Block // the content otherwise; it follows Plain if both are set

	ToolCalls  []ToolCall // what an assistant asks for
	ToolCallID string     // the call that a tool result answers
	IsError    bool       // the tool failed

	// Partial marks a reply that was cancelled, cut off or failed midway.
	// Its tool calls must not be run.
	Partial bool

	Response *Response       // what the provider said about a reply, if anything
	Extra    json.RawMessage // an object of the JSON members that have no field here
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID     string
	Name   string
	Args   string          // as the model wrote them: a JSON object, unless it erred
	Opaque string          // see [Block]
	Extra  json.RawMessage // see [Message]
}

// System returns a message of instructions.
func System(text string) Message { return Message{Role: RoleSystem, Plain: text} }

// User returns a person's message, with any images or files after the text.
func User(text string, attachments ...Block) Message {
	m := Message{Role: RoleUser, Plain: text, Blocks: attachments}
	if len(attachments) > 0 {
		m.Blocks = m.Content()
		m.Plain = ""
	}
	return m
}

// Assistant returns a model's message.
func Assistant(text string, calls ...ToolCall) Message {
	return Message{Role: RoleAssistant, Plain: text, ToolCalls: calls}
}

// Result returns the message that answers c.
func (c ToolCall) Result(text string) Message {
	return Message{Role: RoleTool, Name: c.Name, ToolCallID: c.ID, Plain: text}
}

// Failure returns the message that tells the model why c failed. Its text is
// "Error: " and the reason.
func (c ToolCall) Failure(reason string) Message {
	m := c.Result("Error: " + reason)
	m.IsError = true
	return m
}

// Content returns the message's content as blocks, however it is held.
func (m Message) Content() []Block {
	if m.Plain == "" {
		return m.Blocks
	}
	return append([]Block{Text(m.Plain)}, m.Blocks...)
}

// Text returns all the message's text, without reasoning.
func (m Message) Text() string {
	if len(m.Blocks) == 0 {
		return m.Plain
	}
	return m.Plain + join(m.Blocks, BlockText)
}

// Reasoning returns as much of a model's thinking as its provider shows.
func (m Message) Reasoning() string { return join(m.Blocks, BlockReasoning) }

// Usage returns the tokens that a reply took, or zeros if that is not known.
func (m Message) Usage() Usage {
	if m.Response == nil {
		return Usage{}
	}
	return m.Response.Usage
}

func join(blocks []Block, kind BlockType) string {
	var texts []string
	for i := range blocks {
		if blocks[i].Type == kind {
			texts = append(texts, blocks[i].Text)
		}
	}
	return strings.Join(texts, "")
}
