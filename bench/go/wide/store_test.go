package wide

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/gyregraph/gyre/store"
)

// noise embeds any text as a random vector of 256 dimensions.
type noise struct{}

func (noise) Name() string { return "noise" }

func (noise) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i := range vectors {
		for range 256 {
			vectors[i] = append(vectors[i], rand.Float32()-0.5)
		}
	}
	return vectors, nil
}

// Each user has 100 items, so a search within one user is the same work at every size.
func BenchmarkStore(b *testing.B) {
	embedder := store.WithEmbedder(noise{}, "text")
	b.Run("memory", func(b *testing.B) {
		atSizes(b, 100_000, func(b *testing.B, items int) { benchmarkStore(b, store.NewMemory(embedder), func() {}, items) })
	})
	onDatabases(b, func(b *testing.B, open opener) {
		atSizes(b, 100_000, func(b *testing.B, items int) {
			db, settle := open(b)
			benchmarkStore(b, db.Store(embedder), settle, items)
		})
	})
}

func benchmarkStore(b *testing.B, s *store.Store, settle func(), items int) {
	users := items / 100
	user := func(i int) []string { return []string{"users", strconv.Itoa(i % users)} }
	put := func(i int) {
		id := strconv.Itoa(i)
		check(s.Put(ctx, user(i), id, map[string]any{"id": id, "n": i, "done": i/users%2 == 0, "text": prose(160)}))
	}
	spread(items, 64, put)
	settle()

	for _, scope := range []struct {
		name   string
		prefix []string
	}{{"user", user(7)}, {"all", []string{"users"}}} {
		search := func(name string, query store.Query, want int) {
			query.Prefix = scope.prefix
			measure(b, scope.name+"-"+name, func(b *testing.B) { expect(b, len(must(s.Search(ctx, query))), want) })
		}
		search("newest", store.Query{}, 10)
		search("common-filter", store.Query{Filter: store.Filter{"done": false}}, 10)
		search("rare-string", store.Query{Filter: store.Filter{"id": "7"}}, 1)
		search("rare-number", store.Query{Filter: store.Filter{"n": 7}}, 1)
		search("meaning", store.Query{Text: "words"}, 10)
	}
	measure(b, "namespaces", func(b *testing.B) { expect(b, len(must(s.Namespaces(ctx, store.NamespaceQuery{Limit: 10}))), 10) })
	measure(b, "get", func(*testing.B) { must(s.Get(ctx, user(7), "7")) })
	measure(b, "put", func(*testing.B) { put(rand.N(items)) })
}
