package storetest

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/gyregraph/gyre/store"
)

func search(s subject) {
	s.put(path{"a", "x"}, "1", 0)
	s.put(path{"b"}, "2", 0)
	s.put(path{"ab"}, "3", 0)
	s.put(path{"a"}, "4", 0)
	s.put(path{"b"}, "2", 0)

	s.wantKeys(store.Query{}, "2", "4", "3", "1")
	s.wantKeys(store.Query{Prefix: path{"a"}}, "4", "1")
	s.wantKeys(store.Query{Prefix: path{"a", "x"}}, "1")
	s.wantKeys(store.Query{Prefix: path{"c"}})
	s.wantKeys(store.Query{Limit: 1}, "2")
	s.wantKeys(store.Query{Limit: 2, Offset: 1}, "4", "3")
	s.wantKeys(store.Query{Limit: math.MaxInt, Offset: 3}, "1")
	s.wantKeys(store.Query{Offset: math.MaxInt})
}

func filters(s subject) {
	for _, item := range [][2]string{
		{"scalar", `"fruit"`},
		{"nut", `{"kind": "nut", "n": 10, "id": 9007199254740993, "ripe": false, "from": {"kind": "fruit"}, "gone": null}`},
		{"pear", `{"kind": "\u0066ruit", "n": 2.0, "id": 9007199254740992, "tags": ["a", "b"], "day": "2030-02-01"}`},
		{"apple", `{"kind": "fruit", "n": "2", "ripe": true, "from": {"land": "nz", "km": 5}, "day": "2030-01-09"}`},
	} {
		s.put(path{"n"}, item[0], json.RawMessage(item[1]))
	}
	for filter, want := range map[string][]string{
		`{}`:                                 {"apple", "pear", "nut", "scalar"},
		`{"kind": "fruit"}`:                  {"apple", "pear"},
		`{"kind": "Fruit"}`:                  nil,
		`{"kind": "fruit", "ripe": true}`:    {"apple"},
		`{"kind": {"$eq": "nut"}}`:           {"nut"},
		`{"kind": {"$ne": "fruit"}}`:         {"nut"},
		`{"kind": {"$in": ["nut", 1]}}`:      {"nut"},
		`{"n": {"$nin": [2, 10]}}`:           {"apple"},
		`{"ripe": false}`:                    {"nut"},
		`{"ripe": {"$ne": true}}`:            {"pear", "nut"},
		`{"gone": null, "tags": null}`:       {"apple", "nut"},
		`{"n": 2}`:                           {"pear"},
		`{"n": "2"}`:                         {"apple"},
		`{"n": {"$gt": 2}}`:                  {"nut"},
		`{"n": {"$gte": 2}}`:                 {"pear", "nut"},
		`{"n": {"$lt": 10}}`:                 {"pear"},
		`{"n": {"$gt": 2, "$lte": 1e1}}`:     {"nut"},
		`{"id": 9007199254740993}`:           {"nut"},
		`{"day": {"$lt": "2030-01-31"}}`:     {"apple"},
		`{"tags": ["a", "b"]}`:               {"pear"},
		`{"tags": ["a"]}`:                    nil,
		`{"from": {}}`:                       {"apple", "nut"},
		`{"from": {"land": "nz"}}`:           {"apple"},
		`{"from": {"km": {"$lt": 6}}}`:       {"apple"},
		`{"from": {"$eq": {"land": "nz"}}}`:  nil,
		`{"from":{"$eq":{"kind": "fruit"}}}`: {"nut"},
		`{"from.land": "nz"}`:                nil,
	} {
		var fields map[string]json.RawMessage
		s.must(json.Unmarshal([]byte(filter), &fields))
		query := store.Query{Filter: store.Filter{}}
		for name, value := range fields {
			query.Filter[name] = value
		}
		s.wantKeys(query, want...)
	}
}

// rareMatches hides the items that match behind many newer ones.
func rareMatches(s subject) {
	for n := range 12 {
		s.put(path{"n"}, strconv.Itoa(n), object{"n": n})
	}
	s.put(path{"n"}, "spelled", json.RawMessage(`{"\u0074ext" : "\u003c\u00e9\/\u0000\u000a", "in": {"ok": true}}`))
	s.put(path{"n"}, "decoy", object{"in": object{"text": "<é/\x00\n"}, "ok": true})
	s.put(path{"n"}, "expired", object{"n": 1}, store.TTL(time.Nanosecond))
	s.inParallel(520, func(i int) error {
		return s.store.Put(s.Context(), path{"n"}, "other"+strconv.Itoa(i), object{"n": 100})
	})
	rare := store.Filter{"n": object{"$lt": 100}}
	s.wantKeys(store.Query{Filter: rare}, "11", "10", "9", "8", "7", "6", "5", "4", "3", "2")
	s.wantKeys(store.Query{Filter: rare, Limit: 2, Offset: 1}, "10", "9")
	s.wantKeys(store.Query{Filter: store.Filter{"text": "<é/\x00\n"}}, "spelled")
	s.wantKeys(store.Query{Filter: store.Filter{"in": object{"ok": object{"$eq": true}}}}, "spelled")
}

// manyItems has enough for a backend to choose among its indexes, and to page.
func manyItems(s subject) {
	const many = 100
	var all []path
	for i := range many {
		all = append(all, path{"old", fmt.Sprintf("%02d", i)})
	}
	s.inParallel(many, func(i int) error { return s.store.Put(s.Context(), all[i], "first", 0) })
	s.put(all[7], "a", 0)
	s.put(all[3], "b", 0)
	s.put(all[5], "gone", 0)
	s.must(s.store.Delete(s.Context(), all[5], "gone"))
	s.put(all[5], "expired", 0, store.TTL(time.Nanosecond))
	s.put(path{"new"}, "other", 0)
	newest := store.Query{Prefix: path{"old"}, Limit: 2}
	s.wantKeys(newest, "b", "a")
	s.inParallel(many, func(i int) error { return s.store.Put(s.Context(), path{"new"}, strconv.Itoa(i), 0) })
	s.wantKeys(newest, "b", "a")

	s.must(s.store.Clear(s.Context(), path{"new"}))
	s.put(all[7], "a", 1)
	s.wantKeys(store.Query{Limit: 2}, "a", "b")
	s.wantNamespaces(store.NamespaceQuery{Limit: 2 * many}, all...)
}

func namespaces(s subject) {
	all := []path{{"a"}, {"a", "b", "c"}, {"a", "b", "d"}, {"a", "e", "c"}, {"a!"}, {"b", "c"}}
	for _, namespace := range all {
		s.put(namespace, "1", 0)
		s.put(namespace, "2", 0)
	}
	type query = store.NamespaceQuery
	s.wantNamespaces(query{}, all...)
	s.wantNamespaces(query{Prefix: path{"a"}}, all[:4]...)
	s.wantNamespaces(query{Prefix: path{"a", "*", "c"}}, all[1], all[3])
	s.wantNamespaces(query{Suffix: path{"c"}}, all[1], all[3], all[5])
	s.wantNamespaces(query{Prefix: path{"a"}, Suffix: path{"b", "*"}}, all[1], all[2])
	s.wantNamespaces(query{MaxDepth: 1}, path{"a"}, path{"a!"}, path{"b"})
	s.wantNamespaces(query{Suffix: path{"d"}, MaxDepth: 2}, path{"a", "b"})
	s.wantNamespaces(query{MaxDepth: 2, Offset: 1, Limit: 2}, path{"a", "b"}, path{"a", "e"})
	s.wantNamespaces(query{Offset: 9})
}
