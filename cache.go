package gyre

import (
	"context"
	"crypto/sha256"
	"reflect"
	"slices"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Cache reuses the result of a node or task for the same input, across runs
// and threads, for a lifetime. A node's input is the saved fields of its state,
// and a worker's item. Results are never shared between identities or settings.
//
// The cache is in memory, and keeps the latest 1,024 results up to 64 MiB. It
// leaves out a result that depended on an answer or writes an unsaved field.
func Cache(lifetime time.Duration) TaskOption {
	return taskOption(func(u *unit) { u.cache = &resultCache{lifetime: lifetime} })
}

// CacheKey says which part of the input matters to [Cache]. In is the state of
// a node, the item of a worker or the input of a task.
func CacheKey[In any](key func(*In) any) TaskOption {
	return taskOption(func(u *unit) {
		u.keyType = reflect.TypeFor[In]()
		u.key = func(input state.Ptr) any { return key(state.As[In](input)) }
	})
}

type cacheKey [sha256.Size]byte

// A resultCache holds results as JSON, so that no two runs share a value.
type resultCache struct {
	lifetime time.Duration
	results  shelf[cacheKey, cachedResult]
}

type cachedResult struct {
	note    threadlog.Note
	expires time.Time
}

// cacheKey returns the key for an input, of which whole returns all that is saved.
func (u *unit) cacheKey(ctx context.Context, input state.Ptr, whole func() (any, error)) (key cacheKey, err error) {
	defer catch(&err)
	var part any
	if u.key != nil {
		part = u.key(input)
	} else if part, err = whole(); err != nil {
		return key, mistake{err}
	}
	data, err := codec.Marshal([]any{part, Identity(ctx), ctx.Value(settingsKey{})})
	if err != nil {
		return key, mistakef("its cache key: %w", err)
	}
	return sha256.Sum256(data), nil
}

func (c *resultCache) get(key cacheKey) *threadlog.Note {
	if result, ok := c.results.get(key); ok && time.Now().Before(result.expires) {
		return &result.note
	}
	return nil
}

func (c *resultCache) putValue(key cacheKey, value []byte) {
	c.results.put(key, cachedResult{threadlog.Note{Value: value}, time.Now().Add(c.lifetime)}, len(value))
}

func (c *resultCache) putOutcome(key cacheKey, o *outcome) error {
	if slices.ContainsFunc(o.writes, func(w state.Write) bool { return w.Field.Unsaved }) {
		return nil
	}
	if err := o.encode(); err != nil {
		return err
	}
	result, size := cachedResult{expires: time.Now().Add(c.lifetime)}, 0
	o.fill(&result.note)
	result.note.Attempts = 0
	for _, w := range result.note.Writes {
		size += len(w.Value)
	}
	for _, route := range result.note.Routes {
		size += len(route.Input)
	}
	c.results.put(key, result, size)
	return nil
}

// hasPast reports whether an earlier execution of the task left progress. Its
// result may then rest on an answer that this one never sees.
func (t *task) hasPast() bool {
	if t.run.session == nil {
		return false
	}
	p, _ := t.progress()
	return p.Graph != nil || len(p.Children)+len(p.Answers) > 0
}

// recallNode finishes the outcome if the node's cache has it, and returns its key.
func (r *run) recallNode(t *task, o *outcome, sent state.Ptr) (cacheKey, error) {
	n, source := t.node, r.source(t.node, sent)
	input := sent
	if n.item == nil {
		input = r.prog.state.Alloc(1)
		r.prog.state.View(input, source)
	}
	key, err := n.cacheKey(t, input, func() (any, error) {
		values, err := r.prog.state.Encode(source)
		if err != nil || sent.IsNil() {
			return values, err
		}
		data, _, err := n.encodeInput(sent)
		return []any{values, data}, err
	})
	note := n.cache.get(key)
	if err != nil || note == nil {
		return key, err
	}
	if r.modes&TaskEvents != 0 {
		t.emitNodeStart(source, sent)
	}
	return key, o.restore(note, r)
}
