package storetest

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/gyregraph/gyre/store"
)

// embedFunc is an embedder of one text at a time.
type embedFunc func(string) ([]float32, error)

func (f embedFunc) Embed(_ context.Context, texts []string) ([][]float32, error) {
	var vectors [][]float32
	for _, text := range texts {
		vector, err := f(text)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

func (embedFunc) Name() string { return "func" }

// A named embedder can stand for one model after another, all with vectors of one length.
type named struct {
	embedFunc
	name string
}

func (n *named) Name() string { return n.name }

// countAnimals has a dimension for each of five words.
func countAnimals(text string) (vector []float32, _ error) {
	for _, word := range []string{"cat", "dog", "eel", "fox", "owl"} {
		vector = append(vector, float32(strings.Count(text, word)))
	}
	return vector, nil
}

func meaning(s subject) {
	s = s.using(s.open(store.WithEmbedder(embedFunc(countAnimals), "text", "notes.text")))
	pets := path{"pets"}
	s.put(pets, "cats", object{"text": "cat cat", "title": "dog", "n": 1})
	s.put(pets, "mixed", object{"text": "cat", "notes": []object{{"text": "owl"}, {"text": "owl"}}, "n": 2})
	s.put(pets, "dogs", object{"text": "cat", "title": "dog"}, store.Index("title"))
	s.put(pets, "hidden", object{"text": "cat"}, store.NoIndex())
	s.put(pets, "textless", object{"title": "cat"})
	s.put(path{"wild"}, "whole", object{"cat": "fox"}, store.Index("$"))

	items := s.wantKeys(store.Query{Text: "a cat"}, "cats", "whole", "mixed", "dogs")
	for i, want := range []float64{1, 1 / math.Sqrt2, 1 / math.Sqrt(5), 0} {
		if math.Abs(items[i].Score-want) > 1e-6 {
			s.Errorf("%s scores %v, want %v", items[i].Key, items[i].Score, want)
		}
	}
	s.wantKeys(store.Query{Text: "owl", Limit: 1}, "mixed")
	s.wantKeys(store.Query{Text: "cat", Prefix: pets, Offset: 1, Limit: 1}, "mixed")
	s.wantKeys(store.Query{Text: "cat", Filter: store.Filter{"n": object{"$gt": 1}}}, "mixed")
	s.wantKeys(store.Query{Text: "cat", Filter: store.Filter{"title": "dog"}}, "cats", "dogs")
	s.wantKeys(store.Query{Text: "no animal", Prefix: pets}, "cats", "dogs", "mixed")

	s.put(pets, "cats", object{"text": "cat"}, store.NoIndex())
	s.put(pets, "dogs", object{"text": "cat"})
	s.wantKeys(store.Query{Text: "cat", Prefix: pets}, "dogs", "mixed")
}

func embedderFaults(s subject) {
	down := errors.New("the embedder is down")
	s = s.using(s.open(store.WithEmbedder(embedFunc(func(text string) ([]float32, error) {
		if text == "down" {
			return nil, down
		}
		return map[string][]float32{"two": {1, 2}, "three": {1, 2, 3}, "NaN": {1, float32(math.NaN())}}[text], nil
	}))))
	s.put(path{"n"}, "k", "two")
	s.wantError(s.store.Put(s.Context(), path{"n"}, "k", "down"), down, "put")
	for _, text := range []string{"NaN", "empty"} {
		if s.store.Put(s.Context(), path{"n"}, "k", text) == nil {
			s.Errorf("a vector that is %s was stored", text)
		}
	}
	if got := s.wantKeys(store.Query{Text: "two"}, "k")[0].Value; string(got) != `"two"` {
		s.Errorf("a failed put left %s", got)
	}
	if _, err := s.store.Search(s.Context(), store.Query{Text: "three"}); err == nil || !strings.Contains(err.Error(), "dimensions") {
		s.Errorf("a search with another embedder gave the error %v, want one about dimensions", err)
	}
}

func anotherEmbedder(s subject) {
	embedder := &named{embedFunc: countAnimals}
	s = s.using(s.open(store.WithEmbedder(embedder)))
	s.wantError(s.store.Put(s.Context(), path{"old"}, "unlike", "dog"), store.ErrInvalid, "an embedder without a name")
	embedder.name = "first"
	s.put(path{"old"}, "unlike", "dog")
	embedder.name = "second"
	s.put(path{"new"}, "alike", "cat")

	// The old item would not even be on the page.
	_, err := s.store.Search(s.Context(), store.Query{Text: "cat", Limit: 1})
	if want := `"unlike" in ["old"] was embedded by "first" and the query by "second"`; err == nil || !strings.Contains(err.Error(), want) {
		s.Errorf("got the error %v, want %s", err, want)
	}
	s.wantKeys(store.Query{}, "alike", "unlike")
	s.wantKeys(store.Query{Text: "cat", Prefix: path{"new"}}, "alike")
	s.put(path{"old"}, "unlike", "dog")
	s.wantKeys(store.Query{Text: "cat"}, "alike", "unlike")
}
