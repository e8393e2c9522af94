package anthropic

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const (
	defaultMaxTokens = 32000 // the API needs a limit, and every model since Claude 4 allows this one
	minBudget        = 1024
)

func (m *Model) body(c *wire.Conversation) wire.Object {
	limit := cmp.Or(c.MaxTokens, max(defaultMaxTokens, m.config.ThinkingBudget+4096))
	body := wire.Object{"model": m.config.Model, "stream": true, "max_tokens": limit, "messages": messages(c.Messages)}
	wire.Set(body, "system", c.System)
	wire.Set(body, "temperature", c.Temperature)
	if thinking := m.thinking(c, limit); thinking != nil {
		body["thinking"] = thinking
	}
	if cache := m.config.Cache; cache != CacheOff && (cache != CacheAuto || len(c.Tools) > 0 || len(c.Messages) > 1) {
		control := wire.Object{"type": "ephemeral"}
		wire.Set(control, "ttl", cache)
		body["cache_control"] = control
	}

	output := wire.Object{}
	wire.Set(output, "effort", m.config.ReasoningEffort)
	if c.Schema != nil {
		output["format"] = wire.Object{"type": "json_schema", "schema": wire.Raw(c.Schema)}
	}
	if len(output) > 0 {
		body["output_config"] = output
	}

	var tools []wire.Object
	for _, spec := range c.Tools {
		tool := wire.Object{"name": spec.Name, "input_schema": wire.Raw(spec.Schema)}
		wire.Set(tool, "description", spec.Description)
		tools = append(tools, tool)
		body["tools"] = tools
	}
	switch c.ToolChoice {
	case chat.ToolsAuto:
	case chat.ToolsNone:
		body["tool_choice"] = wire.Object{"type": "none"}
	case chat.ToolsRequired:
		body["tool_choice"] = wire.Object{"type": "any"}
	default:
		body["tool_choice"] = wire.Object{"type": "tool", "name": c.ToolChoice}
	}
	return body
}

// thinking returns the request's member of that name, or nil.
func (m *Model) thinking(c *wire.Conversation, limit int) wire.Object {
	bound := !unbound.MatchString(m.config.Model) && slices.ContainsFunc(c.Messages, thought)
	var thinking wire.Object
	switch budget := m.config.ThinkingBudget; {
	case budget > 0:
		// A budget yields to what the API refuses to combine it with.
		forced := c.ToolChoice != chat.ToolsAuto && c.ToolChoice != chat.ToolsNone
		if forced || budget >= limit || !turnThought(c.Messages) {
			return nil
		}
		thinking = wire.Object{"type": "enabled", "budget_tokens": budget}
	case m.config.Thinking:
		thinking = wire.Object{"type": "adaptive", "display": "summarized"}
	case bound: // recent models think unasked
		thinking = wire.Object{"type": "adaptive"}
	default:
		return nil
	}
	if bound {
		// Otherwise any trim, summary, edit or handoff would fail the request.
		thinking["block_binding"] = wire.Object{"prefix_mismatch_behavior": "drop_block"}
	}
	return thinking
}

// thought reports whether a message has signed or redacted thinking.
func thought(m chat.Message) bool {
	return slices.ContainsFunc(m.Blocks, func(b chat.Block) bool {
		return b.Type == chat.BlockReasoning && b.Opaque != "" || b.Type == chat.BlockOpaque && strings.Contains(b.Opaque, `"redacted_thinking"`)
	})
}

// turnThought reports whether the tool calls in progress, if any, began with
// thinking. They did not if another provider made them.
func turnThought(messages chat.Messages) bool {
	ok := true
	for i := len(messages) - 1; i > 0; i-- {
		if m := messages[i]; m.Role == chat.RoleAssistant {
			if len(m.ToolCalls) == 0 {
				break
			}
			if ok = thought(m); messages[i-1].Role != chat.RoleTool {
				break
			}
		}
	}
	return ok
}

type message struct {
	Role    string `json:"role"`
	Content []any  `json:"content"`
}

// messages joins neighbours of one side, which puts all results in one turn.
func messages(history chat.Messages) []message {
	var out []message
	for _, m := range history {
		role, content := "user", blocks(m)
		switch m.Role {
		case chat.RoleAssistant:
			role = "assistant"
		case chat.RoleTool:
			result := wire.Object{"type": "tool_result", "tool_use_id": m.ToolCallID}
			wire.Set(result, "is_error", m.IsError)
			if content == nil && m.IsError { // a failure may not be empty
				content = []any{wire.Object{"type": "text", "text": "The tool failed."}}
			}
			if content != nil {
				result["content"] = content
			}
			content = []any{result}
		}
		switch last := len(out) - 1; {
		case content == nil:
		case last < 0 || out[last].Role != role:
			out = append(out, message{role, content})
		case role == "assistant": // joined, a later one's thinking would be out of place
			out = append(out, message{"user", blocks(wire.Filler(chat.RoleUser))}, message{role, content})
		default:
			out[last].Content = append(out[last].Content, content...)
		}
	}
	return out
}

func blocks(m chat.Message) (out []any) {
	wire.InOrder(m, func(b chat.Block) {
		switch {
		case b.Type == chat.BlockText && strings.TrimSpace(b.Text) != "":
			out = append(out, wire.Object{"type": "text", "text": b.Text})
		case b.Type == chat.BlockReasoning && b.Opaque != "":
			out = append(out, wire.Object{"type": "thinking", "thinking": b.Text, "signature": b.Opaque})
		case b.Type == chat.BlockImage:
			out = append(out, wire.Object{"type": "image", "source": source(b)})
		case b.Type == chat.BlockFile:
			document := wire.Object{"type": "document", "source": source(b)}
			wire.Set(document, "title", b.Filename)
			out = append(out, document)
		case b.Type == chat.BlockOpaque:
			if raw := wire.Unpack[wire.Raw](b.Opaque); raw != nil {
				out = append(out, raw)
			}
		}
	}, func(call chat.ToolCall) {
		out = append(out, wire.Object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": wire.Raw(call.Args)})
	})
	return out
}

func source(b chat.Block) wire.Object {
	if b.Base64 == "" {
		return wire.Object{"type": "url", "url": b.URL}
	}
	return wire.Object{"type": "base64", "media_type": b.MIMEType, "data": b.Base64}
}
