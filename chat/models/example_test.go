package models_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/models"
	"github.com/gyregraph/gyre/chat/openai"
)

func ExampleOpen() {
	ctx := context.Background()

	model, err := models.Open("anthropic:claude-sonnet-5-5")
	if err != nil {
		log.Fatal(err)
	}
	reply, err := chat.Generate(ctx, model, chat.Request{
		System:   "Answer in one word.",
		Messages: chat.Messages{chat.User("What is the capital of Norway?")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Text(), reply.Usage().Total())
}

// An adapter's own Config has the settings that a string cannot give.
func Example_adapters() {
	claude, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-5-5", APIKey: "…", Thinking: true})
	if err != nil {
		log.Fatal(err)
	}
	local, err := openai.New(openai.Config{Model: "qwen3", BaseURL: "http://localhost:8000/v1"})
	if err != nil {
		log.Fatal(err)
	}
	deepseek, err := openai.New(openai.Config{
		Provider: "deepseek", Model: "deepseek-flash", APIKey: "…",
		Extra: map[string]any{"thinking": map[string]any{"type": "disabled"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(claude.Describe().Provider, local.Describe().Provider, deepseek.Describe().Provider)
	// Output: anthropic localhost deepseek
}

// A profile tells an adapter what a server takes that Gyre doesn't know.
func Example_profile() {
	model, err := openai.New(openai.Config{
		Model:   "qwen3",
		BaseURL: "http://localhost:8000/v1",
		Profile: func(p *chat.Profile) {
			p.Media = nil       // the model has no vision
			p.SchemaMode = true // the server holds a reply to a schema
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Describe().Schemas)
	// Output: true
}

func Example_webSearch() {
	ctx := context.Background()

	model, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-5-5", WebSearch: true})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := chat.Generate(ctx, model, chat.Request{Messages: chat.Messages{chat.User("What is new in Go?")}})
	if err != nil {
		log.Fatal(err)
	}
	for _, source := range reply.Citations() {
		fmt.Println(source.Title, source.URL)
	}
}

// Options are for one request, and here for one provider.
func Example_options() {
	model, err := models.Open("openai:gpt-6.1-terra")
	if err != nil {
		log.Fatal(err)
	}
	user := "ada"
	req := chat.Request{Messages: chat.Messages{chat.User("Hello")}}
	req.Options = []chat.Options{{
		Provider: "openai",
		Extra:    map[string]any{"prompt_cache_key": user},
		Headers:  map[string]string{"X-User": user},
	}}
	fmt.Println(chat.Generate(context.Background(), model, req))
}
