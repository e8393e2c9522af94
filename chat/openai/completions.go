package openai

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// A Model speaks the Chat Completions API.
type Model struct{ api *completions }

// New returns a model on the Chat Completions API, which nearly every server has.
func New(config Config) (*Model, error) {
	if config.CodeExecution {
		return nil, errors.New("openai: Config.CodeExecution needs the Responses API: use NewResponses")
	}
	client, err := connect(config, wire.Completions)
	if err != nil {
		return nil, err
	}
	return &Model{&completions{config.settings(), client}}, nil
}

// Describe implements [chat.Describer].
func (m *Model) Describe() chat.Info { return m.api.client.Describe() }

// Stream implements [chat.Model].
func (m *Model) Stream(ctx context.Context, req chat.Request) iter.Seq2[chat.Chunk, error] {
	return m.api.client.Stream(ctx, req, m.api)
}

// completions is the [wire.Adapter] of Chat Completions.
type completions struct {
	settings
	client *wire.Client
}

func (a *completions) Reader() func(*wire.Reply, []byte) error { return new(chunkReader).read }

func (a *completions) Post(v *wire.Conversation) wire.Post {
	body := wire.Object{"model": a.model, "stream": true, "messages": messages(v)}
	if v.Profile.StreamOptions {
		body["stream_options"] = wire.Object{"include_usage": true}
	}
	if v.Profile.MaxCompletionTokens {
		wire.Set(body, "max_completion_tokens", v.MaxTokens)
	} else {
		wire.Set(body, "max_tokens", v.MaxTokens)
	}
	wire.Set(body, "temperature", v.Temperature)
	wire.Set(body, "reasoning_effort", a.effort)
	if len(v.Tools) > 0 {
		body["tools"] = a.tools(v)
		// An effort that the user chose stands, and the server's error tells them to use Responses.
		if a.effort == "" && !v.Profile.ReasoningWithTools {
			body["reasoning_effort"] = "none"
		}
	}
	setToolChoice(body, v.ToolChoice, wire.Object{"type": "function", "function": wire.Object{"name": v.ToolChoice}})
	if a.webSearch {
		body["web_search_options"] = wire.Object{}
	}
	if v.Schema != nil {
		body["response_format"] = wire.Object{"type": "json_schema", "json_schema": answerSchema(v)}
	}
	return wire.Post{Path: "chat/completions", Body: body}
}

type nestedFunction struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

func (a *completions) tools(v *wire.Conversation) []nestedFunction {
	tools := make([]nestedFunction, len(v.Tools))
	for i, tool := range v.Tools {
		tools[i] = nestedFunction{"function", a.function(tool, v.Profile)}
	}
	return tools
}

type message struct {
	Role             string     `json:"role"`
	Content          any        `json:"content"`
	ToolCallID       string     `json:"tool_call_id,omitzero"`
	ToolCalls        []toolCall `json:"tool_calls,omitzero"`
	ReasoningContent *string    `json:"reasoning_content,omitzero"`
	Reasoning        string     `json:"reasoning,omitzero"`
	echo
}

// An echo is what a server puts in a reply in order to see it again.
type echo struct {
	Details wire.Raw `json:"reasoning_details,omitzero"`
	Extra   wire.Raw `json:"extra_content,omitzero"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra wire.Raw `json:"extra_content,omitzero"`
}

func messages(v *wire.Conversation) []message {
	out := make([]message, 0, len(v.Messages)+1)
	if v.System != "" {
		out = append(out, message{Role: "system", Content: v.System})
	}
	// DeepSeek wants the member on every assistant message, whoever hosts it.
	alwaysReasoning := v.Profile.ReasoningContent || slices.ContainsFunc(v.Messages, func(m chat.Message) bool {
		return slices.ContainsFunc(m.Blocks, func(b chat.Block) bool { return b.Opaque == asReasoningContent })
	})
	for i := range v.Messages {
		switch m := &v.Messages[i]; m.Role {
		case chat.RoleSystem:
			out = append(out, message{Role: "system", Content: m.Text()})
		case chat.RoleUser:
			out = append(out, message{Role: "user", Content: content(m, completionPart)})
		case chat.RoleTool:
			out = append(out, message{Role: "tool", ToolCallID: m.ToolCallID, Content: resultText(m)})
		case chat.RoleAssistant:
			reply := assistant(m, v.Profile)
			if alwaysReasoning && reply.ReasoningContent == nil {
				reply.ReasoningContent = new("")
			}
			out = append(out, reply)
		}
	}
	return out
}

// standInSignature is what Gemini takes for the signature of a call that it did not make.
const standInSignature = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func assistant(m *chat.Message, profile *wire.Profile) message {
	text := m.Text()
	out := message{Role: "assistant", Content: text}
	for i := range m.Blocks {
		switch b := &m.Blocks[i]; {
		case b.Type == chat.BlockOpaque:
			out.echo = wire.Unpack[echo](b.Opaque)
		case b.Opaque == asReasoningContent:
			out.ReasoningContent = &b.Text
		case b.Opaque == asReasoning:
			out.Reasoning = b.Text
		case b.Opaque == asThinkingPart:
			parts := []wire.Object{{"type": "thinking", "thinking": []wire.Object{completionPart(chat.Text(b.Text))}}}
			if text != "" {
				parts = append(parts, completionPart(chat.Text(text)))
			}
			out.Content = parts
		}
	}
	for i, call := range m.ToolCalls {
		sent := toolCall{ID: call.ID, Type: "function", Extra: wire.Unpack[wire.Raw](call.Opaque)}
		sent.Function.Name = call.Name
		sent.Function.Arguments = call.Args
		if i == 0 && sent.Extra == nil && profile.SignedCalls {
			sent.Extra = wire.Raw(standInSignature)
		}
		out.ToolCalls = append(out.ToolCalls, sent)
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
