package openai

import (
	"context"
	"iter"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// Responses is a model that speaks the Responses API.
type Responses struct{ api *responses }

// NewResponses returns a model on the Responses API, on which OpenAI's models
// keep their reasoning between tool calls. Nothing is stored on the server.
func NewResponses(config Config) (*Responses, error) {
	client, err := connect(config, wire.Responses)
	if err != nil {
		return nil, err
	}
	return &Responses{&responses{config.settings(), client}}, nil
}

// Describe implements [chat.Describer].
func (m *Responses) Describe() chat.Info { return m.api.client.Describe() }

// Stream implements [chat.Model].
func (m *Responses) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return m.api.client.Stream(ctx, req, m.api)
}

// responses is the [wire.Adapter] of the Responses API.
type responses struct {
	settings
	client *wire.Client
}

func (a *responses) Reader() func(*wire.Reply, []byte) error {
	return (&eventReader{streamed: map[int]bool{}, items: map[string]int{}}).read
}

func (a *responses) Post(v *wire.Conversation) wire.Post {
	body := wire.Object{"model": a.model, "stream": true, "store": false, "input": input(v)}
	if v.Profile.EncryptedReasoning {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if a.effort != "" {
		body["reasoning"] = wire.Object{"effort": a.effort}
	}
	wire.Set(body, "instructions", v.System)
	wire.Set(body, "max_output_tokens", v.MaxTokens)
	wire.Set(body, "temperature", v.Temperature)
	if tools := a.tools(v); tools != nil {
		body["tools"] = tools
	}
	setToolChoice(body, v.ToolChoice, wire.Object{"type": "function", "name": v.ToolChoice})
	if v.Schema != nil {
		format := answerSchema(v)
		format["type"] = "json_schema"
		body["text"] = wire.Object{"format": format}
	}
	return wire.Post{Path: "responses", Body: body}
}

func (a *responses) tools(v *wire.Conversation) []any {
	var tools []any
	for _, tool := range v.Tools {
		f := a.function(tool, v.Profile)
		f.Type = "function"
		if f.Strict == nil {
			f.Strict = new(false) // or the server makes optional arguments required
		}
		tools = append(tools, f)
	}
	if a.webSearch {
		tools = append(tools, wire.Object{"type": "web_search"})
	}
	if a.codeExecution {
		tools = append(tools, wire.Object{"type": "code_interpreter", "container": wire.Object{"type": "auto"}})
	}
	return tools
}

// An inputItem is a message, reasoning, a call or its output.
type inputItem struct {
	Type      string     `json:"type,omitzero"`
	ID        string     `json:"id,omitzero"`
	Role      string     `json:"role,omitzero"`
	Status    string     `json:"status,omitzero"`
	Phase     string     `json:"phase,omitzero"`
	Content   any        `json:"content,omitzero"`
	Summary   []wire.Raw `json:"summary,omitzero"`
	Encrypted string     `json:"encrypted_content,omitzero"`
	CallID    string     `json:"call_id,omitzero"`
	Name      string     `json:"name,omitzero"`
	Arguments string     `json:"arguments,omitzero"`
	Output    any        `json:"output,omitzero"`
}

func input(v *wire.Conversation) []inputItem {
	history := v.Messages
	if len(history) == 0 {
		history = chat.Messages{wire.Filler(chat.RoleUser)}
	}
	items := make([]inputItem, 0, len(history))
	for i := range history {
		switch m := &history[i]; m.Role {
		case chat.RoleSystem:
			items = append(items, inputItem{Role: "system", Content: m.Text()})
		case chat.RoleUser:
			items = append(items, inputItem{Role: "user", Content: content(m, inputPart)})
		case chat.RoleTool:
			items = append(items, inputItem{Type: "function_call_output", CallID: m.ToolCallID, Output: output(m)})
		case chat.RoleAssistant:
			replay := replay{items: items, reasons: v.Profile.EncryptedReasoning}
			wire.InOrder(m, replay.block, replay.call)
			items = replay.items
		}
	}
	return items
}

// output returns a tool's result: its text, and after that any media.
func output(m *chat.Message) any {
	text := resultText(m)
	media := slices.DeleteFunc(slices.Clone(m.Blocks), func(b chat.Block) bool { return !wire.IsMedia(b) })
	if len(media) == 0 {
		return text
	}
	if text != "" {
		media = slices.Insert(media, 0, chat.Text(text))
	}
	return content(&chat.Message{Blocks: media}, inputPart)
}

// A replay writes an earlier reply as items. The server pairs reasoning with the
// next item by their IDs and refuses either alone, so both go or neither does.
type replay struct {
	items    []inputItem
	reasons  bool        // the model takes reasoning back
	waiting  []inputItem // reasoning that nothing has followed yet
	reasoned bool        // the latest item went with its ID
}

func (p *replay) add(id string, item inputItem) {
	p.reasoned = p.pairs(id)
	if p.reasoned {
		p.items = append(p.items, p.waiting...)
		item.ID = id
	}
	p.items = append(p.items, item)
	p.waiting = nil
}

// pairs reports whether the item with this ID follows reasoning that is sent.
func (p *replay) pairs(id string) bool { return id != "" && (p.reasoned || p.waiting != nil) }

func (p *replay) block(b chat.Block) {
	saved := wire.Unpack[savedItem](b.Opaque)
	switch b.Type {
	case chat.BlockReasoning:
		if !p.reasons || saved.Encrypted == "" && len(saved.Content) == 0 {
			return
		}
		item := inputItem{Type: "reasoning", ID: saved.ID, Summary: append([]wire.Raw{}, saved.Summary...), Encrypted: saved.Encrypted}
		if len(saved.Content) > 0 {
			item.Content = saved.Content
		}
		p.waiting = append(p.waiting, item)
	case chat.BlockOpaque:
		p.waiting = nil
		p.reasoned = false
	case chat.BlockText:
		item := inputItem{Type: "message", Role: "assistant", Phase: saved.Phase, Content: b.Text}
		if p.pairs(saved.ID) {
			item.Status = "completed"
			item.Content = []wire.Object{{"type": "output_text", "text": b.Text, "annotations": []string{}}}
		}
		p.add(saved.ID, item)
	}
}

func (p *replay) call(call chat.ToolCall) {
	p.add(call.Opaque, inputItem{Type: "function_call", CallID: call.ID, Name: call.Name, Arguments: call.Args})
}

func inputPart(b chat.Block) wire.Object {
	switch {
	case b.Type == chat.BlockImage:
		return wire.Object{"type": "input_image", "image_url": wire.URL(b), "detail": "auto"}
	case b.Type == chat.BlockFile && b.Base64 == "":
		return wire.Object{"type": "input_file", "file_url": b.URL}
	case b.Type == chat.BlockFile:
		part := inlineFile(b)
		part["type"] = "input_file"
		return part
	}
	return wire.Object{"type": "input_text", "text": b.Text}
}
