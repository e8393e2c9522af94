package models_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/openai"
)

// picky refuses each request that has one of these texts in its body, with the
// status and the text's message, and answers any other.
func picky(wire string, status int, refusals map[string]string) *script {
	s := &script{}
	s.respond = func(*http.Request, int) (*http.Response, error) {
		for text, message := range refusals {
			if strings.Contains(s.last().Raw, text) {
				return response(status, fmt.Sprintf(`{"error":{"message":%q}}`, message)), nil
			}
		}
		return response(http.StatusOK, openings[wire]+closings[wire]), nil
	}
	return s
}

func (s *script) last() gjson.Result { return s.bodies[len(s.bodies)-1] }

func (s *script) client() *http.Client { return &http.Client{Transport: s} }

// returning is a history in which a tool has just returned these blocks.
func returning(blocks ...chat.Block) chat.Messages {
	call := chat.ToolCall{ID: "c", Name: "look"}
	result := call.Result("Here.")
	result.Blocks = blocks
	return chat.Messages{chat.User("Look."), chat.Assistant("", call), result}
}

func TestRefusedMediaAreLeftOutWithANote(t *testing.T) {
	bad := chat.Image("image/png", []byte("corrupt"))
	good := chat.Image("image/png", []byte("healthy"))
	for status, message := range map[int]string{
		http.StatusBadRequest:          "Invalid request.",
		http.StatusNotFound:            "No endpoints found that support image input",
		http.StatusInternalServerError: "image input is not supported",
	} {
		for _, wire := range wires {
			s := picky(wire, status, map[string]string{bad.Base64: message})
			model := s.model(wire)
			history := returning(bad)
			history = append(history, generate(t, model, chat.Request{Messages: history}))
			equal(t, wire+" got a note", strings.Contains(s.last().Raw, "[omitted: image/png image]"), true)

			// The next turn needs one request, and a new picture is still seen.
			before := s.attempts
			history = append(history, returning(good)...)
			generate(t, model, chat.Request{Messages: history})
			equal(t, wire+"'s requests", s.attempts-before, 1)
			equal(t, wire+" got the new picture", strings.Contains(s.last().Raw, good.Base64), true)

			// So it is by a process that has yet to learn of the bad one.
			generate(t, s.model(wire), chat.Request{Messages: history})
			equal(t, wire+" got the new picture after a restart", strings.Contains(s.last().Raw, good.Base64), true)
		}
	}
}

func TestAUserHearsThatTheirAttachmentWasRefused(t *testing.T) {
	picture := chat.Image("image/png", []byte("picture"))
	model := picky("openai-chat", http.StatusBadRequest, map[string]string{picture.Base64: "no vision"}).model("unknown")
	history := chat.Messages{chat.User("What is this?", picture)}
	if _, err := chat.Generate(t.Context(), model, chat.Request{Messages: history}); !strings.Contains(fmt.Sprint(err), "no vision") {
		t.Errorf("got %v", err)
	}
	generate(t, model, chat.Request{Messages: append(history, chat.User("Never mind."))})
}

func TestARefusalThatNothingCuresIsReportedAsItFirstCame(t *testing.T) {
	s := &script{respond: func(_ *http.Request, attempt int) (*http.Response, error) {
		return response(http.StatusBadRequest, fmt.Sprintf(`{"error":"fault %d"}`, attempt)), nil
	}}
	req := chat.Request{Messages: returning(chat.Image("image/png", []byte("png"))), Tools: oddTools}
	_, err := chat.Generate(t.Context(), s.model("unknown"), req)
	if !strings.Contains(fmt.Sprint(err), "fault 1 ") || s.attempts > 8 {
		t.Errorf("got %v after %d attempts", err, s.attempts)
	}
}

func pngOf(img image.Image) chat.Block {
	var out bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&out, img)
	return chat.Image("image/jpeg", out.Bytes())
}

func TestImagesAreFittedToClaude(t *testing.T) {
	heavy := image.NewRGBA(image.Rect(0, 0, 1100, 1000))
	_, _ = rand.NewChaCha8([32]byte{}).Read(heavy.Pix)
	wide := image.NewGray(image.Rect(0, 0, 9000, 20))
	small := image.NewGray(image.Rect(0, 0, 2, 2))
	unreadable := chat.Image("image/png", make([]byte, 6<<20))

	s := newStrict(t, "anthropic")
	generate(t, s.model(), chat.Request{Messages: returning(pngOf(heavy), pngOf(wide), pngOf(small), unreadable)})
	content := s.last().Get("messages.2.content.0.content")
	sources := content.Get("#.source").Array()
	equal(t, "images", len(sources), 3)
	for _, source := range sources {
		data := source.Get("data").Str
		size, format, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
		if err != nil || len(data) > 5<<20 || size.Width > 2000 || source.Get("media_type").Str != "image/"+format {
			t.Errorf("sent %d bytes of %s, %d wide, as %s: %v", len(data), format, size.Width, source.Get("media_type"), err)
		}
	}
	equal(t, "note", content.Get("4.text").Str, "[omitted: image/png image]")

	many := make([]chat.Block, 103)
	for i := range many {
		many[i] = pngOf(small)
	}
	generate(t, s.model(), chat.Request{Messages: returning(many...)})
	equal(t, "images", strings.Count(s.last().Raw, `"source"`), 100)
}

func TestAProfileCanBeChanged(t *testing.T) {
	s := picky("openai-chat", 0, nil)
	model := must(openai.New(openai.Config{Model: "m", BaseURL: "http://localhost", HTTPClient: s.client(), Profile: func(p *chat.Profile) {
		p.Media = nil
		p.SchemaMode = true
		p.Endings["stop"] = chat.ErrRefusal
	}}))
	req := chat.Request{Messages: returning(chat.ImageURL("https://example.com/a.png")), Schema: []byte(`{"type":"object"}`)}
	if _, err := chat.Generate(t.Context(), model, req); !errors.Is(err, chat.ErrRefusal) {
		t.Errorf("got %v", err)
	}
	expect(t, s.last(), map[string]string{"messages.2.content": `"Here.\n[omitted: image]"`, "response_format.type": `"json_schema"`})
	generate(t, s.model("unknown"), hello) // other models keep the table's
}

func TestTurnsAreInAnOrderThatTemplatesTake(t *testing.T) {
	history := append(chat.Messages{chat.Assistant("Welcome."), chat.User("A summary."), chat.System("Be brief.")}, returning()...)
	history = append(history, chat.User("Stop."), chat.User("Hello?"))
	s := newStrict(t, "unknown")
	model := s.model()
	generate(t, model, chat.Request{System: "Help.", Messages: history})
	expect(t, s.last(), map[string]string{
		"messages.#.role":    `["system","user","assistant","user","assistant","tool","assistant","user"]`,
		"messages.3.content": `"A summary.\nBe brief.\nLook."`,
	})
	generate(t, model, chat.Request{Messages: history})
	generate(t, connect("unknown", settings{URL: s.URL, Model: "gemma-3-4b-it"}), chat.Request{Messages: history})
	equal(t, "refusals, since it learnt and it knows Gemma", len(s.refusals), 1)
}

func TestSignaturesStayWithTheirVendorOnAGateway(t *testing.T) {
	s := inTurn(events(`{"choices":[{"delta":{"content":"Hi","reasoning_details":[{"type":"reasoning.encrypted","data":"sealed"}]},"finish_reason":"stop"}]}`))
	ask := func(model string, history chat.Messages) chat.Message {
		config := openai.Config{Provider: "openrouter", BaseURL: "https://openrouter.ai/api/v1", Model: model, APIKey: testKey, HTTPClient: s.client()}
		return generate(t, must(openai.New(config)), chat.Request{Messages: history})
	}
	history := checkpointed(t, chat.Messages{chat.User("Hello"), ask("google/one", hello.Messages), chat.User("More")})
	for model, gets := range map[string]bool{"google/two": true, "anthropic/one": false} {
		ask(model, history)
		equal(t, model+" got the signature", strings.Contains(s.last().Raw, "sealed"), gets)
	}
}

func TestSignaturesOfTheFirstReleaseStillGoToTheirProvider(t *testing.T) {
	var stored chat.Message
	check(t, json.Unmarshal([]byte(`{"type":"ai","response_metadata":{"provider":"anthropic"},
		"content":[{"type":"reasoning","reasoning":"Hm.","opaque":"sealed"},{"type":"text","text":"Hi"}]}`), &stored))
	req := chat.Request{Messages: chat.Messages{chat.User("Hello"), stored, chat.User("More")}}
	ask := func(s *script) {
		config := anthropic.Config{Model: "claude-opus-5", BaseURL: "https://api.anthropic.com", APIKey: testKey, HTTPClient: s.client()}
		generate(t, must(anthropic.New(config)), req)
	}
	s := picky("anthropic", 0, nil)
	ask(s)
	equal(t, "sent", strings.Contains(s.last().Raw, "sealed"), true)

	// Those of another account are refused, and then left out.
	s = picky("anthropic", http.StatusBadRequest, map[string]string{"sealed": "Invalid `signature` in `thinking` block"})
	ask(s)
	equal(t, "attempts", s.attempts, 2)
}

func TestTemperatureYieldsToThinking(t *testing.T) {
	s := newStrict(t, "anthropic")
	for _, c := range []struct {
		config anthropic.Config
		kind   string
	}{
		{anthropic.Config{Model: "claude-sonnet-5-5", Thinking: true}, `"adaptive"`},
		{anthropic.Config{Model: "claude-sonnet-5-5", ThinkingBudget: 2000}, `"adaptive"`},
		{anthropic.Config{Model: "claude-haiku-4-5", Thinking: true}, `"enabled"`},
	} {
		c.config.APIKey = testKey
		c.config.BaseURL = s.URL
		generate(t, must(anthropic.New(c.config)), chat.Request{Messages: hello.Messages, Temperature: new(0.2)})
		expect(t, s.last(), map[string]string{"thinking.type": c.kind, "temperature": ""})
	}
	equal(t, "refusals", s.refusals, nil)
}

func TestSettingsThatAModelRefusesAreGivenUp(t *testing.T) {
	s := picky("openai-chat", http.StatusBadRequest, map[string]string{
		`"temperature"`:    "Unsupported value: 'temperature' does not support 0.2 with this model.",
		`"max_tokens"`:     "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
		`"tool_choice"`:    "This model does not support this tool_choice",
		`"stream_options"`: "Extra inputs are not permitted: stream_options",
	})
	req := chat.Request{Messages: hello.Messages, Tools: []chat.ToolSpec{{Name: "f"}}, ToolChoice: "f", Temperature: new(0.2), MaxTokens: 9}
	generate(t, s.model("unknown"), req)
	expect(t, s.last(), map[string]string{"max_completion_tokens": "9", "messages.0.content": `"Answer by calling the tool f, and not with text."`})

	// A value that is merely wrong is the caller's to put right.
	s = picky("openai-chat", http.StatusBadRequest, map[string]string{`"temperature"`: "temperature must be at most 2"})
	if _, err := chat.Generate(t.Context(), s.model("unknown"), req); err == nil {
		t.Error("the temperature was dropped")
	}

	s = picky("openai-chat", 0, nil)
	generate(t, connect("openai-chat", settings{URL: "http://localhost", Model: "gpt-6-sol", Client: s.client()}), req)
	expect(t, s.last(), map[string]string{"reasoning_effort": `"none"`})
}

func TestSharedPrefixesHaveCacheMarksOfTheirOwn(t *testing.T) {
	long := strings.Repeat("Be kind. ", 500)
	s := newStrict(t, "anthropic")
	generate(t, s.model(), chat.Request{
		System:   long,
		Messages: chat.Messages{chat.System("A summary of this thread."), chat.User("Hello")},
		Tools:    []chat.ToolSpec{{Name: "f", Description: long}, {Name: "g"}},
	})
	const mark = `{"type":"ephemeral"}`
	expect(t, s.last(), map[string]string{
		"tools.1.cache_control": mark, "system.0.cache_control": mark, "cache_control": mark, "system.0.text": `"` + long + `"`,
	})
	equal(t, "refusals", s.refusals, nil)
}

func TestOllamasSilentTruncationIsAnError(t *testing.T) {
	long := chat.Request{Messages: chat.Messages{chat.User(strings.Repeat("word ", 5000))}}
	var paths []string
	s := &script{}
	s.respond = func(r *http.Request, _ int) (*http.Response, error) {
		paths = append(paths, r.URL.Path)
		if r.URL.Path == "/api/chat" && s.last().Get("truncate").Raw == "false" {
			return response(http.StatusBadRequest, `{"error":"request (5010 tokens) exceeds the available context size (4096 tokens)"}`), nil
		}
		return response(http.StatusOK, openings["openai-chat"]+closings["openai-chat"]), nil
	}
	model := must(openai.New(openai.Config{Model: "m", BaseURL: "http://localhost:11434/v1", HTTPClient: s.client()}))
	generate(t, model, hello)
	if reply, err := chat.Generate(t.Context(), model, long); !errors.Is(err, chat.ErrContextLength) || reply.Text() != "" {
		t.Errorf("got %+v, %v", reply, err)
	}
	equal(t, "paths", paths, []string{"/v1/chat/completions", "/api/chat"})

	// Behind a proxy that has only OpenAI's API, the count of tokens gives it away.
	for tokens, want := range map[int]error{2050: chat.ErrContextLength, 5010: nil} {
		usage := events(fmt.Sprintf(`{"usage":{"prompt_tokens":%d}}`, tokens))
		_, err := chat.Generate(t.Context(), replying("ollama", openings["openai-chat"]+closings["openai-chat"]+usage), long)
		if !errors.Is(err, want) {
			t.Errorf("with %d tokens: got %v", tokens, err)
		}
	}
}

func TestTextFilesAreReadAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct{ kind, data string }{
		{"text/plain", "caf\u00e9 5\u20ac"},
		{"text/plain", "\xef\xbb\xbfcaf\u00e9 5\u20ac"},
		{"text/plain", "\xff\xfec\x00a\x00f\x00\xe9\x00 \x005\x00\xac\x20"},
		{"text/csv; charset=utf-8", "\xfe\xff\x00c\x00a\x00f\x00\xe9\x00 \x005\x20\xac"},
		{"Text/Plain", "caf\xe9 5\x80"},
		{"text/plain; charset=iso-8859-15", "caf\xe9 5\xa4"},
		{"application/vnd.ms-excel", "caf\xe9 5\x80"},
		{"application/x-yaml", "caf\u00e9 5\u20ac"},
		{"", "caf\u00e9 5\u20ac"},
	} {
		s := picky("openai-chat", 0, nil)
		generate(t, s.model("unknown"), chat.Request{Messages: chat.Messages{chat.User("", chat.File("a", c.kind, []byte(c.data)))}})
		if sent := s.last().Get("messages.0.content").Str; !strings.HasSuffix(sent, "a]\ncaf\u00e9 5\u20ac\n") {
			t.Errorf("%s %q was sent as %q", c.kind, c.data, sent)
		}
	}
	s := picky("openai-chat", 0, nil)
	generate(t, s.model("unknown"), chat.Request{Messages: chat.Messages{chat.User("", chat.File("a", "text/csv", nil))}})
	equal(t, "an empty file", s.last().Get("messages.0.content").Str, "[text/csv file a]\n\n")

	workbook := chat.File("a.xls", "application/vnd.ms-excel", []byte("\xd0\xcf\x11\xe0\x00\x00"))
	_, err := chat.Generate(t.Context(), replying("unknown", ""), chat.Request{Messages: chat.Messages{chat.User("", workbook)}})
	equal(t, "the error names the workbook", strings.Contains(fmt.Sprint(err), "a.xls is not text"), true)
}
