package store_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/gyregraph/gyre/store"
)

func Example() {
	ctx := context.Background()
	type Memo struct {
		Text  string `json:"text"`
		Stars int    `json:"stars"`
	}
	memory := store.NewMemory()
	memos := []string{"users", "ada", "memos"}

	err := memory.Put(ctx, memos, "tea", Memo{Text: "Likes green tea", Stars: 4}, store.TTL(30*24*time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	item, err := memory.Get(ctx, memos, "tea")
	if err != nil {
		log.Fatal(err)
	}
	var memo Memo
	if err := item.Decode(&memo); err != nil {
		log.Fatal(err)
	}
	fmt.Println(memo.Text)
	// Output: Likes green tea
}

func ExampleStore_Search() {
	ctx, memory := context.Background(), store.NewMemory()
	for key, stars := range map[string]int{"tea": 4, "coffee": 1} {
		if err := memory.Put(ctx, []string{"users", "ada", "memos"}, key, map[string]any{"kind": "drink", "stars": stars}); err != nil {
			log.Fatal(err)
		}
	}

	items, err := memory.Search(ctx, store.Query{
		Prefix: []string{"users", "ada"},
		Filter: store.Filter{"kind": "drink", "stars": store.Filter{"$gte": 3}},
		Limit:  20,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range items {
		fmt.Println(item.Namespace, item.Key)
	}
	// Output: [users ada memos] tea
}

// topics stands in for an embedding model.
type topics [][]string

func (topics) Name() string { return "topics-1" }

func (t topics) Embed(_ context.Context, texts []string) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	for i, text := range texts {
		vectors[i] = make([]float32, len(t))
		for topic, words := range t {
			for _, word := range words {
				vectors[i][topic] += float32(strings.Count(text, word))
			}
		}
	}
	return vectors, nil
}

func ExampleWithEmbedder() {
	ctx := context.Background()
	embedder := topics{{"tea", "drink"}, {"Oslo", "live"}}

	memory := store.NewMemory(store.WithEmbedder(embedder, "text"))
	for key, text := range map[string]string{"1": "Likes green tea", "2": "Moved to Oslo"} {
		if err := memory.Put(ctx, []string{"memos"}, key, map[string]string{"text": text}); err != nil {
			log.Fatal(err)
		}
	}
	items, err := memory.Search(ctx, store.Query{Text: "Where does she live?", Limit: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %.1f\n", items[0].Value, items[0].Score)
	// Output: {"text":"Moved to Oslo"} 1.0
}

func ExampleStore_Within() {
	ctx, memory := context.Background(), store.NewMemory()

	// Whoever starts the run decides what it can see.
	ctx = store.NewContext(ctx, memory.Within("users", "ada"))

	// In a node or a tool:
	if mine, ok := store.FromContext(ctx); ok {
		if err := mine.Put(ctx, []string{"memos"}, "tea", "green"); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(memory.Namespaces(ctx, store.NamespaceQuery{}))
	// Output: [[users ada memos]] <nil>
}
