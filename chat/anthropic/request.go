package anthropic

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/schema"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

const (
	defaultMaxTokens = 32000 // the API needs a limit, and every model since Claude 4 allows this one
	defaultBudget    = 8000
	minBudget        = 1024

	// minCachedBytes is about the shortest prompt that any model caches.
	minCachedBytes = 2048
)

// grammar is what Anthropic's structured output takes.
var grammar = schema.Grammar{}

// An adapter is the [wire.Adapter] of the Messages API.
type adapter struct{ Config }

func (a *adapter) Reader() func(*wire.Reply, []byte) error {
	return (&reader{open: map[int]*openBlock{}}).read
}

func (a *adapter) Post(v *wire.Conversation) wire.Post {
	if v.Schema != nil && !grammar.Holds(v.Schema) {
		v.AskForSchema()
	}
	limit := cmp.Or(v.MaxTokens, max(defaultMaxTokens, a.ThinkingBudget+4096))
	history := messages(v.Messages)
	tools := a.tools(v)
	body := wire.Object{"model": a.Model, "stream": true, "max_tokens": limit, "messages": history}
	wire.Set(body, "system", v.System)
	a.markCache(body, v, tools, history)
	if tools != nil {
		body["tools"] = tools
	}
	switch v.ToolChoice {
	case chat.ToolsAuto:
	case chat.ToolsNone:
		body["tool_choice"] = wire.Object{"type": "none"}
	case chat.ToolsRequired:
		body["tool_choice"] = wire.Object{"type": "any"}
	default:
		body["tool_choice"] = wire.Object{"type": "tool", "name": v.ToolChoice}
	}

	output := wire.Object{}
	wire.Set(output, "effort", a.ReasoningEffort)
	if v.Schema != nil {
		output["format"] = wire.Object{"type": "json_schema", "schema": wire.Raw(v.Schema)}
	}
	if len(output) > 0 {
		body["output_config"] = output
	}

	post := wire.Post{Path: "v1/messages", Body: body}
	thinking := a.thinking(v, limit)
	if thinking != nil {
		body["thinking"] = thinking
	} else if a.Extra["thinking"] == nil { // the API refuses the two together
		wire.Set(body, "temperature", v.Temperature)
	}
	if thinking["block_binding"] != nil {
		post.Header = http.Header{"Anthropic-Beta": {"thinking-binding-controls-2026-08-01"}}
	}
	return post
}

type tool struct {
	Type        string      `json:"type,omitzero"` // of one of the server's own
	Name        string      `json:"name"`
	Description string      `json:"description,omitzero"`
	Schema      wire.Raw    `json:"input_schema,omitzero"`
	Strict      bool        `json:"strict,omitzero"`
	Cache       wire.Object `json:"cache_control,omitzero"`
}

func (a *adapter) tools(v *wire.Conversation) []tool {
	var tools []tool
	for _, spec := range v.Tools {
		t := tool{Name: spec.Name, Description: spec.Description, Schema: wire.Raw(spec.Schema)}
		if a.StrictTools && v.Profile.ToolSchemas == chat.SchemasFull {
			if tight, ok := grammar.Tighten(spec.Schema); ok {
				t.Schema = tight
				t.Strict = true
			}
		}
		tools = append(tools, t)
	}
	if a.WebSearch {
		tools = append(tools, tool{Type: "web_search_20250305", Name: "web_search"})
	}
	if a.CodeExecution {
		tools = append(tools, tool{Type: "code_execution_20250825", Name: "code_execution"})
	}
	return tools
}

// markCache says what to cache. The cache is read only up to where a mark was,
// so the tools and the instructions, which other threads share, have their own.
// That makes at most the four marks that are allowed.
func (a *adapter) markCache(body wire.Object, v *wire.Conversation, tools []tool, history []message) {
	if a.Cache == CacheOff {
		return
	}
	mark := wire.Object{"type": "ephemeral"}
	wire.Set(mark, "ttl", a.Cache)

	size := 0
	for _, t := range tools {
		size += len(t.Name) + len(t.Description) + len(t.Schema)
	}
	if size >= minCachedBytes {
		tools[len(tools)-1].Cache = mark
	}
	if v.System != "" && size+len(v.System) >= minCachedBytes {
		system := make([]block, len(v.Instructions))
		for i, text := range v.Instructions {
			system[i] = block{Type: "text", Text: text}
		}
		system[0].Cache = mark
		system[len(system)-1].Cache = mark
		body["system"] = system
	}

	switch {
	case a.Cache == CacheAuto && len(v.Tools) == 0 && len(v.Messages) <= 1:
	case !v.Profile.OnCloud: // the clouds take no mark on the whole request
		body["cache_control"] = mark
	case len(history) > 0:
		last := history[len(history)-1].Content
		if b, ok := last[len(last)-1].(*block); ok && b.Thinking == nil {
			b.Cache = mark
		}
	}
}

// thinking returns the request's member of that name, or nil.
func (a *adapter) thinking(v *wire.Conversation, limit int) wire.Object {
	p := v.Profile
	asked := a.Thinking || a.ThinkingBudget > 0
	budgeted := asked && p.ThinkingBudget && (a.ThinkingBudget > 0 || !p.AdaptiveThinking)
	bound := p.BoundThinking && slices.ContainsFunc(v.Messages, thought)
	var thinking wire.Object
	switch {
	case budgeted:
		// A budget yields to what the API refuses to combine it with.
		budget := cmp.Or(a.ThinkingBudget, defaultBudget)
		if v.Forces() || budget >= limit || !turnThought(v.Messages) {
			return nil
		}
		thinking = wire.Object{"type": "enabled", "budget_tokens": budget}
	case asked:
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
		redacted := b.Type == chat.BlockOpaque && strings.Contains(b.Opaque, `"redacted_thinking"`)
		return redacted || b.Type == chat.BlockReasoning && b.Opaque != ""
	})
}

// turnThought reports whether the tool calls in progress, if any, began with
// thinking. They did not if another provider made them.
func turnThought(history chat.Messages) bool {
	began := true
	for i := len(history) - 1; i > 0; i-- {
		m := history[i]
		if m.Role != chat.RoleAssistant {
			continue
		}
		if len(m.ToolCalls) == 0 {
			break
		}
		began = thought(m)
		if history[i-1].Role != chat.RoleTool {
			break
		}
	}
	return began
}
