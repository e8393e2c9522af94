package openai

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

// embedBatch is how many texts go in one request, which is well within the
// limits of the large providers.
const embedBatch = 96

// An Embedder turns texts into vectors, for a store's search by meaning.
type Embedder struct{ server *server }

// NewEmbedder returns an embedder for a model such as "text-embedding-3-small".
// To shorten its vectors, put "dimensions" in config.Extra.
func NewEmbedder(config Config) (*Embedder, error) {
	s, err := connect(config)
	if err != nil {
		return nil, err
	}
	return &Embedder{s}, nil
}

// Name returns the name of the model.
func (e *Embedder) Name() string { return e.server.model }

// Embed returns one vector for each text, in order.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, 0, len(texts))
	for batch := range slices.Chunk(texts, embedBatch) {
		some, err := e.embed(ctx, batch)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, some...)
	}
	return vectors, nil
}

func (e *Embedder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	s := e.server
	texts = slices.Clone(texts)
	for i, text := range texts {
		if text == "" {
			texts[i] = " " // an empty one would fail the whole batch
		}
	}
	send, err := s.post("embeddings", wire.Object{"model": s.model, "input": texts, "encoding_format": "float"})
	if err != nil {
		return nil, err
	}
	data, err := s.wire.Fetch(ctx, send)
	if err != nil {
		return nil, err
	}
	var in struct {
		Data []embedding `json:"data"`
	}
	if err := wire.Decode(data, &in); err != nil {
		return nil, fmt.Errorf("%s: unreadable embeddings: %w", s.wire.Provider, err)
	}
	slices.SortStableFunc(in.Data, func(a, b embedding) int { return a.Index - b.Index })
	var vectors [][]float32
	for _, d := range in.Data {
		if len(d.Vector) > 0 && len(d.Vector) == len(in.Data[0].Vector) {
			vectors = append(vectors, d.Vector)
		}
	}
	if len(vectors) != len(texts) || len(in.Data) != len(texts) {
		return nil, fmt.Errorf("%s: %d usable vectors came for %d texts", s.wire.Provider, len(vectors), len(texts))
	}
	return vectors, nil
}

type embedding struct {
	Index  int       `json:"index"`
	Vector []float32 `json:"embedding"`
}
