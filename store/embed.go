package store

import (
	"cmp"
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
// number of texts, and makes batches that suit its provider.
//
// It may have two more methods:
//
//	// EmbedQuery embeds what is searched for in another way than what is stored.
//	EmbedQuery(ctx context.Context, text string) ([]float32, error)
//
//	// MaxTokens is how much of a text the model reads, or zero if that is not known.
//	// An embedder whose provider drops the rest in silence must have it.
//	MaxTokens() int
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)

	// Name identifies the model. It is stored with each vector, since those of
	// two models can't be compared even if they have the same length.
	Name() string
}

type queryEmbedder interface {
	EmbedQuery(ctx context.Context, text string) ([]float32, error)
}

type limitedEmbedder interface {
	MaxTokens() int
}

const (
	// bytesPerToken is low, so that code and other scripts fit as well as English.
	bytesPerToken = 2
	// shortestPart is the size below which a text's length can't be the real fault.
	shortestPart = 32
)

type embedFunc func(ctx context.Context, texts []string) ([][]float32, error)

// An embedding is what a text means. Each of its vectors has length 1, so that a
// dot product is a cosine.
type embedding struct {
	whole []float32 // the mean of the parts, weighted by their lengths
	parts []float32 // their vectors one after another, if there are several
}

// embedQueries is the embedFunc for what is searched for.
func (s *Store) embedQueries(ctx context.Context, texts []string) ([][]float32, error) {
	embedder, ok := s.embedder.(queryEmbedder)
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
}

// embed returns an embedding for each document, or each query. It cuts the texts
// into ever shorter parts until the embedder takes them.
func (s *Store) embed(ctx context.Context, texts []string, queries bool) ([]embedding, error) {
	if s.embedder == nil {
		return nil, invalid("search by meaning needs a store with an embedder")
	}
	if s.embedder.Name() == "" {
		return nil, invalid("the embedder's Name is empty")
	}
	call := s.embedder.Embed
	if queries {
		call = s.embedQueries
	}
	size := math.MaxInt
	if limited, ok := s.embedder.(limitedEmbedder); ok && limited.MaxTokens() > 0 {
		size = max(limited.MaxTokens()*bytesPerToken, shortestPart)
	}
	for {
		parts := cut(texts, size)
		vectors, err := embedParts(ctx, parts, call)
		if err == nil {
			return combine(parts, vectors, len(texts)), nil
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

// embedParts returns a vector for each part, having checked them.
func embedParts(ctx context.Context, parts []part, call embedFunc) ([][]float32, error) {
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
	for _, vector := range vectors {
		if len(vector) == 0 || len(vector) != len(vectors[0]) {
			return nil, errors.New("got an empty vector, or vectors of different lengths")
		}
		if length := norm(vector); math.IsNaN(length) || math.IsInf(length, 0) {
			return nil, fmt.Errorf("the vector holds %v", length)
		}
	}
	return vectors, nil
}

// combine returns an embedding for each of n texts, from the vectors of their parts.
func combine(parts []part, vectors [][]float32, n int) []embedding {
	embeddings := make([]embedding, n)
	for i, p := range parts {
		e := &embeddings[p.owner]
		if e.whole == nil {
			e.whole = make([]float32, len(vectors[i]))
		}
		direction := unit(vectors[i])
		e.parts = append(e.parts, direction...)
		for j, x := range direction {
			e.whole[j] += x * float32(len(p.text))
		}
	}
	for i := range embeddings {
		e := &embeddings[i]
		e.whole = unit(e.whole)
		if len(e.parts) == len(e.whole) {
			e.parts = nil
		}
	}
	return embeddings
}

func norm(vector []float32) float64 {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	return math.Sqrt(squares)
}

// unit returns a copy of a vector with length 1. The zero vector, which is like
// nothing, stays as it is.
func unit(vector []float32) []float32 {
	length := cmp.Or(norm(vector), 1)
	scaled := make([]float32, len(vector))
	for i, x := range vector {
		scaled[i] = float32(float64(x) / length)
	}
	return scaled
}
