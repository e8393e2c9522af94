package models_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const openAIName = `[\w-]{1,64}`

func openAITool(a *ask, function gjson.Result) {
	matches(openAIName, function.Get("name"))
	need(function.Get("parameters.type").Str == "object" && function.Get("parameters.properties").IsObject(), "parameters must be an object with properties")
	commonSchemaRules(function.Get("parameters"))
	if function.Get("strict").Bool() {
		closedSchema(function.Get("parameters"), true)
	}
	a.tools = append(a.tools, function.Get("name").Str)
}

func openAIFormat(a *ask, format gjson.Result) {
	if a.schema = format.Exists(); a.schema {
		matches(openAIName, format.Get("name"))
		if format.Get("strict").Bool() {
			closedSchema(format.Get("schema"), true)
		}
	}
}

// completions is Chat Completions, as the server that s.wire names has it. The
// one named "unknown" has a model without vision, and a strict chat template.
func (s *strict) completions(r *http.Request, body gjson.Result) []object {
	need(r.URL.Path == "/chat/completions" && r.Header.Get("Authorization") == "Bearer "+testKey, "wrong path or key")
	only(body, "model messages stream tools tool_choice temperature reasoning_effort "+map[string]string{
		"openai-chat": "max_completion_tokens stream_options response_format",
		"deepseek":    "max_tokens stream_options thinking",
		"mistral":     "max_tokens response_format",
		"ollama":      "max_tokens stream_options response_format",
		"gemini-chat": "max_tokens stream_options",
		"unknown":     "max_tokens stream_options",
	}[s.wire])
	var a ask
	for _, tool := range body.Get("tools").Array() {
		openAITool(&a, tool.Get("function"))
		if s.wire == "ollama" || s.wire == "gemini-chat" {
			plainSchemaRules(tool.Get("function.parameters"))
		}
	}
	need(a.tools != nil || !body.Get("tool_choice").Exists(), "tool_choice needs tools")
	openAIFormat(&a, body.Get("response_format.json_schema"))

	if s.wire == "unknown" {
		templateRules(body.Get("messages").Array())
	}

	var waiting []string
	var previous string
	for _, m := range body.Get("messages").Array() {
		role := m.Get("role").Str
		need(role == "tool" || len(waiting) == 0, "calls %v are unanswered", waiting)
		need(s.wire != "mistral" || role != "user" || previous != "tool", "a user message follows a tool's")
		switch previous = role; role {
		case "system":
		case "user":
			for _, part := range m.Get("content.#.type").Array() {
				matches("(text|image_url|file)", part)
				need(s.wire != "ollama" || part.Str != "file", "invalid message format")
				need(s.wire != "unknown" || part.Str == "text", "bad input")
			}
			a.text, a.results = m.Get("content").Str, nil
		case "tool":
			i := slices.Index(waiting, m.Get("tool_call_id").Str)
			need(i >= 0, "a result answers no call")
			need(m.Get("content").Type == gjson.String, "a result must be text")
			waiting, a.results = slices.Delete(waiting, i, i+1), append(a.results, m.Get("content").Str)
		case "assistant":
			if s.wire == "deepseek" {
				need(a.tools == nil || m.Get("reasoning_content").Type == gjson.String, "reasoning_content must be passed back")
			} else {
				only(m, "role content tool_calls")
			}
			need(m.Get("content").Str != "" || m.Get("tool_calls.0").Exists(), "an assistant message is empty")
			need(s.wire != "gemini-chat" || !m.Get("tool_calls.0").Exists() || m.Get("tool_calls.0.extra_content.google").Exists(), "a call lacks its signature")
			for _, call := range m.Get("tool_calls").Array() {
				matches(map[bool]string{true: `[a-zA-Z0-9]{9}`, false: `.{1,40}`}[s.wire == "mistral"], call.Get("id"))
				matches(openAIName, call.Get("function.name"))
				need(gjson.Valid(call.Get("function.arguments").Str), "arguments must be JSON")
				need(!slices.Contains(waiting, call.Get("id").Str), "a call ID is repeated")
				waiting = append(waiting, call.Get("id").Str)
			}
		default:
			need(false, "unknown role %q", role)
		}
	}
	need(len(waiting) == 0, "calls %v are unanswered", waiting)
	need(previous != "" && (s.wire != "mistral" || previous != "assistant"), "nothing to answer")

	var events []object
	delta := func(d object) { events = append(events, object{"choices": []object{{"delta": d}}}) }
	if s.wire == "deepseek" {
		delta(object{"reasoning_content": "Thinking."})
	}
	text, calls := a.answer()
	delta(object{"content": text})
	for i, name := range calls {
		delta(object{"tool_calls": []object{{"index": i, "id": fmt.Sprintf("call%05d", s.id()), "function": object{"name": name}}}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": callArgs}}}})
	}
	return append(events, object{"choices": []object{{"finish_reason": "stop"}}})
}

// templateRules are those of Mistral's and Gemma's chat templates: apart from
// calls and results, the user and the model take turns.
func templateRules(messages []gjson.Result) {
	turn := 0
	for i, m := range messages {
		role := m.Get("role").Str
		if role == "tool" || m.Get("tool_calls").Exists() || role == "system" && i == 0 {
			continue
		}
		need(role == []string{"user", "assistant"}[turn%2], "bad input")
		turn++
	}
}

// responses is the Responses API. The items of one reply share the number in their IDs.
func (s *strict) responses(r *http.Request, body gjson.Result) []object {
	need(r.URL.Path == "/responses" && r.Header.Get("Authorization") == "Bearer "+testKey, "wrong path or key")
	only(body, "model input instructions stream store include tools tool_choice temperature max_output_tokens reasoning text")
	need(body.Get("store").Raw == "false", "this organisation cannot store")
	need(!body.Get("include").Exists() || !strings.HasPrefix(body.Get("model").Str, "gpt-4"), "encrypted content is not supported")
	var a ask
	for _, tool := range body.Get("tools").Array() {
		need(tool.Get("strict").Exists(), "the schema would be tightened")
		openAITool(&a, tool)
	}
	openAIFormat(&a, body.Get("text.format"))

	answered := map[string]bool{}
	reasoned := map[string]bool{}
	items := body.Get("input").Array()
	need(len(items) > 0, "no input")
	for i, item := range items {
		id, call := item.Get("id").Str, item.Get("call_id")
		kind, reply, _ := strings.Cut(id, "_")
		reply, _, _ = strings.Cut(reply, "_")
		need(id == "" || kind == "rs" || reasoned[reply], "item %s came without its reasoning", id)
		switch item.Get("type").Str {
		case "reasoning":
			need(item.Get("summary").IsArray() && item.Get("encrypted_content").Str == "sealed "+id, "reasoning %s is not as it was", id)
			need(i+1 < len(items) && strings.Contains(items[i+1].Get("id").Str, "_"+reply+"_"), "reasoning came without its following item")
			reasoned[reply] = true
		case "function_call":
			matches(openAIName, item.Get("name"))
			matches(`.{1,64}`, call)
			_, repeated := answered[call.Str]
			need(!repeated, "a call ID is repeated")
			answered[call.Str] = false
		case "function_call_output":
			done, called := answered[call.Str]
			need(called && !done && item.Get("output").Exists(), "an output answers no call")
			answered[call.Str], a.results = true, append(a.results, item.Get("output").Str)
		default:
			user := item.Get("role").Str != "assistant"
			for _, part := range item.Get("content.#.type").Array() {
				matches(map[bool]string{true: "input_(text|image|file)", false: "output_text"}[user], part)
			}
			if user {
				a.text, a.results = item.Get("content").Str, nil
			}
		}
	}
	for id, done := range answered {
		need(done, "call %s is unanswered", id)
	}

	n := s.id()
	var events []object
	done := func(item object) {
		events = append(events, object{"type": "response.output_item.done", "output_index": len(events), "item": item})
	}
	if body.Get("include.0").Str == "reasoning.encrypted_content" {
		id := fmt.Sprint("rs_", n)
		done(object{"type": "reasoning", "id": id, "summary": []object{}, "encrypted_content": "sealed " + id})
	}
	text, calls := a.answer()
	if text != "" {
		done(object{"type": "message", "id": fmt.Sprintf("msg_%d_0", n), "phase": "final_answer", "content": []object{{"type": "output_text", "text": text}}})
	}
	for i, name := range calls {
		done(object{"type": "function_call", "id": fmt.Sprintf("fc_%d_%d", n, i), "call_id": fmt.Sprint("call_", s.id()), "name": name, "arguments": callArgs})
	}
	return append(events, object{"type": "response.completed", "response": object{"status": "completed"}})
}
