package openai

import (
	"cmp"
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"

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

// noSchemas are OpenAI's models from before structured output.
var noSchemas = regexp.MustCompile(`^gpt-(3|4$|4-)`)

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info { return m.server.describe() }

func (s *server) describe() chat.Info {
	info := chat.Info{Provider: s.wire.Provider, Model: s.model}
	switch info.Provider {
	case "openai":
		info.Schemas = !noSchemas.MatchString(s.model)
		info.SchemasWithTools = info.Schemas
	case "mistral", "ollama", "xai":
		info.Schemas = true
	}
	return info
}

var mistralCallID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Delta, error] {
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

// addTools serves both APIs, which differ in how they wrap a function.
func addTools(body wire.Object, c *wire.Conversation, wrap func(wire.Object) wire.Object) {
	var tools []wire.Object
	for _, tool := range c.Tools {
		function := wire.Object{"name": tool.Name, "parameters": wire.Raw(tool.Schema)}
		wire.Set(function, "description", tool.Description)
		tools = append(tools, wrap(function))
		body["tools"] = tools
	}
	switch c.ToolChoice {
	case chat.ToolsAuto:
	case chat.ToolsNone:
		body["tool_choice"] = "none"
	case chat.ToolsRequired:
		body["tool_choice"] = "required"
	default:
		body["tool_choice"] = wrap(wire.Object{"name": c.ToolChoice})
	}
}

// answerSchema is strict where that leaves the schema's meaning alone.
func answerSchema(c *wire.Conversation) wire.Object {
	strict := wire.Closed(c.Schema, true, "minimum", "maximum", "minItems", "maxItems", "pattern")
	return wire.Object{"name": "answer", "schema": wire.Raw(c.Schema), "strict": strict}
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

// resultText marks a failure in words, since these APIs have no flag for it.
func resultText(m chat.Message) string {
	text := paragraphs(m.Blocks)
	if m.IsError && !strings.HasPrefix(strings.ToLower(text), "error") {
		return "Error: " + text
	}
	return text
}

func paragraphs(blocks []chat.Block) string {
	var texts []string
	for _, b := range blocks {
		if b.Type == chat.BlockText {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// content is a string where it can be, as some servers take nothing else.
func content(blocks []chat.Block, part func(chat.Block) wire.Object) any {
	if !slices.ContainsFunc(blocks, wire.IsMedia) {
		return paragraphs(blocks)
	}
	parts := make([]wire.Object, len(blocks))
	for i, b := range blocks {
		parts[i] = part(b)
	}
	return parts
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

func inlineFile(b chat.Block) wire.Object {
	return wire.Object{"filename": cmp.Or(b.Filename, "document.pdf"), "file_data": wire.URL(b)}
}
