package openai

import (
	"context"
	"iter"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// A Model speaks the Chat Completions API.
type Model struct{ server *server }

// New returns a model on the Chat Completions API, which nearly every server has.
func New(config Config) (*Model, error) {
	s, err := connect(config)
	if err != nil {
		return nil, err
	}
	return &Model{s}, nil
}

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info { return m.server.describe() }

var mistralCallID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	s := m.server
	return s.wire.Stream(ctx, func() (wire.Call, error) {
		dialect := wire.Dialect{
			Provider: s.wire.Provider,
			Schema:   s.describe().Holds(req),
			Accepts:  func(b chat.Block) bool { return wire.IsPicture(b) || wire.IsPDF(b) && b.Base64 != "" },
		}
		if dialect.Provider == "mistral" {
			dialect.CallID, dialect.UserAtEnds = mistralCallID, true
		}
		c, err := wire.Prepare(req, dialect)
		if err != nil {
			return wire.Call{}, err
		}
		send, err := s.post("chat/completions", m.body(c))
		return wire.Call{Conversation: c, Send: send, Read: new(chunkReader).read}, err
	})
}

func (m *Model) body(c *wire.Conversation) wire.Object {
	s := m.server
	body := wire.Object{"model": s.model, "stream": true, "messages": m.messages(c)}
	if s.wire.Provider != "mistral" { // which sends usage unasked, and refuses unknown members
		body["stream_options"] = wire.Object{"include_usage": true}
	}
	if s.wire.Provider == "openai" {
		wire.Set(body, "max_completion_tokens", c.MaxTokens)
	} else {
		wire.Set(body, "max_tokens", c.MaxTokens)
	}
	wire.Set(body, "temperature", c.Temperature)
	wire.Set(body, "reasoning_effort", s.effort)

	nested := func(function wire.Object) wire.Object { return wire.Object{"type": "function", "function": function} }
	addTools(body, c, nested)
	if c.Schema != nil {
		body["response_format"] = wire.Object{"type": "json_schema", "json_schema": answerSchema(c)}
	}
	return body
}

func (m *Model) messages(c *wire.Conversation) []wire.Object {
	provider := m.server.wire.Provider
	out := make([]wire.Object, 0, len(c.Messages)+1)
	add := func(message wire.Object) {
		if provider == "mistral" && message["role"] == "user" && len(out) > 0 && out[len(out)-1]["role"] == "tool" {
			out = append(out, assistant(wire.Filler(chat.RoleAssistant), false))
		}
		out = append(out, message)
	}
	if c.System != "" {
		add(wire.Object{"role": "system", "content": c.System})
	}
	// DeepSeek wants the member on every assistant message, whoever hosts it.
	alwaysReasoning := provider == "deepseek" || slices.ContainsFunc(c.Messages, func(m chat.Message) bool {
		return slices.ContainsFunc(m.Blocks, func(b chat.Block) bool { return b.Opaque == asReasoningContent })
	})
	var attached []chat.Block // a tool's result can be only text, so the rest follows the results
	for i, message := range c.Messages {
		switch message.Role {
		case chat.RoleSystem:
			add(wire.Object{"role": "system", "content": message.Text()})
		case chat.RoleUser:
			add(wire.Object{"role": "user", "content": content(message.Blocks, completionPart)})
		case chat.RoleAssistant:
			add(assistant(message, alwaysReasoning))
		case chat.RoleTool:
			add(wire.Object{"role": "tool", "tool_call_id": message.ToolCallID, "content": resultText(message)})
			for _, b := range message.Blocks {
				if wire.IsMedia(b) {
					attached = append(attached, chat.Text("From the result of call "+message.ToolCallID+":"), b)
				}
			}
			if attached != nil && (i+1 == len(c.Messages) || c.Messages[i+1].Role != chat.RoleTool) {
				add(wire.Object{"role": "user", "content": content(attached, completionPart)})
				attached = nil
			}
		}
	}
	return out
}

func assistant(m chat.Message, alwaysReasoning bool) wire.Object {
	out := wire.Object{}
	if alwaysReasoning {
		out[asReasoningContent] = ""
	}
	var content any = m.Text()
	for _, b := range m.Blocks {
		switch {
		case b.Type == chat.BlockOpaque:
			for name, value := range wire.Unpack[map[string]wire.Raw](b.Opaque) {
				if name == "reasoning_details" || name == "extra_content" {
					out[name] = value
				}
			}
		case b.Opaque == asReasoningContent, b.Opaque == asReasoning:
			out[b.Opaque] = b.Text
		case b.Opaque == asThinkingPart:
			parts := []wire.Object{{"type": "thinking", "thinking": []wire.Object{completionPart(chat.Text(b.Text))}}}
			if text := m.Text(); text != "" {
				parts = append(parts, completionPart(chat.Text(text)))
			}
			content = parts
		}
	}
	out["role"], out["content"] = "assistant", content
	var calls []wire.Object
	for _, call := range m.ToolCalls {
		o := wire.Object{"id": call.ID, "type": "function", "function": wire.Object{"name": call.Name, "arguments": call.Args}}
		if extra := wire.Unpack[wire.Raw](call.Opaque); extra != nil {
			o["extra_content"] = extra
		}
		calls = append(calls, o)
		out["tool_calls"] = calls
	}
	return out
}

func completionPart(b chat.Block) wire.Object {
	switch b.Type {
	case chat.BlockImage:
		return wire.Object{"type": "image_url", "image_url": wire.Object{"url": wire.URL(b)}}
	case chat.BlockFile:
		return wire.Object{"type": "file", "file": inlineFile(b)}
	}
	return wire.Object{"type": "text", "text": b.Text}
}
