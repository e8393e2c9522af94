// The adapters are all tested here, through their public API, so that one test
// can hold every provider to the same promise.
package models_test

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/checkpoint"
)

const testKey = "key-for-the-test-server"

var wires = []string{"openai-chat", "openai-responses", "anthropic", "gemini"}

type settings struct {
	URL     string
	Model   string
	Retries int
	Stall   time.Duration
	Client  *http.Client
}

// connect returns a model on one of wires, or on Chat Completions as one of dialects has it.
func connect(wire string, s settings) chat.Model {
	config := openai.Config{
		Model: cmp.Or(s.Model, "gpt-5"), APIKey: testKey, BaseURL: s.URL,
		MaxRetries: s.Retries, StallTimeout: s.Stall, HTTPClient: s.Client,
	}
	switch wire {
	case "openai-chat":
		return must(openai.New(config))
	case "openai-responses":
		return must(openai.NewResponses(config))
	case "gemini-chat", "unknown":
		config.Model = cmp.Or(s.Model, map[string]string{"gemini-chat": "gemini-3-pro", "unknown": "local"}[wire])
		return must(openai.New(config))
	case "anthropic":
		return must(anthropic.New(anthropic.Config{
			Model: cmp.Or(s.Model, "claude-fable-5-1"), APIKey: testKey, BaseURL: s.URL,
			MaxRetries: s.Retries, StallTimeout: s.Stall, HTTPClient: s.Client,
		}))
	case "gemini":
		return must(gemini.New(gemini.Config{
			Model: cmp.Or(s.Model, "gemini-3-pro"), APIKey: testKey, BaseURL: s.URL,
			MaxRetries: s.Retries, StallTimeout: s.Stall, HTTPClient: s.Client,
		}))
	}
	config.Provider, config.Model = wire, cmp.Or(s.Model, wire+"-chat")
	return must(openai.New(config))
}

// checkpointed returns messages as they are read back from a thread.
func checkpointed(t *testing.T, messages chat.Messages) chat.Messages {
	type state struct{ Messages chat.Messages }
	builder, saver := gyre.New[state]().AddEdge(gyre.Start, gyre.End), gyre.WithSaver(checkpoint.NewMemory())
	must(must(builder.Compile(saver)).Thread("t").Invoke(t.Context(), func(s *state) gyre.Update { return gyre.Append(&s.Messages, messages...) }))
	return must(must(builder.Compile(saver)).Thread("t").State(t.Context())).State.Messages
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
