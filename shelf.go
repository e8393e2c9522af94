package gyre

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The bounds of a shelf. Its newest entry stays whatever its size.
const (
	shelfEntries = 1024
	shelfBytes   = 64 << 20
)

// A shelf keeps the most recently used values. Its zero value is ready for
// concurrent use.
type shelf[K comparable, V any] struct {
	mu    sync.Mutex
	lru   *simplelru.LRU[K, shelved[V]]
	bytes int
}

type shelved[V any] struct {
	value V
	size  int
}

func (s *shelf[K, V]) lock() {
	s.mu.Lock()
	if s.lru == nil {
		// It fails only for a size below one.
		s.lru, _ = simplelru.NewLRU(shelfEntries, func(_ K, gone shelved[V]) { s.bytes -= gone.size })
	}
}

func (s *shelf[K, V]) get(key K) (V, bool) {
	s.lock()
	defer s.mu.Unlock()
	entry, ok := s.lru.Get(key)
	return entry.value, ok
}

// take removes a value, so that the caller may change it.
func (s *shelf[K, V]) take(key K) (V, bool) {
	s.lock()
	defer s.mu.Unlock()
	entry, ok := s.lru.Peek(key)
	s.lru.Remove(key)
	return entry.value, ok
}

func (s *shelf[K, V]) put(key K, value V, size int) {
	s.lock()
	defer s.mu.Unlock()
	s.lru.Remove(key)
	s.lru.Add(key, shelved[V]{value, size})
	for s.bytes += size; s.bytes > shelfBytes && s.lru.Len() > 1; {
		s.lru.RemoveOldest()
	}
}
