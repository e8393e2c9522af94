package anthropic

import (
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// An event is a piece of a stream, or a whole message.
type event struct {
	reply
	Type    string   `json:"type"`
	Index   int      `json:"index"`
	Message reply    `json:"message"`
	Block   wire.Raw `json:"content_block"`
	Delta   struct {
		stop
		content
		JSON string `json:"partial_json"`
	} `json:"delta"`
}

type reply struct {
	stop
	Model   string     `json:"model"`
	Content []wire.Raw `json:"content"`
	Usage   usage      `json:"usage"`
}

type stop struct {
	Reason  string `json:"stop_reason"`
	Details struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

// usage has totals, each of which replaces the one before it if present.
type usage struct {
	Input      *int `json:"input_tokens"`
	Output     *int `json:"output_tokens"`
	CacheRead  *int `json:"cache_read_input_tokens"`
	CacheWrite *int `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking *int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type content struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Thinking  string `json:"thinking"`
	Signature string `json:"signature"`
}

// A reader reads one message.
type reader struct {
	open     map[int]*openBlock
	uncached int // input tokens
}

type openBlock struct {
	content
	ID    string   `json:"id"`
	Name  string   `json:"name"`
	Input wire.Raw `json:"input"`

	raw      wire.Raw
	signed   []byte
	streamed []byte // the input of one of the server's own tools
	hasArgs  bool
}

func (a *reader) read(r *wire.Reply, data []byte) error {
	var in event
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	switch in.Type {
	case "message":
		return a.message(r, in.reply)
	case "message_start":
		return a.message(r, in.Message)
	case "content_block_start":
		return a.start(r, in.Index, in.Block)
	case "content_block_delta":
		a.add(r, in.Index, in.Delta.content, in.Delta.JSON)
	case "content_block_stop":
		a.end(r, in.Index)
	case "message_delta":
		a.update(r, in.Delta.stop, in.Usage)
	case "message_stop":
		r.Done = true
	case "error":
		r.Fail(data)
		r.Done = true
	}
	return nil
}

func (a *reader) message(r *wire.Reply, m reply) error {
	r.Model = m.Model
	for index, raw := range m.Content {
		if err := a.start(r, index, raw); err != nil {
			return err
		}
		a.end(r, index)
	}
	a.update(r, m.stop, m.Usage)
	return nil
}

func (a *reader) start(r *wire.Reply, index int, raw wire.Raw) error {
	b := &openBlock{raw: raw}
	if err := wire.Decode(raw, b); err != nil {
		return err
	}
	a.open[index] = b
	if b.Type == "tool_use" {
		r.Call(index, chat.ToolCall{ID: b.ID, Name: b.Name})
	}
	a.add(r, index, b.content, "")
	return nil
}

func (a *reader) add(r *wire.Reply, index int, c content, input string) {
	switch b := a.open[index]; {
	case b == nil:
	case b.Type == "text":
		r.Text(index, c.Text)
	case b.Type == "thinking":
		r.Reasoning(index, c.Thinking)
		b.signed = append(b.signed, c.Signature...)
	case b.Type != "tool_use":
		b.streamed = append(b.streamed, input...)
	case input != "":
		b.hasArgs = true
		r.Call(index, chat.ToolCall{Args: input})
	}
}

func (a *reader) end(r *wire.Reply, index int) {
	b := a.open[index]
	delete(a.open, index)
	switch {
	case b == nil, b.Type == "text":
	case b.Type == "thinking":
		r.Block(index, chat.Block{Type: chat.BlockReasoning, Opaque: string(b.signed)})
	case b.Type == "tool_use":
		// An empty object is only a placeholder, also for arguments that were cut off.
		if !b.hasArgs && string(b.Input) != "{}" {
			r.Call(index, chat.ToolCall{Args: string(b.Input)})
		}
	default:
		members := wire.Unpack[map[string]wire.Raw](string(b.raw))
		if input := wire.Unpack[wire.Raw](string(b.streamed)); input != nil && members != nil {
			members["input"] = input
		}
		r.Block(index, chat.Block{Type: chat.BlockOpaque, Opaque: wire.Pack(members)})
	}
}

func (a *reader) update(r *wire.Reply, s stop, u usage) {
	replace := func(count, total *int) {
		if total != nil {
			*count = *total
		}
	}
	replace(&a.uncached, u.Input)
	replace(&r.Usage.Output, u.Output)
	replace(&r.Usage.CacheRead, u.CacheRead)
	replace(&r.Usage.CacheWrite, u.CacheWrite)
	replace(&r.Usage.Reasoning, u.Details.Thinking)
	r.Usage.Input = a.uncached + r.Usage.CacheRead + r.Usage.CacheWrite

	switch s.Reason {
	case "":
	case "max_tokens", "model_context_window_exceeded":
		r.Stop(chat.FinishLength, s.Reason)
	case "pause_turn": // the server's own tools ran long, and there is no answer yet
		r.Stop(chat.FinishError, s.Reason)
	case "refusal":
		r.Stop(chat.FinishRefusal, s.Reason)
		r.Refusal = s.Details.Explanation
	default:
		r.Stop(chat.FinishStop, s.Reason)
	}
}
