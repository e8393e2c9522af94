// Package store is long-term memory: JSON values kept by namespace and key,
// across threads, and found by prefix, by filter or by meaning.
//
// A [Store] comes from [NewMemory], or from the Store method of a database
// opened with package sqlite or postgres.
package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

var (
	// ErrNotFound means that there is no such item, or that it has expired.
	ErrNotFound = errors.New("no such item")
	// ErrInvalid means that an argument was refused, and nothing was changed.
	ErrInvalid = errors.New("invalid store request")
)

// Limits, in bytes.
const (
	MaxNamespace = 1024 // all labels, and one more for each
	MaxKey       = 1024
	MaxValue     = 16 << 20 // as JSON
)

// A Store holds items. A namespace is a path of non-empty labels, such as
// {"users", "ada"}. A Store is safe for concurrent use.
type Store struct {
	backend   Backend
	scope     []string
	embedder  Embedder
	fields    []string
	ttl       time.Duration
	nextSweep *atomic.Int64 // in Unix seconds; shared with scoped copies
}

// An Item is a stored value.
type Item struct {
	Namespace        []string
	Key              string
	Value            json.RawMessage
	Created, Updated time.Time
	Expires          time.Time // zero if it never does
	Score            float64   // in a search by meaning: the cosine similarity, at most 1
}

// Decode reads the item's value into v.
func (i Item) Decode(v any) error {
	if err := codec.Unmarshal(i.Value, v); err != nil {
		return fmt.Errorf("item %q in %q: %w", i.Key, i.Namespace, err)
	}
	return nil
}

// An Option configures a [Store].
type Option func(*Store)

// DefaultTTL makes items expire after d unless they are put with a [TTL].
func DefaultTTL(d time.Duration) Option { return func(s *Store) { s.ttl = d } }

// New returns a store on a backend of your own.
func New(backend Backend, options ...Option) *Store {
	s := &Store{backend: backend, nextSweep: new(atomic.Int64)}
	for _, option := range options {
		option(s)
	}
	return s
}

// Within returns the part of the store under a namespace, such as one user's.
// It takes and gives namespaces relative to that one, and can't reach outside.
func (s *Store) Within(namespace ...string) *Store {
	scoped := *s
	scoped.scope = append(s.scope[:len(s.scope):len(s.scope)], namespace...)
	return &scoped
}

// Get returns an item, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, namespace []string, key string) (Item, error) {
	id, err := s.id(namespace, key)
	if err != nil {
		return Item{}, err
	}
	record, found, err := s.backend.Get(ctx, id, clock())
	if err != nil {
		return Item{}, err
	}
	if !found {
		return Item{}, fmt.Errorf("%w: %q in %q", ErrNotFound, key, namespace)
	}
	return s.item(record), nil
}

// Delete removes an item, if there is one.
func (s *Store) Delete(ctx context.Context, namespace []string, key string) error {
	id, err := s.id(namespace, key)
	if err != nil {
		return err
	}
	return s.backend.Delete(ctx, id)
}

// Clear removes every item in a namespace and below it.
func (s *Store) Clear(ctx context.Context, namespace []string) error {
	prefix, err := s.namespace(namespace)
	if err != nil {
		return err
	}
	return s.backend.Clear(ctx, prefix)
}

func (s *Store) item(r Record) Item {
	return Item{
		Namespace: split(r.Namespace)[len(s.scope):], Key: r.Key, Value: append(json.RawMessage(nil), r.Value...),
		Created: r.Created, Updated: r.Updated, Expires: r.Expires, Score: min(r.Score, 1),
	}
}

// encode returns JSON in which each string has only one spelling, so that a
// backend can look for it as bytes.
func encode(what string, v any) ([]byte, error) {
	data, err := codec.Marshal(v)
	if err == nil && len(data) > MaxValue {
		return nil, invalid("the %s takes %d bytes, and the limit is %d", what, len(data), MaxValue)
	}
	if err == nil {
		err = (*jsontext.Value)(&data).Format()
	}
	if err != nil {
		return nil, invalid("the %s: %w", what, err)
	}
	return data, nil
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
