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
