// Package models opens a model from a string, such as one from a flag or a
// configuration file.
package models

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/gemini"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/internal/modelname"
)

// Open returns the model named "provider:model", such as
// "anthropic:claude-sonnet-5-5" or "ollama:qwen3:8b". Keys come from the
// provider's usual variable, and a missing one is [chat.ErrKey].
//
// "openai" means the Responses API, unless OPENAI_BASE_URL names another server,
// which gets Chat Completions. "openai-responses" and "openai-chat" choose.
func Open(name string) (chat.Model, error) {
	provider, model, _ := strings.Cut(name, ":")
	provider, model = strings.ToLower(strings.TrimSpace(provider)), strings.TrimSpace(model)
	if model == "" {
		return nil, fmt.Errorf(`%q names no model: write "provider:model", such as "anthropic:%s"`, name, modelname.Anthropic)
	}
	switch {
	case provider == "anthropic":
		return opened(anthropic.New(anthropic.Config{Model: model}))
	case provider == "gemini":
		return opened(gemini.New(gemini.Config{Model: model}))
	case provider == "openai-responses", provider == "openai" && strings.TrimSpace(os.Getenv("OPENAI_BASE_URL")) == "":
		return opened(openai.NewResponses(openai.Config{Model: model}))
	case provider == "openai-chat", provider == "openai":
		return opened(openai.New(openai.Config{Model: model}))
	case slices.Contains(openai.Providers(), provider):
		return opened(openai.New(openai.Config{Provider: provider, Model: model}))
	}
	known := append(openai.Providers(), "anthropic", "gemini", "openai-chat", "openai-responses")
	slices.Sort(known)
	return nil, fmt.Errorf("unknown provider %q: use one of %s", provider, strings.Join(known, ", "))
}

// opened keeps a nil pointer out of the interface.
func opened(model chat.Model, err error) (chat.Model, error) {
	if err != nil {
		return nil, err
	}
	return model, nil
}
