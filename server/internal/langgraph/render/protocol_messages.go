package render

import (
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
)

// say emits one event of a message. Clients tell apart the messages that a node
// streams at the same time by run_id, which in LangChain names a model call.
func (p *Protocol) say(id, event string, data object) {
	data["event"] = event
	data["run_id"] = id
	p.inTask("messages", data)
}

func (p *Protocol) token(piece *events.Piece) {
	id := piece.Message
	b, newMessage, newBlock := p.replies.add(piece)
	if newMessage {
		p.say(id, "message-start", object{"id": id, "role": chat.RoleAssistant})
	}
	var start any = object{"type": "text", "text": ""}
	delta := object{"type": "text-delta", "text": piece.Text}
	switch {
	case b.call != nil:
		start = callChunk{"tool_call_chunk", b.index, b.call.ID, b.call.Name, ""}
		delta = object{"type": "tool-call-delta", "args": piece.Text}
	case b.reasoning:
		start = object{"type": "reasoning", "reasoning": ""}
		delta = object{"type": "reasoning-delta", "reasoning": piece.Text}
	}
	if newBlock {
		p.say(id, "content-block-start", object{"index": b.index, "content": start})
	}
	if piece.Text != "" {
		p.say(id, "content-block-delta", object{"index": b.index, "delta": delta})
	}
}

// message finishes a streamed reply, or sends one that was not streamed. Other
// messages reach clients as values and tool events.
func (p *Protocol) message(whole message) {
	if whole.role != chat.RoleAssistant || whole.id == "" {
		return
	}
	streamed, seen := p.replies[whole.id]
	var m chat.Message
	if seen && streamed == nil || codec.Unmarshal(whole.RawMessage, &m) != nil {
		return
	}
	if !seen {
		p.replay(&m)
	}
	streamed, _ = p.replies.finish(m.ID)
	if streamed == nil {
		return // it is empty
	}
	cited := streamed.cited(&m)
	for _, b := range streamed.blocks {
		var content any = b.content(b.text.String())
		if text, ok := cited[b.index]; ok {
			content = text
		} else if b.call != nil && b.nth < len(m.ToolCalls) {
			content = m.ToolCalls[b.nth]
		} else if b.call != nil {
			content = chat.ToolCall{ID: b.call.ID, Name: b.call.Name, Args: b.text.String()}
		}
		p.say(m.ID, "content-block-finish", object{"index": b.index, "content": content})
	}
	finish := object{}
	if m.Usage().Total() > 0 {
		finish["usage"] = m.Usage()
	}
	p.say(m.ID, "message-finish", finish)
}

// replay streams a whole message, a block at a time.
func (p *Protocol) replay(m *chat.Message) {
	index := 0
	for _, b := range m.Content() {
		if b.Text != "" {
			p.token(&events.Piece{Message: m.ID, Index: index, Text: b.Text, Reasoning: b.Type == chat.BlockReasoning})
			index++
		}
	}
	for i, call := range m.ToolCalls {
		p.token(&events.Piece{Message: m.ID, Index: index + i, Text: call.Args, Call: &events.Call{ID: call.ID, Name: call.Name}})
	}
}
