// Package lru is a cache of the most recently used values, bounded by their
// number and by their size.
package lru

import (
	"runtime"
	"sync"
	"weak"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// The bounds of a [Cache]. Its newest entry stays whatever its size.
const (
	MaxEntries = 1024
	MaxBytes   = 64 << 20
)

// A Cache keeps the most recently used values. Its zero value is ready for
// concurrent use.
type Cache[K comparable, V any] struct {
	mu      sync.Mutex // guards the fields below
	entries *simplelru.LRU[K, entry[V]]
	bytes   int
	// onClear lives as long as the cache does, for [ClearAll] to find.
	onClear *func()
}

type entry[V any] struct {
	value V
	size  int
}

// Get returns a value, and marks it as recently used.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(key)
	return e.value, ok
}

// Take removes a value and returns it, so that the caller may change it.
func (c *Cache[K, V]) Take(key K) (V, bool) {
	c.lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Peek(key)
	c.entries.Remove(key)
	return e.value, ok
}

// Put adds or replaces a value of about size bytes.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	c.lock()
	defer c.mu.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry[V]{value, size})
	c.bytes += size
	for c.bytes > MaxBytes && c.entries.Len() > 1 {
		c.entries.RemoveOldest()
	}
}

// lock locks the cache, and sets it up on first use.
func (c *Cache[K, V]) lock() {
	c.mu.Lock()
	if c.entries == nil {
		// It fails only for a size below one.
		c.entries, _ = simplelru.NewLRU(MaxEntries, func(_ K, gone entry[V]) { c.bytes -= gone.size })
		c.onClear = new(c.clear)
		registered := weak.Make(c.onClear)
		inUse.Store(registered, nil)
		runtime.AddCleanup(c.onClear, func(key weak.Pointer[func()]) { inUse.Delete(key) }, registered)
	}
}

func (c *Cache[K, V]) clear() {
	c.lock()
	defer c.mu.Unlock()
	c.entries.Purge()
}

// inUse has a key for each cache that has been used, which is a weak pointer to its onClear.
var inUse sync.Map

// ClearAll empties every cache in the process, so that none keeps data that was erased.
func ClearAll() {
	for key := range inUse.Range {
		if onClear := key.(weak.Pointer[func()]).Value(); onClear != nil {
			(*onClear)()
		}
	}
}
