package engine

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/lru"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Cache holds the results of one node or function. It holds them as JSON, so
// that no two runs share a value.
type Cache struct {
	lifetime time.Duration
	// audience returns what keeps the results of different callers apart.
	audience func(context.Context) any
	results  lru.Cache[cacheKey, cachedResult]
}

type cacheKey [sha256.Size]byte

type cachedResult struct {
	note    threadlog.Note
	expires time.Time
}

// NewCache returns a cache whose results last for a lifetime. Two calls share a
// result only if audience gives values with the same JSON for their contexts.
func NewCache(lifetime time.Duration, audience func(context.Context) any) *Cache {
	return &Cache{lifetime: lifetime, audience: audience}
}

func (c *Cache) get(key cacheKey) *threadlog.Note {
	result, ok := c.results.Get(key)
	if !ok || !time.Now().Before(result.expires) {
		return nil
	}
	return &result.note
}

func (c *Cache) put(key cacheKey, note threadlog.Note) {
	size := len(note.Value)
	for _, w := range note.Writes {
		size += len(w.Value)
	}
	for _, r := range note.Routes {
		size += len(r.Input)
	}
	c.results.Put(key, cachedResult{note, time.Now().Add(c.lifetime)}, size)
}

// cacheKey returns the key for the task's input. Unless the task's unit picks a
// part of that, the key is made of what whole returns.
func (t *Task) cacheKey(input state.Ptr, whole func() (any, error)) (key cacheKey, err error) {
	defer t.env.prog.Catch(&err)
	u := t.unit
	var part any
	if u.CacheKey != nil {
		part = u.CacheKey(input)
	} else if part, err = whole(); err != nil {
		return key, fatalError{err}
	}
	data, err := codec.Marshal([]any{part, u.Cache.audience(t)})
	if err != nil {
		return key, Fatalf("its cache key: %w", err)
	}
	return sha256.Sum256(data), nil
}

// hasPast reports whether an earlier execution of the task left progress. Its
// result may then rest on an answer that this one never sees.
func (t *Task) hasPast() bool {
	if !t.env.onThread() {
		return false
	}
	p, _ := t.progress()
	return p.Graph != nil || len(p.Children)+len(p.Answers) > 0
}

// produceCached takes the node's update from its cache, or else runs the node
// and caches the update.
func (n *nodeTask) produceCached() error {
	t, o := n.task, n.outcome
	key, err := n.cacheKey()
	if err != nil {
		return fatalError{err}
	}
	if note := t.cached(key); note != nil {
		t.env.events.nodeStarted(t, n.source(), n.sent)
		if err := o.restore(note, t.env); err != nil {
			return fatalError{err}
		}
		return nil
	}

	hadPast := t.hasPast()
	if err := n.produce(); err != nil {
		return err
	}
	writesUnsaved := slices.ContainsFunc(o.writes, func(w state.Write) bool { return w.Field.Unsaved })
	if hadPast || t.has(flagUncacheable) || writesUnsaved {
		return nil
	}
	if err := o.encode(t.env.prog); err != nil {
		return err
	}
	var note threadlog.Note
	o.fillResult(&note)
	note.Attempts = 0
	t.node.Cache.put(key, note)
	return nil
}

// cacheKey returns the key for the saved fields of the state, and for what was sent.
func (n *nodeTask) cacheKey() (cacheKey, error) {
	node := n.task.node
	schema := node.prog.schema
	source := n.source()
	input := n.sent
	if !node.isWorker() {
		input = schema.Alloc(1)
		schema.View(input, source)
	}
	return n.task.cacheKey(input, func() (any, error) {
		fields, err := schema.Encode(source)
		if err != nil || n.sent.IsNil() {
			return fields, err
		}
		sent, _, err := node.encodeInput(n.sent)
		return []any{fields, sent}, err
	})
}

// callCached takes a function's output from its cache, or else calls it as t and caches the output.
func callCached[I, O any](t *Task, input I, fn func(context.Context, I) (O, error)) (output O, err error) {
	cache := t.unit.Cache
	key, err := t.cacheKey(state.Of(&input), func() (any, error) { return input, nil })
	if err != nil {
		return output, err
	}
	if note := t.cached(key); note != nil {
		err = codec.Unmarshal(note.Value, &output)
		return output, err
	}

	hadPast := t.hasPast()
	output, err = fn(t, input)
	if err != nil || hadPast || t.has(flagUncacheable) {
		return output, err
	}
	data, output, err := codec.RoundTrip(output)
	if err != nil {
		return output, Fatalf("its result cannot be cached: %w", err)
	}
	cache.put(key, threadlog.Note{Value: data})
	return output, nil
}
