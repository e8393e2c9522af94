package models_test

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"
)

const (
	geminiName      = `[A-Za-z_][\w.:-]{0,127}`
	geminiSignature = "c2lnbmVk"
)

// gemini is streamGenerateContent with a Gemini 3 model.
func (s *strict) gemini(r *http.Request, body gjson.Result) []object {
	need(r.URL.String() == "/v1beta/models/gemini-3-pro:streamGenerateContent?alt=sse", "wrong URL %s", r.URL)
	need(r.Header.Get("X-Goog-Api-Key") == testKey, "wrong key")
	only(body, "contents systemInstruction generationConfig tools toolConfig")
	only(body.Get("generationConfig"), "maxOutputTokens temperature thinkingConfig responseMimeType responseJsonSchema")
	a := ask{schema: body.Get("generationConfig.responseJsonSchema").Exists()}
	need(!a.schema || body.Get("generationConfig.responseMimeType").Str == "application/json", "a schema needs a MIME type")
	for _, function := range body.Get("tools.0.functionDeclarations").Array() {
		only(function, "name description parametersJsonSchema")
		matches(geminiName, function.Get("name"))
		commonSchemaRules(function.Get("parametersJsonSchema"))
		a.tools = append(a.tools, function.Get("name").Str)
	}

	var waiting []gjson.Result
	previous := "model"
	for _, turn := range body.Get("contents").Array() {
		matches("(user|model)", turn.Get("role"))
		parts := turn.Get("parts").Array()
		need(len(parts) > 0, "a turn is empty")
		results := turn.Get("parts.#.functionResponse").Array()
		need(len(results) == len(waiting), "%d responses to %d calls", len(results), len(waiting))
		for i, result := range results {
			need(result.Get("name").Str == waiting[i].Get("name").Str && result.Get("id").Str == waiting[i].Get("id").Str, "a response answers no call")
			need(result.Get("response").IsObject(), "a response must be an object")
			a.results = append(a.results, result.Get("response.output").Str)
		}
		waiting = nil
		for _, p := range parts {
			only(p, "text thought thoughtSignature functionCall functionResponse inlineData fileData")
			matches("(|"+geminiSignature+"|skip_thought_signature_validator)", p.Get("thoughtSignature"))
			if call := p.Get("functionCall"); call.Exists() {
				need(previous == "user", "a call must follow a user's turn")
				need(waiting != nil || p.Get("thoughtSignature").Exists(), "a call lacks its thoughtSignature")
				need(call.Get("args").IsObject(), "args must be an object")
				matches(geminiName, call.Get("name"))
				waiting = append(waiting, call)
			}
			if text := p.Get("text"); text.Exists() {
				need(text.Str != "" || p.Get("thoughtSignature").Exists(), "a part is empty")
				a.text, a.results = text.Str, nil
			}
		}
		previous = turn.Get("role").Str
	}
	need(previous == "user" && waiting == nil, "the last turn must be the user's")

	text, calls := a.answer()
	var parts []object
	for _, name := range calls {
		parts = append(parts, object{"functionCall": object{"id": fmt.Sprint("g", s.id()), "name": name, "args": json.RawMessage(callArgs)}})
	}
	if parts == nil {
		parts = []object{{"text": text}, {"text": "", "thoughtSignature": geminiSignature}}
	} else {
		parts[0]["thoughtSignature"] = geminiSignature
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}}}}
}
