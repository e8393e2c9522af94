package store

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/tidwall/gjson"
)

// An Embedder turns each text into a vector, all of one length.
type Embedder interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)

	// Name identifies the model. It is stored with each vector, since those of
	// two models can't be compared even if they have the same length.
	Name() string
}

// WithEmbedder turns on search by meaning. Each item that is put is embedded
// by the given fields of its value, or with none by its whole JSON. A field is
// a path such as "author.name", which passes through lists.
func WithEmbedder(embedder Embedder, fields ...string) Option {
	return func(s *Store) { s.embedder, s.fields = embedder, fields }
}

// Index embeds the item by these fields, in place of those given to [WithEmbedder].
func Index(fields ...string) PutOption { return func(p *putSettings) { p.fields = fields } }

// NoIndex keeps the item from the embedder, and so out of searches by meaning.
func NoIndex() PutOption { return func(p *putSettings) { p.noIndex = true } }

// index returns a value's vector, or nil if there is nothing to embed.
func (s *Store) index(ctx context.Context, value []byte, settings putSettings) ([]float32, error) {
	if settings.noIndex || s.embedder == nil && len(settings.fields) == 0 {
		return nil, nil
	}
	fields := settings.fields
	if len(fields) == 0 {
		fields = []string{"$"}
	}
	var texts []string
	for _, field := range fields {
		// "$" and "[*]" are how LangGraph's clients name the whole value and a list's elements.
		path := strings.Split(strings.ReplaceAll(field, "[*]", ""), ".")
		if field == "$" {
			path = nil
		} else if field == "" || strings.ContainsAny(strings.Join(path, ""), "[{*") {
			return nil, invalid("the field %q to embed is not a path such as author.name", field)
		}
		texts = appendTexts(texts, gjson.ParseBytes(value), path)
	}
	if len(texts) == 0 {
		return nil, nil
	}
	return s.embed(ctx, strings.Join(texts, "\n"))
}

func appendTexts(texts []string, v gjson.Result, path []string) []string {
	switch {
	case v.IsArray() && len(path) > 0:
		for _, element := range v.ForEach {
			texts = appendTexts(texts, element, path)
		}
	case v.IsObject() && len(path) > 0:
		return appendTexts(texts, member(v, path[0]), path[1:])
	case len(path) == 0 && v.String() != "":
		return append(texts, v.String())
	}
	return texts
}

// embed returns a vector of length 1, so that a dot product is a cosine.
func (s *Store) embed(ctx context.Context, text string) ([]float32, error) {
	if s.embedder == nil {
		return nil, invalid("search by meaning needs a store with an embedder")
	}
	if s.embedder.Name() == "" {
		return nil, invalid("the embedder's Name is empty")
	}
	vectors, err := s.embedder.Embed(ctx, []string{text})
	if err != nil {
		return nil, fmt.Errorf("embedding: %w", err)
	}
	if len(vectors) != 1 || len(vectors[0]) == 0 {
		return nil, fmt.Errorf("embedding: got %d vectors for one text, or an empty one", len(vectors))
	}
	var squares float64
	for _, x := range vectors[0] {
		squares += float64(x) * float64(x)
	}
	if math.IsNaN(squares) || math.IsInf(squares, 0) {
		return nil, fmt.Errorf("embedding: the vector holds %v", squares)
	}
	unit := make([]float32, len(vectors[0]))
	if length := math.Sqrt(squares); length > 0 { // the zero vector is like nothing
		for i, x := range vectors[0] {
			unit[i] = float32(float64(x) / length)
		}
	}
	return unit, nil
}

// score gives a record its Score, unless the backend has.
func (s *Store) score(r *Record, scan *Scan) error {
	var fault string
	switch {
	case r.Embedder != scan.Embedder:
		fault = fmt.Sprintf("by %q and the query by %q", r.Embedder, scan.Embedder)
	case r.Vector == nil:
		return nil
	case len(r.Vector) != len(scan.Near):
		fault = fmt.Sprintf("with %d dimensions and the query with %d", len(r.Vector), len(scan.Near))
	default:
		r.Score = dot(r.Vector, scan.Near)
		return nil
	}
	item := s.item(*r)
	return fmt.Errorf("the item %q in %q was embedded %s: put the items again after changing the embedder", item.Key, item.Namespace, fault)
}

func dot(stored, query []float32) float64 {
	// Four sums keep the processor from waiting on one.
	var a, b, c, d float32
	for len(stored) >= 4 && len(query) >= 4 {
		a, b, c, d = a+stored[0]*query[0], b+stored[1]*query[1], c+stored[2]*query[2], d+stored[3]*query[3]
		stored, query = stored[4:], query[4:]
	}
	for i, x := range stored {
		a += x * query[i]
	}
	return float64(a + b + c + d)
}
