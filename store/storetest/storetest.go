// Package storetest checks that a [store.Backend] keeps its contract.
package storetest

import (
	"errors"
	"slices"
	"testing"

	"github.com/gyregraph/gyre/store"
)

// Open returns a store with the given options. Stores may share their items.
type Open func(...store.Option) *store.Store

// Run tests stores on a backend, in subtests of t.
func Run(t *testing.T, open Open) {
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"PutGetDelete", putGetDelete},
		{"AnyText", anyText},
		{"Limits", limits},
		{"BadInput", badInput},
		{"Cancelled", cancelled},
		{"Within", within},
		{"Expiry", expiry},
		{"Concurrent", concurrent},
		{"Search", search},
		{"Filters", filters},
		{"RareMatches", rareMatches},
		{"ManyItems", manyItems},
		{"Namespaces", namespaces},
		{"Meaning", meaning},
		{"EmbedderFaults", embedderFaults},
		{"PutMany", putMany},
		{"LongTexts", longTexts},
		{"AnotherEmbedder", anotherEmbedder},
	} {
		t.Run(test.name, func(t *testing.T) {
			scoped := func(options ...store.Option) *store.Store { return open(options...).Within(test.name) }
			test.run(subject{t, scoped(), scoped})
		})
	}
}

// A subject is the store as one subtest sees it, within a namespace of its own.
type subject struct {
	*testing.T
	store *store.Store
	open  Open
}

type (
	path   = []string
	object = map[string]any
)

func (s subject) using(other *store.Store) subject {
	s.store = other
	return s
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) wantError(err, want error, doing string) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: got error %v, want %v", doing, err, want)
	}
}

func (s subject) put(namespace path, key string, value any, options ...store.PutOption) {
	s.Helper()
	s.must(s.store.Put(s.Context(), namespace, key, value, options...))
}

func (s subject) get(namespace path, key string) store.Item {
	s.Helper()
	item, err := s.store.Get(s.Context(), namespace, key)
	s.must(err)
	return item
}

func (s subject) wantAbsent(namespace path, key string) {
	s.Helper()
	_, err := s.store.Get(s.Context(), namespace, key)
	s.wantError(err, store.ErrNotFound, "get "+key)
}

func (s subject) wantKeys(query store.Query, want ...string) []store.Item {
	s.Helper()
	items, err := s.store.Search(s.Context(), query)
	s.must(err)
	var got []string
	for _, item := range items {
		got = append(got, item.Key)
	}
	if !slices.Equal(got, want) {
		s.Fatalf("%+v finds %q, want %q", query, got, want)
	}
	return items
}

func (s subject) wantNamespaces(query store.NamespaceQuery, want ...path) {
	s.Helper()
	got, err := s.store.Namespaces(s.Context(), query)
	s.must(err)
	if !slices.EqualFunc(got, want, slices.Equal) {
		s.Errorf("%+v lists %q, want %q", query, got, want)
	}
}
