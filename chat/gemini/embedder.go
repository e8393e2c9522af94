package gemini

import (
	"context"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

// An Embedder turns texts into vectors, for a store's search by meaning. It
// tells the model which texts are documents and which are queries for them.
type Embedder struct {
	client *wire.Client
	extra  wire.Object
}

type embedding struct {
	Values []float32 `json:"values"`
}

// NewEmbedder returns an embedder for a model such as "gemini-embedding-001".
// config.Extra is merged into the request for each text: to shorten the vectors,
// put "outputDimensionality" there.
func NewEmbedder(config Config) (*Embedder, error) {
	extra := config.Extra
	config.Extra = nil
	client, err := connect(config)
	if err != nil {
		return nil, err
	}
	return &Embedder{client, extra}, nil
}

// Name returns the name of the model.
func (e *Embedder) Name() string { return e.client.Describe().Model }

// MaxTokens returns how much of a text the model reads before it silently stops.
func (e *Embedder) MaxTokens() int { return e.client.Profile().EmbedTokens }

// Embed returns one vector for each document, in order.
func (e *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return e.client.Embed(ctx, texts, e.batch("RETRIEVAL_DOCUMENT"))
}

// EmbedQuery returns the vector with which to look for documents.
func (e *Embedder) EmbedQuery(ctx context.Context, text string) ([]float32, error) {
	vectors, err := e.client.Embed(ctx, []string{text}, e.batch("RETRIEVAL_QUERY"))
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

func (e *Embedder) batch(task string) wire.EmbedBatch {
	if e.client.Profile().OnCloud {
		return e.vertexBatch(task)
	}
	model := resource(e.Name())
	return func(ctx context.Context, texts []string) ([][]float32, error) {
		var requests []wire.Object
		for _, text := range texts {
			request, err := wire.Merge(wire.Object{"model": model, "taskType": task, "content": content{Parts: []part{{Text: &text}}}}, e.extra)
			if err != nil {
				return nil, err
			}
			requests = append(requests, request)
		}
		var in struct {
			Embeddings []embedding `json:"embeddings"`
		}
		post := wire.Post{Path: "v1beta/" + model + ":batchEmbedContents", Body: wire.Object{"requests": requests}}
		if err := e.client.Fetch(ctx, post, &in); err != nil {
			return nil, err
		}
		vectors := make([][]float32, len(in.Embeddings))
		for i, embedding := range in.Embeddings {
			vectors[i] = embedding.Values
		}
		return vectors, nil
	}
}
