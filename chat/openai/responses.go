package openai

import (
	"context"
	"iter"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// Responses is a model that speaks the Responses API.
type Responses struct{ server *server }

// NewResponses returns a model on the Responses API, on which OpenAI's models
// keep their reasoning between tool calls. Nothing is stored on the server.
func NewResponses(config Config) (*Responses, error) {
	s, err := connect(config)
	if err != nil {
		return nil, err
	}
	return &Responses{s}, nil
}

// Describe implements [chat.Describer].
func (m *Responses) Describe() chat.Info { return m.server.describe() }

// Stream implements [chat.Model].
func (m *Responses) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	s := m.server
	return s.wire.Stream(ctx, func() (wire.Call, error) {
		c, err := wire.Prepare(req, wire.Dialect{
			Provider: s.wire.Provider + "/responses",
			Schema:   s.describe().Holds(req),
			Accepts:  func(b chat.Block) bool { return wire.IsPicture(b) || wire.IsPDF(b) },
		})
		if err != nil {
			return wire.Call{}, err
		}
		send, err := s.post("responses", m.body(c))
		return wire.Call{Conversation: c, Send: send, Read: (&eventReader{streamed: map[int]bool{}}).read}, err
	})
}

// noReasoning are the models that refuse a request for encrypted reasoning.
var noReasoning = regexp.MustCompile(`^(ft:)?(gpt-[34]|chatgpt-)`)

func (m *Responses) body(c *wire.Conversation) wire.Object {
	s := m.server
	reasons := !noReasoning.MatchString(s.model)
	body := wire.Object{"model": s.model, "stream": true, "store": false, "input": input(c.Messages, reasons)}
	if reasons {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if s.effort != "" {
		body["reasoning"] = wire.Object{"effort": s.effort}
	}
	wire.Set(body, "instructions", c.System)
	wire.Set(body, "max_output_tokens", c.MaxTokens)
	wire.Set(body, "temperature", c.Temperature)
	addTools(body, c, func(function wire.Object) wire.Object {
		function["type"] = "function"
		if function["parameters"] != nil {
			function["strict"] = false // or the server makes optional arguments required
		}
		return function
	})
	if c.Schema != nil {
		body["text"] = wire.Object{"format": wire.Merge(answerSchema(c), wire.Object{"type": "json_schema"})}
	}
	return body
}

func input(messages chat.Messages, reasons bool) []wire.Object {
	if len(messages) == 0 {
		messages = chat.Messages{wire.Filler(chat.RoleUser)}
	}
	items := make([]wire.Object, 0, len(messages))
	for _, m := range messages {
		switch m.Role {
		case chat.RoleSystem:
			items = append(items, wire.Object{"role": "system", "content": m.Text()})
		case chat.RoleUser:
			items = append(items, wire.Object{"role": "user", "content": content(m.Blocks, inputPart)})
		case chat.RoleAssistant:
			items = append(items, outputItems(m, reasons)...)
		case chat.RoleTool:
			media := slices.DeleteFunc(slices.Clone(m.Blocks), func(b chat.Block) bool { return !wire.IsMedia(b) })
			if text := resultText(m); text != "" {
				media = slices.Insert(media, 0, chat.Text(text))
			}
			items = append(items, wire.Object{"type": "function_call_output", "call_id": m.ToolCallID, "output": content(media, inputPart)})
		}
	}
	return items
}

// outputItems replays a reply. The server pairs reasoning with the next item by
// their IDs and refuses either alone, so both go or neither does.
func outputItems(m chat.Message, reasons bool) []wire.Object {
	var items, waiting []wire.Object // waiting is reasoning that nothing has followed yet
	reasoned := false
	add := func(id string, item wire.Object) {
		if reasoned = id != "" && (reasoned || waiting != nil); reasoned {
			items, item["id"] = append(items, waiting...), id
		}
		items, waiting = append(items, item), nil
	}
	wire.InOrder(m, func(b chat.Block) {
		switch saved := wire.Unpack[savedItem](b.Opaque); {
		case b.Type == chat.BlockReasoning && reasons && (saved.Encrypted != "" || len(saved.Content) > 0):
			item := wire.Object{"type": "reasoning", "id": saved.ID, "summary": append([]wire.Raw{}, saved.Summary...)}
			wire.Set(item, "encrypted_content", saved.Encrypted)
			if len(saved.Content) > 0 {
				item["content"] = saved.Content
			}
			waiting = append(waiting, item)
		case b.Type == chat.BlockOpaque:
			waiting, reasoned = nil, false
		case b.Type == chat.BlockText:
			item := wire.Object{"type": "message", "role": "assistant", "content": b.Text}
			if saved.ID != "" && (reasoned || waiting != nil) {
				item["status"] = "completed"
				item["content"] = []wire.Object{{"type": "output_text", "text": b.Text, "annotations": []string{}}}
			}
			wire.Set(item, "phase", saved.Phase)
			add(saved.ID, item)
		}
	}, func(call chat.ToolCall) {
		add(call.Opaque, wire.Object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Args})
	})
	return items
}

func inputPart(b chat.Block) wire.Object {
	switch {
	case b.Type == chat.BlockImage:
		return wire.Object{"type": "input_image", "image_url": wire.URL(b), "detail": "auto"}
	case b.Type == chat.BlockFile && b.Base64 == "":
		return wire.Object{"type": "input_file", "file_url": b.URL}
	case b.Type == chat.BlockFile:
		return wire.Merge(inlineFile(b), wire.Object{"type": "input_file"})
	}
	return wire.Object{"type": "input_text", "text": b.Text}
}
