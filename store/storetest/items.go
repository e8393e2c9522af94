package storetest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gyregraph/gyre/store"
)

func putGetDelete(s subject) {
	memos := path{"memos", "ada"}
	s.wantAbsent(memos, "k")
	s.put(memos, "k", json.RawMessage(`{"z": 1.0, "a": [9007199254740993]}`))
	first := s.get(memos, "k")
	const want = `{"z":1.0,"a":[9007199254740993]}`
	if !slices.Equal(first.Namespace, memos) || first.Key != "k" || string(first.Value) != want ||
		time.Since(first.Created).Abs() > time.Hour || !first.Updated.Equal(first.Created) || !first.Expires.IsZero() {
		s.Errorf("got %+v with the value %s", first, first.Value)
	}
	clear(first.Value)
	if again := s.get(memos, "k"); string(again.Value) != want {
		s.Errorf("changing a returned value changed the stored one to %q", again.Value)
	}

	s.put(memos, "k", "second")
	var text string
	second := s.get(memos, "k")
	s.must(second.Decode(&text))
	if text != "second" || !second.Created.Equal(first.Created) || !second.Updated.After(first.Updated) {
		s.Errorf("after %+v got %+v with the value %q", first, second, text)
	}

	s.put(memos[:1], "k", 1)
	s.must(s.store.Delete(s.Context(), memos, "k"))
	s.must(s.store.Delete(s.Context(), memos, "k"))
	s.wantAbsent(memos, "k")
	s.wantKeys(store.Query{}, "k")
}

func anyText(s subject) {
	texts := []string{"a", "A", "a\x00", "a\x00b", "a\x01", "a\x01\x01", "a\x02", "a.b", "a/b", "a b", "记忆", `'"%_\`, "<\u2028>"}
	s.put(path{"a", "b"}, "nested", 1)
	want := []path{{"a", "b"}}
	for _, text := range texts {
		s.put(path{text}, text, object{text: text})
		want = append(want, path{text})
	}
	for _, text := range texts {
		var value map[string]string
		item := s.get(path{text}, text)
		s.must(item.Decode(&value))
		if !slices.Equal(item.Namespace, path{text}) || item.Key != text || value[text] != text {
			s.Errorf("%q came back as %+v with the value %q", text, item, value)
		}
		s.wantKeys(store.Query{Filter: store.Filter{text: text}}, text)
	}
	s.wantKeys(store.Query{Prefix: path{"a"}}, "a", "nested")
	slices.SortFunc(want, slices.Compare)
	s.wantNamespaces(store.NamespaceQuery{}, want...)
}

func limits(s subject) {
	var random string // which a database can't compress
	for len(random) < store.MaxKey+store.MaxNamespace {
		random += rand.Text()
	}
	label, key := random[:store.MaxNamespace-len("Limits")-2], random[store.MaxNamespace:][:store.MaxKey]
	value := strings.Repeat("x", 1<<20)
	s.put(path{label}, key, value)
	if got := s.get(path{label}, key).Value; string(got) != strconv.Quote(value) {
		s.Errorf("a large value came back with %d bytes", len(got))
	}
	s.wantError(s.store.Put(s.Context(), path{label + "x"}, key, 1), store.ErrInvalid, "a long namespace")
	s.wantError(s.store.Put(s.Context(), path{label}, key+"x", 1), store.ErrInvalid, "a long key")
}

func badInput(s subject) {
	ctx, ns := s.Context(), path{"n"}
	search := func(query store.Query) error {
		_, err := s.store.Search(ctx, query)
		return err
	}
	deep := store.Filter{}
	for range 40 {
		deep = store.Filter{"a": deep}
	}
	_, badDepth := s.store.Namespaces(ctx, store.NamespaceQuery{MaxDepth: -1})
	for doing, err := range map[string]error{
		"an empty label":        s.store.Put(ctx, path{"n", ""}, "k", 1),
		"an empty scope":        s.store.Within("").Put(ctx, ns, "k", 1),
		"a label not in UTF-8":  s.store.Put(ctx, path{"\xff"}, "k", 1),
		"an empty key":          s.store.Put(ctx, ns, "", 1),
		"null":                  s.store.Put(ctx, ns, "k", nil),
		"NaN":                   s.store.Put(ctx, ns, "k", math.NaN()),
		"a value not in UTF-8":  s.store.Put(ctx, ns, "k", "\xff"),
		"broken JSON":           s.store.Put(ctx, ns, "k", json.RawMessage(`{"a":`)),
		"a field given twice":   s.store.Put(ctx, ns, "k", json.RawMessage(`{"a":1,"a":2}`)),
		"a negative TTL":        s.store.Put(ctx, ns, "k", 1, store.TTL(-1)),
		"an index, no embedder": s.store.Put(ctx, ns, "k", object{"a": "b"}, store.Index("a")),
		"a text, no embedder":   search(store.Query{Text: "cats"}),
		"a negative limit":      search(store.Query{Limit: -1}),
		"an unknown operator":   search(store.Query{Filter: store.Filter{"a": object{"$like": "b"}}}),
		"an operator, no field": search(store.Query{Filter: store.Filter{"$or": []any{}}}),
		"an unordered operand":  search(store.Query{Filter: store.Filter{"a": object{"$gt": true}}}),
		"$in without a list":    search(store.Query{Filter: store.Filter{"a": object{"$in": 1}}}),
		"a deep filter":         search(store.Query{Filter: deep}),
		"a negative depth":      badDepth,
	} {
		s.wantError(err, store.ErrInvalid, doing)
	}
	s.wantKeys(store.Query{})
}

func cancelled(s subject) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.wantError(s.store.Put(ctx, path{"n"}, "k", 1), context.Canceled, "put")
	_, err := s.store.Get(ctx, path{"n"}, "k")
	s.wantError(err, context.Canceled, "get")
	_, err = s.store.Search(ctx, store.Query{})
	s.wantError(err, context.Canceled, "search")
	s.wantAbsent(path{"n"}, "k")
}

func within(s subject) {
	users := s.store.Within("users")
	ada, adam, star := s.using(users.Within("ada")), s.using(users.Within("adam")), s.using(users.Within("*"))
	ada.put(path{"memos"}, "hers", 1)
	ada.put(nil, "top", 1)
	adam.put(path{"memos"}, "his", 1)

	ada.wantAbsent(path{"memos"}, "his")
	if items := ada.wantKeys(store.Query{}, "top", "hers"); !slices.Equal(items[1].Namespace, path{"memos"}) {
		s.Errorf("the namespace %q is not relative", items[1].Namespace)
	}
	adam.wantNamespaces(store.NamespaceQuery{Prefix: path{"*"}}, path{"memos"})
	adam.wantNamespaces(store.NamespaceQuery{Suffix: path{"adam", "memos"}})
	star.wantNamespaces(store.NamespaceQuery{})
	s.get(path{"users", "ada", "memos"}, "hers")

	s.must(ada.store.Clear(s.Context(), nil))
	s.wantKeys(store.Query{}, "his")
	s.wantNamespaces(store.NamespaceQuery{}, path{"users", "adam", "memos"})
}

func expiry(s subject) {
	s = s.using(s.open(store.DefaultTTL(time.Hour)))
	s.put(path{"kept"}, "forever", 1, store.TTL(0))
	s.put(path{"kept"}, "hour", 1)
	s.put(path{"gone"}, "reborn", 1)
	old := s.get(path{"gone"}, "reborn")
	s.put(path{"gone"}, "reborn", 1, store.TTL(time.Nanosecond))
	s.put(path{"gone"}, "brief", 1, store.TTL(time.Nanosecond))

	s.wantAbsent(path{"gone"}, "brief")
	s.wantNamespaces(store.NamespaceQuery{}, path{"kept"})
	before := s.wantKeys(store.Query{}, "hour", "forever")
	if before[0].Expires.Sub(before[0].Updated) != time.Hour {
		s.Errorf("got %+v, want it to expire in an hour", before[0])
	}
	s.must(s.store.Refresh(s.Context(), append(before, old)...))
	after := s.wantKeys(store.Query{}, "hour", "forever")
	if !after[0].Expires.After(before[0].Expires) || !after[0].Updated.Equal(before[0].Updated) || !after[1].Expires.IsZero() {
		s.Errorf("refreshing %+v gave %+v", before, after)
	}

	s.put(path{"gone"}, "reborn", 1)
	if reborn := s.get(path{"gone"}, "reborn"); !reborn.Created.After(old.Created) {
		s.Error("an item took its creation time from one that had expired")
	}
	for _, want := range []int{1, 0} {
		if n, err := s.store.Sweep(s.Context()); n != want || err != nil {
			s.Errorf("swept %d items (%v), want %d", n, err, want)
		}
	}
	s.wantKeys(store.Query{}, "reborn", "hour", "forever")
}

// inParallel calls do with each number below n.
func (s subject) inParallel(n int, do func(int) error) {
	const workers = 16
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < n; i += workers {
				s.wantError(do(i), nil, "in parallel")
			}
		})
	}
	group.Wait()
}

func concurrent(s subject) {
	s.inParallel(64, func(i int) error {
		if i%4 == 0 {
			_, err := s.store.Search(s.Context(), store.Query{})
			return err
		}
		return s.store.Put(s.Context(), path{"n"}, "shared", i)
	})
	s.wantKeys(store.Query{}, "shared")
}
