package models_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
)

var (
	dialects = append(slices.Clone(wires), "deepseek", "mistral")

	// allDialects adds the servers that take less than a scenario needs.
	allDialects = append(slices.Clone(dialects), "ollama", "gemini-chat", "unknown")

	// opaqueData is found in what each strict server wants to see again.
	opaqueData = map[string]string{"openai-responses": "sealed rs_", "anthropic": "signed ", "gemini": geminiSignature, "deepseek": "Thinking."}

	oddTools = []chat.ToolSpec{
		{Name: "天气.now", Schema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}}}`)},
		{Name: "3" + strings.Repeat("long/", 40)},
	}
)

func eachDialect(t *testing.T, test func(*testing.T, *strict)) {
	for _, wire := range dialects {
		t.Run(wire, func(t *testing.T) { test(t, newStrict(t, wire)) })
	}
}

func generate(t *testing.T, model chat.Model, req chat.Request) chat.Message {
	t.Helper()
	reply, err := chat.Generate(t.Context(), model, req)
	check(t, err)
	return reply
}

// expect compares parts of a request, given by gjson paths, with their JSON.
func expect(t *testing.T, request gjson.Result, parts map[string]string) {
	t.Helper()
	for path, want := range parts {
		equal(t, path, request.Get(path).Raw, want)
	}
}

func TestToolNamesAreMappedAndRestored(t *testing.T) {
	eachDialect(t, func(t *testing.T, s *strict) {
		req := chat.Request{Messages: chat.Messages{chat.User("use tools")}, Tools: oddTools}
		reply := generate(t, s.model(), req)
		calls := reply.ToolCalls
		equal(t, "names", []string{calls[0].Name, calls[1].Name}, []string{oddTools[0].Name, oddTools[1].Name})

		req.Messages = checkpointed(t, append(req.Messages, reply, calls[1].Result("two"), calls[0].Result("one")))
		equal(t, "answer", generate(t, s.model(), req).Text(), "Results: one, two")
		equal(t, "thinking blocks dropped", s.unbound, 0)
	})
}

// Whatever is done to a thread, and whichever provider takes the next turn,
// the request is accepted and leaves the thread alone.
func TestAnyHistoryIsAccepted(t *testing.T) {
	var models []chat.Model
	var known []*strict // these must never have to refuse a request
	for _, wire := range allDialects {
		s := newStrict(t, wire)
		models = append(models, s.model())
		if wire != "unknown" {
			known = append(known, s)
		}
	}
	defer func() {
		for _, s := range known {
			equal(t, s.wire+" refused", s.refusals, nil)
		}
	}()
	budgeted := anthropic.Config{Model: "claude-sonnet-4-5", APIKey: testKey, BaseURL: newStrict(t, "anthropic").URL, ThinkingBudget: 2000}
	models = append(models, must(anthropic.New(budgeted)))
	picture := chat.Image("image/png", []byte("png"))
	document := chat.File("a.pdf", "application/pdf", []byte("pdf"))
	oddities := chat.Messages{
		chat.User(""), chat.User(" \n"), chat.User("use tools"), chat.System("Be brief."),
		{Role: chat.RoleSystem, Blocks: []chat.Block{picture}}, {Role: chat.RoleAssistant, Blocks: []chat.Block{picture}},
		chat.Assistant(""), chat.Assistant("An aside."), chat.ToolCall{ID: "stray"}.Result("stray"),
		chat.Assistant("", chat.ToolCall{Name: "no id"}, chat.ToolCall{Name: "no id", Args: `{"cut`}),
		chat.Assistant(" ", chat.ToolCall{ID: "functions.f:0" + strings.Repeat("x", 70), Name: "f", Args: `[1]`}),
	}

	rapid.Check(t, func(r *rapid.T) {
		history := chat.Messages{chat.User("use tools")}
		for range 5 {
			before := string(must(json.Marshal(history)))
			model := models[rapid.IntRange(0, len(models)-1).Draw(r, "model")]
			reply, err := chat.Generate(t.Context(), model, chat.Request{System: "Help.", Messages: history, Tools: oddTools})
			if err != nil || before != string(must(json.Marshal(history))) {
				r.Fatalf("%v\n%s", err, before)
			}
			history = append(history, reply)
			for _, call := range reply.ToolCalls {
				withPicture := call.Result("see")
				withPicture.Blocks = []chat.Block{picture, document, {Type: "hologram"}, chat.ImageURL("https://example.com/a")}
				results := []chat.Messages{nil, {call.Result("")}, {call.Failure("")}, {withPicture}, {call.Result("a"), call.Result("b")}}
				history = append(history, rapid.SampledFrom(results).Draw(r, "result")...)
			}
			at := rapid.IntRange(0, len(history)-1).Draw(r, "at")
			switch m := &history[at]; rapid.IntRange(0, 8).Draw(r, "change") {
			case 0:
				history = history[at:]
			case 1:
				history = slices.Delete(history, at, at+1)
			case 2:
				history = slices.Insert(history, at, rapid.SampledFrom(oddities).Draw(r, "oddity"))
			case 3:
				history = append(history, rapid.SampledFrom(oddities).Draw(r, "oddity"))
			case 4:
				m.ToolCalls = m.ToolCalls[min(1, len(m.ToolCalls)):]
			case 5:
				m.Partial = true
			case 6:
				history = append(history, chat.User("use tools"))
			case 7:
				history = append(history, chat.User("look", picture, document), chat.Assistant("No."), chat.User("Well?"))
			}
			history = checkpointed(t, history)
		}
	})
}

func TestOpaqueDataGoesOnlyToTheServerThatMadeIt(t *testing.T) {
	for maker, secret := range opaqueData {
		home := newStrict(t, maker)
		req := chat.Request{Messages: chat.Messages{chat.User("use tools")}, Tools: oddTools}
		req.Messages = checkpointed(t, append(req.Messages, generate(t, home.model(), req)))
		generate(t, home.model(), req)
		equal(t, maker+"'s data sent back", strings.Contains(home.last().Raw, secret), true)
		for _, wire := range dialects {
			s := newStrict(t, wire)
			generate(t, s.model(), req)
			equal(t, maker+"'s data sent to another server of "+wire, strings.Contains(s.last().Raw, secret), false)
		}
	}
}

func TestSettingsReachTheRequest(t *testing.T) {
	req := chat.Request{
		System: "One.", Messages: chat.Messages{chat.System("Two."), chat.User("hi")},
		Tools: []chat.ToolSpec{{Name: "f"}}, ToolChoice: "f", MaxTokens: 50, Temperature: new(0.0),
	}
	const system = `"One.\n\nTwo."`
	wants := map[string]map[string]string{
		"openai-chat":      {"messages.0.content": system, "max_completion_tokens": "50", "temperature": "0", "tool_choice.function.name": `"f"`, "stream_options.include_usage": "true"},
		"deepseek":         {"max_tokens": "50"},
		"mistral":          {"max_tokens": "50"},
		"openai-responses": {"instructions": system, "max_output_tokens": "50", "temperature": "0", "tool_choice": `{"name":"f","type":"function"}`},
		"anthropic":        {"system": system, "max_tokens": "50", "temperature": "0", "tool_choice": `{"name":"f","type":"tool"}`, "cache_control": `{"type":"ephemeral"}`},
		"gemini": {
			"systemInstruction.parts.0.text": system, "generationConfig": `{"maxOutputTokens":50,"temperature":0}`,
			"toolConfig.functionCallingConfig": `{"allowedFunctionNames":["f"],"mode":"ANY"}`,
		},
	}
	eachDialect(t, func(t *testing.T, s *strict) {
		generate(t, s.model(), req)
		expect(t, s.last(), wants[s.wire])

		generate(t, s.model(), chat.Request{Messages: req.Messages, ToolChoice: chat.ToolsNone})
		for _, unasked := range []string{"temperature", "tool", "cache_control", "thinking"} {
			equal(t, unasked+" sent unasked", strings.Contains(s.last().Raw, unasked), false)
		}
	})
}

func TestReasoningSettingsAndExtra(t *testing.T) {
	hi := chat.Request{Messages: chat.Messages{chat.User("hi")}}
	s := newStrict(t, "openai-responses")
	generate(t, must(openai.NewResponses(openai.Config{
		Model: "gpt-5", APIKey: testKey, BaseURL: s.URL, ReasoningEffort: "low",
		Extra: object{"reasoning": object{"summary": "auto"}, "include": nil},
	})), hi)
	expect(t, s.last(), map[string]string{"reasoning": `{"effort":"low","summary":"auto"}`, "include": ""})
	generate(t, connect(s.wire, settings{URL: s.URL, Model: "gpt-4.1"}), hi)

	s = newStrict(t, "gemini")
	generate(t, must(gemini.New(gemini.Config{Model: "gemini-3-pro", APIKey: testKey, BaseURL: s.URL, ReasoningEffort: "low", Thoughts: true})), hi)
	expect(t, s.last(), map[string]string{"generationConfig.thinkingConfig": `{"includeThoughts":true,"thinkingLevel":"LOW"}`})

	s = newStrict(t, "anthropic")
	claude := must(anthropic.New(anthropic.Config{Model: "claude-sonnet-4-5", APIKey: testKey, BaseURL: s.URL, ThinkingBudget: 2000, Cache: anthropic.Cache1Hour}))
	generate(t, claude, hi)
	expect(t, s.last(), map[string]string{"thinking": `{"budget_tokens":2000,"type":"enabled"}`, "cache_control.ttl": `"1h"`})
	generate(t, claude, chat.Request{Messages: hi.Messages, MaxTokens: 100})
	generate(t, claude, chat.Request{Messages: hi.Messages, Tools: oddTools, ToolChoice: chat.ToolsRequired})
	expect(t, s.last(), map[string]string{"thinking": "", "tool_choice.type": `"any"`})
}

func TestImagesAndFiles(t *testing.T) {
	var fromBrowser chat.Block
	check(t, json.Unmarshal([]byte(`{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}`), &fromBrowser))
	message := chat.User("Read these.", fromBrowser, chat.File("a.pdf", "application/pdf", []byte("pdf")),
		chat.File("a.txt", "text/plain; charset=utf-8", []byte("note")), chat.ImageURL("https://example.com/a.png"))
	const png, pdf, note, url = `"data:image/png;base64,cG5n"`, `"data:application/pdf;base64,cGRm"`, `"[text/plain file a.txt]\nnote\n"`, `"https://example.com/a.png"`
	wants := map[string]map[string]string{
		"openai-chat":      {"messages.0.content.#.image_url.url": "[" + png + "," + url + "]", "messages.0.content.2.file.file_data": pdf, "messages.0.content.3.text": note},
		"openai-responses": {"input.0.content.#.image_url": "[" + png + "," + url + "]", "input.0.content.2.file_data": pdf, "input.0.content.3.text": note},
		"anthropic":        {"messages.0.content.#.source.data": `["cG5n","cGRm"]`, "messages.0.content.4.source.url": url, "messages.0.content.3.text": note},
		"gemini":           {"contents.0.parts.#.inlineData.data": `["cG5n","cGRm"]`, "contents.0.parts.4.fileData.fileUri": url, "contents.0.parts.3.text": note},
	}
	for _, wire := range wires {
		s := newStrict(t, wire)
		generate(t, s.model(), chat.Request{Messages: chat.Messages{message}})
		expect(t, s.last(), wants[wire])

		call := chat.ToolCall{ID: "c", Name: "draw"}
		result := call.Result("")
		result.Blocks = []chat.Block{fromBrowser}
		archive := chat.User("Unpack.", chat.File("a.zip", "application/zip", []byte("zip")))
		generate(t, s.model(), chat.Request{Messages: chat.Messages{archive, chat.Assistant("", call), result}})
		for _, want := range []string{"cG5n", "[omitted: application/zip file a.zip]"} {
			equal(t, wire+" was sent "+want, strings.Contains(s.last().Raw, want), true)
		}
	}
}

func TestBadRequestsAreNotSent(t *testing.T) {
	hi := chat.Messages{chat.User("hi")}
	eachDialect(t, func(t *testing.T, s *strict) {
		for fault, req := range map[string]chat.Request{
			"no messages":           {},
			"unknown role":          {Messages: chat.Messages{{Plain: "hi"}}},
			"two tools":             {Messages: hi, Tools: []chat.ToolSpec{{Name: "f"}, {Name: "f"}}},
			`schema of tool "f"`:    {Messages: hi, Tools: []chat.ToolSpec{{Name: "f", Schema: []byte("{")}}},
			`"g" is not among`:      {Messages: hi, Tools: oddTools, ToolChoice: "g"},
			"has no tools":          {Messages: hi, ToolChoice: chat.ToolsRequired},
			"application/zip file ": {Messages: chat.Messages{chat.User("", chat.File("a.zip", "application/zip", []byte("zip")))}},
		} {
			if _, err := chat.Generate(t.Context(), s.model(), req); err == nil || !strings.Contains(err.Error(), fault) {
				t.Errorf("got %v, want %s", err, fault)
			}
		}
		equal(t, "requests", len(s.requests), 0)
	})
}

func TestExtract(t *testing.T) {
	type closed struct {
		City string `json:"city"`
	}
	type open struct {
		City  string         `json:"city"`
		Notes map[string]int `json:"notes,omitempty"`
	}
	req := chat.Request{Messages: chat.Messages{chat.User("Where?")}}
	modes := map[string]string{
		"openai-chat": "response_format.json_schema.strict", "mistral": "response_format.json_schema.strict", "deepseek": "tools.0",
		"openai-responses": "text.format.strict", "anthropic": "output_config.format", "gemini": "generationConfig.responseJsonSchema",
	}
	eachDialect(t, func(t *testing.T, s *strict) {
		equal(t, "closed", must(chat.Extract[closed](t.Context(), s.model(), req)).City, "Oslo")
		if mode := s.last().Get(modes[s.wire]); !mode.Bool() && !mode.IsObject() {
			t.Errorf("no %s in %s", modes[s.wire], s.last())
		}
		equal(t, "open", must(chat.Extract[open](t.Context(), s.model(), req)).City, "Oslo")
	})
}

func TestGeminiKeepsLargeNumbers(t *testing.T) {
	s := newStrict(t, "gemini")
	call := chat.ToolCall{ID: "c", Name: "f", Args: `{"z":9007199254740993,"a":1}`}
	generate(t, s.model(), chat.Request{Messages: chat.Messages{chat.User("hi"), chat.Assistant("", call)}})
	expect(t, s.last(), map[string]string{"contents.1.parts.0.functionCall.args": call.Args})
}
