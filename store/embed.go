package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrTooLong is what an [Embedder] wraps in its error when a text is past its
// model's limit. The store then embeds the text in parts.
var ErrTooLong = errors.New("a text is too long for the embedder")

// An Embedder turns each text into a vector, all of one length. It takes any
// number of texts, and makes batches that suit its provider. It may also be a
// [QueryEmbedder] or a [LimitedEmbedder].
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)

	// Name identifies the model. It is stored with each vector, since those of
	// two models can't be compared even if they have the same length.
	Name() string
}

// A QueryEmbedder embeds what is searched for in another way than what is stored.
type QueryEmbedder interface {
	EmbedQuery(ctx context.Context, text string) ([]float32, error)
}

// A LimitedEmbedder says how many tokens of a text its model reads, or zero if
// it doesn't know. One whose provider drops the rest in silence must say so.
type LimitedEmbedder interface {
	MaxTokens() int
}

const (
	// bytesPerToken is low, so that code and other scripts fit as well as English.
	bytesPerToken = 2
	// shortestPart is the size below which a text's length can't be the real fault.
	shortestPart = 32
)

type embedFunc func(ctx context.Context, texts []string) ([][]float32, error)

func (s *Store) embedDocuments(ctx context.Context, texts []string) ([][]float32, error) {
	return s.embed(ctx, texts, func(ctx context.Context, texts []string) ([][]float32, error) {
		return s.embedder.Embed(ctx, texts)
	})
}

func (s *Store) embedQuery(ctx context.Context, text string) ([]float32, error) {
	vectors, err := s.embed(ctx, []string{text}, func(ctx context.Context, texts []string) ([][]float32, error) {
		embedder, ok := s.embedder.(QueryEmbedder)
		if !ok {
			return s.embedder.Embed(ctx, texts)
		}
		var vectors [][]float32
		for _, text := range texts {
			vector, err := embedder.EmbedQuery(ctx, text)
			if err != nil {
				return nil, err
			}
			vectors = append(vectors, vector)
		}
		return vectors, nil
	})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

// embed returns a vector of length 1 for each text, so that a dot product is a
// cosine. It cuts the texts into ever shorter parts until the embedder takes them.
func (s *Store) embed(ctx context.Context, texts []string, call embedFunc) ([][]float32, error) {
	if s.embedder == nil {
		return nil, invalid("search by meaning needs a store with an embedder")
	}
	if s.embedder.Name() == "" {
		return nil, invalid("the embedder's Name is empty")
	}
	size := math.MaxInt
	if limited, ok := s.embedder.(LimitedEmbedder); ok && limited.MaxTokens() > 0 {
		size = max(limited.MaxTokens()*bytesPerToken, shortestPart)
	}
	for {
		parts := cut(texts, size)
		vectors, err := embedParts(ctx, parts, len(texts), call)
		if err == nil {
			return vectors, nil
		}
		size = len(parts[0].text) * 2 / 3
		if !errors.Is(err, ErrTooLong) || size < shortestPart {
			return nil, fmt.Errorf("embedding: %w", err)
		}
	}
}

// A part is a text, or a piece of one.
type part struct {
	text  string
	owner int // the index of the whole text
}

// cut returns the texts in parts of at most size bytes. The longest come first,
// so that a refusal comes before other batches have been paid for.
func cut(texts []string, size int) []part {
	var parts []part
	for owner, text := range texts {
		for len(text) > size {
			end := breakBefore(text, size)
			parts = append(parts, part{text[:end], owner})
			text = text[end:]
		}
		parts = append(parts, part{text, owner})
	}
	slices.SortStableFunc(parts, func(a, b part) int { return len(b.text) - len(a.text) })
	return parts
}

// breakBefore returns the best place to end a part in the second half of text[:size].
func breakBefore(text string, size int) int {
	for _, gap := range []string{"\n\n", "\n", ". ", " "} {
		if at := strings.LastIndex(text[size/2:size], gap); at >= 0 {
			return size/2 + at + len(gap)
		}
	}
	for back := range utf8.UTFMax {
		if utf8.RuneStart(text[size-back]) {
			return size - back
		}
	}
	return size
}

// embedParts returns a vector for each of n texts: the mean of its parts'
// directions, weighted by their lengths.
func embedParts(ctx context.Context, parts []part, n int, call embedFunc) ([][]float32, error) {
	texts := make([]string, len(parts))
	for i, p := range parts {
		texts[i] = p.text
	}
	vectors, err := call(ctx, texts)
	if err != nil {
		return nil, err
	}
	if len(vectors) != len(parts) {
		return nil, fmt.Errorf("got %d vectors for %d texts", len(vectors), len(parts))
	}
	sums := make([][]float32, n)
	for i, p := range parts {
		vector := vectors[i]
		if len(vector) == 0 || len(vector) != len(vectors[0]) {
			return nil, errors.New("got an empty vector, or vectors of different lengths")
		}
		length := norm(vector)
		if math.IsNaN(length) || math.IsInf(length, 0) {
			return nil, fmt.Errorf("the vector holds %v", length)
		}
		if sums[p.owner] == nil {
			sums[p.owner] = make([]float32, len(vector))
		}
		if length == 0 {
			continue // the zero vector is like nothing
		}
		for j, x := range vector {
			sums[p.owner][j] += float32(float64(x) / length * float64(len(p.text)))
		}
	}
	for _, sum := range sums {
		normalize(sum)
	}
	return sums, nil
}

func norm(vector []float32) float64 {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	return math.Sqrt(squares)
}

func normalize(vector []float32) {
	if length := norm(vector); length > 0 {
		for i, x := range vector {
			vector[i] = float32(float64(x) / length)
		}
	}
}
