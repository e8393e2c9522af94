package models_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// anthropic is the Messages API with a model that thinks unasked, and signs
// its thinking with every byte of the request before it.
func (s *strict) anthropic(r *http.Request, body gjson.Result) []object {
	need(r.URL.Path == "/v1/messages" && r.Header.Get("X-Api-Key") == testKey, "wrong path or key")
	need(r.Header.Get("Anthropic-Version") == "2023-06-01", "no version")
	only(body, "model messages system stream max_tokens temperature thinking cache_control output_config tools tool_choice")
	need(body.Get("max_tokens").Int() > 0, "max_tokens is required")
	lenient := body.Get("thinking.block_binding.prefix_mismatch_behavior").Str == "drop_block"
	need(!lenient || r.Header.Get("Anthropic-Beta") == "thinking-binding-controls-2026-08-01", "block_binding is a beta")
	need(!body.Get("thinking").Exists() || !body.Get("temperature").Exists(), "temperature may only be set to 1 when thinking is enabled")
	need(strings.Count(body.Raw, `"cache_control":{`) <= 4, "there are over four cache marks")
	budget := body.Get("thinking.budget_tokens")
	if budget.Exists() {
		need(budget.Int() >= 1024 && budget.Int() < body.Get("max_tokens").Int(), "the budget is out of range")
		matches("(|auto|none)", body.Get("tool_choice.type"))
	}
	var a ask
	for _, tool := range body.Get("tools").Array() {
		matches(`[\w-]{1,128}`, tool.Get("name"))
		need(tool.Get("input_schema.type").Str == "object", "input_schema must be an object")
		commonSchemaRules(tool.Get("input_schema"))
		for name := range tool.Get("input_schema.properties").Map() {
			matches(`[\w.-]{1,64}`, gjson.Result{Str: name})
		}
		if tool.Get("strict").Bool() {
			closedSchema(tool.Get("input_schema"), false)
		}
		a.tools = append(a.tools, tool.Get("name").Str)
	}
	closedSchema(body.Get("output_config.format.schema"), false)
	a.schema = body.Get("output_config.format").Exists() || strings.Contains(body.Get("system").Raw, "nothing but JSON")

	prefix := sha256.New()
	fmt.Fprint(prefix, body.Get("system").Raw, body.Get("tools").Raw)
	signature := func() string { return fmt.Sprintf("signed %x", prefix.Sum(nil)) }
	var waiting []string
	var opening string // the first block of the tool loop in progress
	used := map[string]bool{}
	messages := body.Get("messages").Array()
	for i, m := range messages {
		need(m.Get("role").Str == []string{"user", "assistant"}[i%2], "roles must alternate, from user")
		blocks := m.Get("content").Array()
		need(len(blocks) > 0, "a message is empty")
		need(len(blocks) >= len(waiting), "calls %v are unanswered", waiting)
		for j, id := range waiting {
			need(blocks[j].Get("tool_use_id").Str == id, "call %s is unanswered", id)
		}
		results := len(waiting)
		waiting = nil
		for j, b := range blocks {
			switch b.Get("type").Str {
			case "text":
				need(strings.TrimSpace(b.Get("text").Str) != "", "a text block is blank")
				a.text, a.results = b.Get("text").Str, nil
				if i%2 == 0 || !m.Get(`content.#(type=="tool_use")`).Exists() {
					opening = ""
				}
			case "thinking":
				need(b.Get("thinking").Exists() && strings.HasPrefix(b.Get("signature").Str, "signed "), "invalid signature")
				if b.Get("signature").Str != signature() && !strings.Contains(body.Get("model").Str, "-4-") {
					need(lenient, "a thinking block is from another conversation")
					s.unbound++
				}
			case "tool_use":
				matches(`[\w-]+`, b.Get("id"))
				matches(`[\w-]{1,128}`, b.Get("name"))
				need(b.Get("input").IsObject() && !used[b.Get("id").Str], "input must be an object, and IDs unique")
				if opening == "" {
					opening = blocks[0].Get("type").Str
				}
				used[b.Get("id").Str], waiting = true, append(waiting, b.Get("id").Str)
			case "tool_result":
				need(j < results, "a result answers no call")
				need(!b.Get("is_error").Bool() || b.Get("content.0").Exists(), "a failure is empty")
				for _, text := range b.Get("content.#.text").Array() {
					need(strings.TrimSpace(text.Str) != "", "a text block is blank")
				}
				a.results = append(a.results, b.Get("content.0.text").Str)
			default:
				matches("(image|document)", b.Get("type"))
				matches("(|image/(png|jpeg|gif|webp)|application/pdf)", b.Get("source.media_type"))
			}
		}
		fmt.Fprint(prefix, m.Raw)
	}
	need(!budget.Exists() || opening == "" || opening == "thinking", "a tool loop must start with thinking")
	need(len(messages)%2 == 1, "the last message must be the user's")

	events := []object{{"type": "message_start", "message": object{"usage": object{"input_tokens": 1}}}}
	block := func(start, delta object) {
		index := len(events) / 3
		events = append(events,
			object{"type": "content_block_start", "index": index, "content_block": start},
			object{"type": "content_block_delta", "index": index, "delta": delta},
			object{"type": "content_block_stop", "index": index})
	}
	block(object{"type": "thinking", "thinking": "Thinking."}, object{"type": "signature_delta", "signature": signature()})
	text, calls := a.answer()
	block(object{"type": "text"}, object{"type": "text_delta", "text": text})
	for _, name := range calls {
		block(object{"type": "tool_use", "id": fmt.Sprint("toolu_", s.id()), "name": name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": callArgs})
	}
	return append(events, object{"type": "message_delta", "delta": object{"stop_reason": "end_turn"}}, object{"type": "message_stop"})
}
