package openai

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

// An Embedder turns texts into vectors, for a store's search by meaning.
type Embedder struct{ client *wire.Client }

// NewEmbedder returns an embedder for a model such as "text-embedding-3-small".
// To shorten its vectors, put "dimensions" in config.Extra.
func NewEmbedder(config Config) (*Embedder, error) {
	client, err := connect(config, wire.Completions)
	if err != nil {
		return nil, err
	}
	return &Embedder{client}, nil
}

// Name returns the name of the model.
func (e *Embedder) Name() string { return e.client.Describe().Model }

// MaxTokens returns how much of a text the server reads before it silently
// stops, or zero if it refuses a text that is too long.
func (e *Embedder) MaxTokens() int { return e.client.Profile().EmbedTokens }

// Embed returns one vector for each text, in order. It sends them in batches
// that the server takes.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return e.client.Embed(ctx, texts, e.embedBatch)
}

type embedding struct {
	Index  int       `json:"index"`
	Vector []float32 `json:"embedding"`
}

func (e *Embedder) embedBatch(ctx context.Context, texts []string) ([][]float32, error) {
	body := wire.Object{"model": e.Name(), "input": texts, "encoding_format": "float"}
	var in struct {
		Data []embedding `json:"data"`
	}
	if err := e.client.Fetch(ctx, wire.Post{Path: "embeddings", Body: body}, &in); err != nil {
		return nil, err
	}
	slices.SortStableFunc(in.Data, func(a, b embedding) int { return a.Index - b.Index })
	vectors := make([][]float32, len(in.Data))
	for i, d := range in.Data {
		vectors[i] = d.Vector
	}
	return vectors, nil
}
