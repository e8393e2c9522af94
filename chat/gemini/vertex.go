package gemini

import (
	"context"
	"strings"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

// vertexBatch chooses between Vertex's two methods, as Google's SDKs do.
func (e *Embedder) vertexBatch(task string) wire.EmbedBatch {
	name := strings.TrimPrefix(e.Name(), "models/")
	if strings.Contains(name, "gemini") && name != "gemini-embedding-001" {
		return e.embedEach(task)
	}
	return e.predict(task)
}

func (e *Embedder) predict(task string) wire.EmbedBatch {
	return func(ctx context.Context, texts []string) ([][]float32, error) {
		var instances []wire.Object
		for _, text := range texts {
			instances = append(instances, wire.Object{"content": text, "task_type": task})
		}
		body := wire.Object{"instances": instances}
		if len(e.extra) > 0 {
			body["parameters"] = e.extra
		}
		var in struct {
			Predictions []struct {
				Embeddings embedding `json:"embeddings"`
			} `json:"predictions"`
		}
		post := wire.Post{Path: "v1beta/" + resource(e.Name()) + ":predict", Body: body}
		if err := e.client.Fetch(ctx, post, &in); err != nil {
			return nil, err
		}
		var vectors [][]float32
		for _, prediction := range in.Predictions {
			vectors = append(vectors, prediction.Embeddings.Values)
		}
		return vectors, nil
	}
}

// embedEach makes a request for each text, since the method takes only one.
func (e *Embedder) embedEach(task string) wire.EmbedBatch {
	return func(ctx context.Context, texts []string) ([][]float32, error) {
		config, err := wire.Merge(wire.Object{"taskType": task}, e.extra)
		if err != nil {
			return nil, err
		}
		var vectors [][]float32
		for _, text := range texts {
			var in struct {
				Embedding embedding `json:"embedding"`
			}
			body := wire.Object{"content": content{Parts: []part{{Text: &text}}}, "embedContentConfig": config}
			post := wire.Post{Path: "v1beta/" + resource(e.Name()) + ":embedContent", Body: body}
			if err := e.client.Fetch(ctx, post, &in); err != nil {
				return nil, err
			}
			vectors = append(vectors, in.Embedding.Values)
		}
		return vectors, nil
	}
}
