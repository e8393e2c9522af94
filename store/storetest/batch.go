package storetest

import (
	"context"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/store"
)

// A picky embedder counts its calls, and refuses texts over a size.
type picky struct {
	embedFunc
	size  int
	calls int
}

func (p *picky) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	p.calls++
	for _, text := range texts {
		if len(text) > p.size {
			return nil, fmt.Errorf("status 400: %w", store.ErrTooLong)
		}
		if !utf8.ValidString(text) {
			return nil, fmt.Errorf("%q was cut within a character", text)
		}
	}
	return p.embedFunc.Embed(ctx, texts)
}

// A truncating embedder reads only the first 100 bytes, and takes "kitten" in a query for "cat".
type truncating struct{}

func (truncating) Name() string   { return "truncating" }
func (truncating) MaxTokens() int { return 25 }

func (truncating) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	return embedFunc(func(text string) ([]float32, error) { return countAnimals(text[:min(len(text), 100)]) }).Embed(ctx, texts)
}

func (truncating) EmbedQuery(_ context.Context, text string) ([]float32, error) {
	return countAnimals(strings.ReplaceAll(text, "kitten", "cat"))
}

func putMany(s subject) {
	embedder := &picky{embedFunc: countAnimals, size: 100}
	s = s.using(s.open(store.WithEmbedder(embedder, "text")))
	pets := path{"pets"}
	s.put(pets, "7", object{"text": "eel"})
	created := s.get(pets, "7").Created

	var entries []store.Entry
	for i := range 513 {
		entries = append(entries, store.Entry{Namespace: pets, Key: fmt.Sprint(i), Value: object{"text": "dog"}})
	}
	entries[3].Value = object{"title": "nothing to embed"}
	entries = append(entries, store.Entry{Namespace: pets, Key: "7", Value: object{"text": "an owl"}})

	bad := store.Entry{Namespace: pets, Key: "", Value: 1}
	s.wantError(s.store.PutMany(s.Context(), []store.Entry{entries[0], bad}), store.ErrInvalid, "an empty key")
	s.wantAbsent(pets, "0")

	embedder.calls = 0
	s.must(s.store.PutMany(s.Context(), entries))
	s.must(s.store.PutMany(s.Context(), nil))
	if embedder.calls != 1 {
		s.Errorf("the embedder was called %d times", embedder.calls)
	}
	s.wantKeys(store.Query{Limit: 3}, "7", "512", "511")
	s.wantKeys(store.Query{Text: "owl", Limit: 1}, "7")
	s.wantKeys(store.Query{Text: "dog", Limit: 2, Offset: 511}, "7")
	if got := s.get(pets, "7").Created; !got.Equal(created) {
		s.Errorf("the replaced item was created at %v, and is now said to be at %v", created, got)
	}
}

func longTexts(s subject) {
	long := strings.Repeat("a cat. ", 600) + strings.Repeat("a fox. ", 30) + strings.Repeat("an owl. ", 525)
	for name, embedder := range map[string]store.Embedder{
		"refusing":   &picky{embedFunc: countAnimals, size: 100},
		"truncating": truncating{},
	} {
		s := s.using(s.open(store.WithEmbedder(embedder)).Within(name))
		s.put(path{"n"}, "long", long)
		s.put(path{"n"}, "unbroken", strings.Repeat("猫", 500))
		for _, text := range []string{"cat", "owl", "fox", "cat owl", strings.Repeat("owl ", 100)} {
			if got := s.wantKeys(store.Query{Text: text}, "long", "unbroken")[0].Score; math.Abs(got-1) > 0.02 {
				s.Errorf("%s: the text or a part of it is all about %.7q, yet it scores %v", name, text, got)
			}
		}
		s.put(path{"n"}, "long", "a cat")
		if got := s.wantKeys(store.Query{Text: "fox"}, "long", "unbroken")[0].Score; got != 0 {
			s.Errorf("%s: a text that was replaced still scores %v", name, got)
		}
	}

	s = s.using(s.open(store.WithEmbedder(truncating{})).Within("book"))
	s.put(path{"n"}, "book", strings.Repeat("a cat. ", 300_000)+strings.Repeat("a fox. ", 30))
	s.put(path{"n"}, "note", "a fox and a dog")
	s.wantKeys(store.Query{Text: "fox", Limit: 1}, "book")

	s = s.using(s.open(store.WithEmbedder(truncating{})).Within("queries"))
	s.put(path{"n"}, "cat", "a cat")
	if got := s.wantKeys(store.Query{Text: "kitten"}, "cat")[0].Score; got == 0 {
		s.Error("the query was embedded as a document")
	}
	s = s.using(s.open(store.WithEmbedder(&picky{embedFunc: countAnimals})))
	s.wantError(s.store.Put(s.Context(), path{"n"}, "k", long), store.ErrTooLong, "an embedder that takes nothing")
}
