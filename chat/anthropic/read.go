package anthropic

import (
	"cmp"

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
		JSON     string   `json:"partial_json"`
		Citation wire.Raw `json:"citation"`
	} `json:"delta"`
}

type reply struct {
	stop
	ID      string     `json:"id"`
	Model   string     `json:"model"`
	Content []wire.Raw `json:"content"`
	Usage   usage      `json:"usage"`
}

type stop struct {
	Reason  string `json:"stop_reason"`
	Details struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
	Container struct {
		ID string `json:"id"`
	} `json:"container"`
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

type citation struct {
	URL           string `json:"url"`
	Source        string `json:"source"`
	Title         string `json:"title"`
	DocumentTitle string `json:"document_title"`
	Quote         string `json:"cited_text"`
}

// A reader reads one message.
type reader struct {
	open      map[int]*openBlock
	closed    []chat.Block // to send back if the turn is paused
	calls     bool
	container string // where the server runs the model's code
	uncached  int    // input tokens
}

type openBlock struct {
	content
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	Input     wire.Raw   `json:"input"`
	Citations []wire.Raw `json:"citations"`

	raw       wire.Raw
	streamed  []byte // its text, its thinking, or the input of one of the server's own tools
	signature []byte
	hasArgs   bool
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
		if b := a.open[in.Index]; b != nil && wire.Present(in.Delta.Citation) {
			b.Citations = append(b.Citations, in.Delta.Citation)
		}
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
	r.ID = m.ID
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
		a.calls = true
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
		b.streamed = append(b.streamed, c.Text...)
	case b.Type == "thinking":
		r.Reasoning(index, c.Thinking)
		b.streamed = append(b.streamed, c.Thinking...)
		b.signature = append(b.signature, c.Signature...)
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
	if b == nil {
		return
	}
	if b.Type == "tool_use" {
		// An empty object is only a placeholder, also for arguments that were cut off.
		if !b.hasArgs && string(b.Input) != "{}" {
			r.Call(index, chat.ToolCall{Args: string(b.Input)})
		}
		return
	}
	for _, raw := range b.Citations {
		c := wire.Unpack[citation](string(raw))
		r.Cite(index, chat.Citation{URL: cmp.Or(c.URL, c.Source), Title: cmp.Or(c.Title, c.DocumentTitle), Quote: c.Quote})
	}
	whole := b.whole()
	a.closed = append(a.closed, whole)
	if whole.Type != chat.BlockText || whole.Opaque != "" {
		r.Block(index, chat.Block{Type: whole.Type, Opaque: whole.Opaque})
	}
}

// whole returns a finished block that is not a call.
func (b *openBlock) whole() chat.Block {
	switch b.Type {
	case "text":
		text := chat.Text(string(b.streamed))
		if len(b.Citations) > 0 {
			text.Opaque = wire.Pack(b.Citations)
		}
		return text
	case "thinking":
		return chat.Block{Type: chat.BlockReasoning, Text: string(b.streamed), Opaque: string(b.signature)}
	}
	members := wire.Unpack[map[string]wire.Raw](string(b.raw))
	if input := wire.Unpack[wire.Raw](string(b.streamed)); input != nil && members != nil {
		members["input"] = input
	}
	return chat.Block{Type: chat.BlockOpaque, Opaque: wire.Pack(members)}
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
	a.container = cmp.Or(s.Container.ID, a.container)

	if s.Reason == "" {
		return
	}
	if s.Reason == "refusal" {
		r.Refusal = s.Details.Explanation
	}
	r.Stop(s.Reason)
	// The server's own tools ran long. It goes on if it is sent what it has so far.
	if s.Reason == "pause_turn" && !a.calls {
		r.Resume = &wire.Resumption{Blocks: a.closed, Members: wire.Object{}}
		wire.Set(r.Resume.Members, "container", a.container)
	}
}
