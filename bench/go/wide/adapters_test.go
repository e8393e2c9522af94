package wide

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
)

// An api is an adapter, and the events of a reply in its provider's format.
type api struct {
	name          string
	open          func(url string) chat.Model
	before, after []string
	token         string // in which TEXT stands for the text
}

var apis = []api{{
	name: "completions",
	open: func(url string) chat.Model {
		return must(openai.New(openai.Config{Model: "gpt-5", BaseURL: url, APIKey: "none"}))
	},
	token: `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1790000000,"model":"gpt-5","system_fingerprint":"fp_1",` +
		`"choices":[{"index":0,"delta":{"content":"TEXT"},"logprobs":null,"finish_reason":null}],"usage":null}`,
	after: []string{`{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}`, `[DONE]`},
}, {
	name: "responses",
	open: func(url string) chat.Model {
		return must(openai.NewResponses(openai.Config{Model: "gpt-5", BaseURL: url, APIKey: "none"}))
	},
	token: `{"type":"response.output_text.delta","sequence_number":4,"item_id":"msg_1","output_index":0,"content_index":0,"delta":"TEXT","logprobs":[]}`,
	after: []string{`{"type":"response.completed","response":{"status":"completed"}}`},
}, {
	name: "anthropic",
	open: func(url string) chat.Model {
		return must(anthropic.New(anthropic.Config{Model: "claude-sonnet-4-5", BaseURL: url, APIKey: "none"}))
	},
	before: []string{`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`},
	token:  `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"TEXT"}}`,
	after:  []string{`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`},
}, {
	name: "gemini",
	open: func(url string) chat.Model {
		return must(gemini.New(gemini.Config{Model: "gemini-2.5-flash", BaseURL: url, APIKey: "none"}))
	},
	token: `{"candidates":[{"content":{"parts":[{"text":"TEXT"}],"role":"model"},"index":0}],` +
		`"usageMetadata":{"promptTokenCount":9,"totalTokenCount":9},"modelVersion":"gemini-2.5-flash","responseId":"r1"}`,
	after: []string{`{"candidates":[{"finishReason":"STOP"}]}`},
}}

// time measures a request to a local server, which reads it and replies with so many tokens.
func (a api) time(b *testing.B, request chat.Request, tokens int) {
	const tokenBytes = 4
	var stream strings.Builder
	write := func(events ...string) {
		for _, event := range events {
			stream.WriteString("data: " + event + "\n\n")
		}
	}
	text := prose(tokens * tokenBytes)
	write(a.before...)
	for i := 0; i < len(text); i += tokenBytes {
		write(strings.Replace(a.token, "TEXT", text[i:i+tokenBytes], 1))
	}
	write(a.after...)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.Copy(io.Discard, r.Body))
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream.String()) // a failure shows in the reply
	}))
	defer provider.Close()
	model := a.open(provider.URL)
	for b.Loop() {
		expect(b, must(chat.Generate(ctx, model, request)).Text(), text)
	}
}

func BenchmarkAdapter(b *testing.B) {
	question := chat.Messages{chat.User(prose(200))}
	for _, a := range apis {
		b.Run(a.name+"/history", func(b *testing.B) {
			atSizes(b, 10_000, func(b *testing.B, messages int) {
				a.time(b, chat.Request{Messages: history(messages), Tools: lookups(1).Specs()}, 1)
				per(b, messages, "message")
			})
		})
		b.Run(a.name+"/tools", func(b *testing.B) {
			atSizes(b, 100, func(b *testing.B, tools int) {
				a.time(b, chat.Request{Messages: question, Tools: lookups(tools).Specs()}, 1)
			})
		})
		b.Run(a.name+"/stream", func(b *testing.B) {
			atSizes(b, 100_000, func(b *testing.B, tokens int) {
				a.time(b, chat.Request{Messages: question}, tokens)
				per(b, tokens, "token")
			})
		})
	}
}
