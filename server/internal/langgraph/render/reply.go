package render

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
)

// A reply is a model's message as far as it has been streamed.
type reply struct {
	blocks []*block
	calls  int
}

type block struct {
	index     int
	reasoning bool
	call      *events.Call
	nth       int // among the reply's calls
	text      strings.Builder
}

// replies holds the messages that a run has streamed. Finished ones are nil.
type replies map[string]*reply

// add takes in a piece, and reports whether it starts a message or a block.
func (rs replies) add(p *events.Piece) (b *block, newMessage, newBlock bool) {
	r := rs[p.Message]
	newMessage = r == nil
	if newMessage {
		r = &reply{}
		rs[p.Message] = r
	}
	for _, known := range r.blocks {
		if known.index == p.Index {
			b = known
		}
	}
	newBlock = b == nil
	if newBlock {
		b = &block{index: p.Index, reasoning: p.Reasoning}
		if p.Call != nil {
			b.call = &events.Call{}
			b.nth = r.calls
			r.calls++
		}
		r.blocks = append(r.blocks, b)
	}
	if p.Call != nil && b.call != nil {
		b.call.ID = cmp.Or(b.call.ID, p.Call.ID)
		b.call.Name = cmp.Or(b.call.Name, p.Call.Name)
	}
	b.text.WriteString(p.Text)
	return b, newMessage, newBlock
}

// finish marks a message as sent. It returns what was streamed of it, if
// anything, and whether any of it was sent before.
func (rs replies) finish(id string) (streamed *reply, seen bool) {
	streamed, seen = rs[id]
	rs[id] = nil
	return streamed, seen
}

func (b *block) content(text string) chat.Block {
	if b.reasoning {
		return chat.Block{Type: chat.BlockReasoning, Text: text}
	}
	return chat.Text(text)
}

// cited returns the blocks of the whole reply m that have citations, by the
// index under which their text was streamed.
func (r *reply) cited(m *chat.Message) map[int]chat.Block {
	texts := slices.DeleteFunc(slices.Clone(m.Blocks), func(b chat.Block) bool {
		return b.Type != chat.BlockText || b.Text == ""
	})
	cited := map[int]chat.Block{}
	for _, b := range r.blocks {
		if b.reasoning || b.call != nil || len(texts) == 0 {
			continue
		}
		if texts[0].Citations() != nil {
			cited[b.index] = chat.Block{Type: chat.BlockText, Text: texts[0].Text, Extra: texts[0].Extra}
		}
		texts = texts[1:]
	}
	return cited
}

// A message is a whole message with the little that is needed to route it.
type message struct {
	json.RawMessage
	id   string
	role chat.Role
}

func readMessage(data json.RawMessage) message {
	var head struct {
		ID   string    `json:"id"`
		Role chat.Role `json:"type"`
	}
	if codec.Unmarshal(data, &head) != nil || head.Role == "" || head.Role == chat.RoleRemove {
		return message{}
	}
	return message{data, head.ID, head.Role}
}

// messagesIn returns the messages in the "messages" field of a state or an
// update. LangGraph streams those too, whether or not a model wrote them.
func messagesIn(data json.RawMessage) []message {
	var state struct {
		Messages []json.RawMessage `json:"messages"`
	}
	if codec.Unmarshal(data, &state) != nil {
		return nil
	}
	var messages []message
	for _, data := range state.Messages {
		if m := readMessage(data); m.id != "" {
			messages = append(messages, m)
		}
	}
	return messages
}
