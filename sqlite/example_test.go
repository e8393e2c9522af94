package sqlite_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "gyre")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	db, err := sqlite.Open(filepath.Join(dir, "agent.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// Compile a graph with gyre.WithSaver(db). The same file holds long-term memory.
	if err := db.Store().Put(ctx, []string{"users"}, "ada", "likes tea"); err != nil {
		log.Fatal(err)
	}
	item, err := db.Store().Get(ctx, []string{"users"}, "ada")
	fmt.Println(string(item.Value), err)
	// Output: "likes tea" <nil>
}

func ExampleKey() {
	dir, err := os.MkdirTemp("", "gyre")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "agent.db")
	key := make([]byte, 32) // a real one comes from where secrets are kept
	rand.Read(key)

	db, err := sqlite.Open(path, sqlite.Key(key))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	_, err = sqlite.Open(path)
	fmt.Println(errors.Is(err, checkpoint.ErrKey))
	// Output: true
}
