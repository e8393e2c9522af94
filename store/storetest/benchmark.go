package storetest

import (
	"hash/fnv"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gyregraph/gyre/store"
)

// Benchmark measures a store in sub-benchmarks of b, after filling it with
// 100,000 items of 1,000 users, embedded in 256 dimensions.
func Benchmark(b *testing.B, open Open) {
	const items, users, workers = 100_000, 1000, 32
	ctx := b.Context()
	s := open(store.WithEmbedder(embedFunc(randomVector), "text"))
	user := func(i int) path { return path{"users", strconv.Itoa(i % users)} }
	put := func(i int) error {
		id := strconv.Itoa(i)
		return s.Put(ctx, user(i), id, object{"id": id, "n": i, "even": i%2 == 0, "text": id + strings.Repeat(" word", 30)})
	}
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < items && !b.Failed(); i += workers {
				if err := put(i); err != nil {
					b.Error(err)
				}
			}
		})
	}
	group.Wait()

	measure := func(name string, op func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := op(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("get", func() error {
		_, err := s.Get(ctx, user(7), "7")
		return err
	})
	for _, scope := range []path{user(7), {"users"}} {
		for _, test := range []struct {
			name  string
			query store.Query
		}{
			{"newest", store.Query{}},
			{"common", store.Query{Filter: store.Filter{"even": false}}},
			{"rare-string", store.Query{Filter: store.Filter{"id": "7"}}},
			{"rare-number", store.Query{Filter: store.Filter{"n": 7}}},
			{"meaning", store.Query{Text: "words"}},
		} {
			test.query.Prefix = scope
			measure(strings.Join(scope, ".")+"/"+test.name, func() error {
				_, err := s.Search(ctx, test.query)
				return err
			})
		}
	}
	measure("namespaces", func() error {
		_, err := s.Namespaces(ctx, store.NamespaceQuery{})
		return err
	})
	measure("put", func() error { return put(rand.N(items)) })
}

func randomVector(text string) ([]float32, error) {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	vector := make([]float32, 256)
	for i := range vector {
		vector[i] = random.Float32() - 0.5
	}
	return vector, nil
}
