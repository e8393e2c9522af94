package main

import (
	"context"
	"hash/crc32"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/chattest"
	"github.com/gyregraph/gyre/chat/openai"
	"github.com/gyregraph/gyre/examples/internal/standin"
	"github.com/gyregraph/gyre/store"
)

// newEmbedder returns the model EMBEDDING_MODEL of OpenAI or a compatible
// server, or else one that needs no key. llama.cpp serves one model at each
// address, so EMBEDDING_BASE_URL may name another than the chat model's.
func newEmbedder() (store.Embedder, error) {
	if model := os.Getenv("EMBEDDING_MODEL"); model != "" {
		return openai.NewEmbedder(openai.Config{Model: model, BaseURL: os.Getenv("EMBEDDING_BASE_URL")})
	}
	standin.Announce("an embedder", "EMBEDDING_MODEL")
	return wordCounter{}, nil
}

var longWord = regexp.MustCompile(`\pL{4,}`)

func keywords(text string) []string {
	words := longWord.FindAllString(strings.ToLower(text), -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(word, "s")
	}
	return words
}

// A wordCounter finds texts alike if they share words. It knows nothing of meaning.
type wordCounter struct{}

func (wordCounter) Name() string { return "word counter" }

func (wordCounter) Embed(_ context.Context, texts []string) ([][]float32, error) {
	const dimensions = 4096
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vectors[i] = make([]float32, dimensions)
		for _, word := range keywords(text) {
			vectors[i][crc32.ChecksumIEEE([]byte(word))%dimensions] = 1
		}
	}
	return vectors, nil
}

// quoter stands in for a model. It quotes the first passage, if that shares two words with the question.
var quoter = chattest.Func(func(_ context.Context, req chat.Request) (chat.Message, error) {
	parts := strings.Split(req.Messages.Last().Text(), "\n\n")
	passage := strings.TrimPrefix(parts[0], "[1] ")
	shared := slices.DeleteFunc(keywords(parts[len(parts)-1]), func(word string) bool {
		return !slices.Contains(keywords(passage), word)
	})
	if len(shared) < 2 {
		return chat.Assistant("The documents don't say."), nil
	}
	return chat.Assistant(passage + " [1]"), nil
})
