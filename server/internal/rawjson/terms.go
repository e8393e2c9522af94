package rawjson

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
)

// Terms hashes each leaf of an object along with its path. An object matches a
// filter if it has all the filter's terms: nested objects match in part, and
// lists and scalars in whole.
func (o Object) Terms() []ledger.Term {
	terms := o.appendTerms(nil, nil)
	slices.Sort(terms)
	return slices.Compact(terms)
}

func (o Object) appendTerms(terms []ledger.Term, path []byte) []ledger.Term {
	for key, value := range o {
		path := strconv.AppendQuote(slices.Clip(path), key)
		var inner Object
		if value[0] == '{' && codec.Unmarshal(value, &inner) == nil {
			terms = inner.appendTerms(terms, path)
			value = json.RawMessage("{}")
		}
		// The value is valid, having been decoded. Integers stay as they are,
		// since they may have more digits than a float.
		leaf, _ := jsontext.AppendFormat(append(path, '='), value,
			jsontext.ReorderRawObjects(true), jsontext.CanonicalizeRawFloats(true), jsontext.AllowDuplicateNames(true))
		sum := sha256.Sum256(leaf)
		terms = append(terms, ledger.Term(binary.BigEndian.Uint64(sum[:]))) //nolint:gosec // any 64 bits will do
	}
	return terms
}

// Matches reports whether the object has all the terms of filter.
func (o Object) Matches(filter Object) bool {
	if len(filter) == 0 {
		return true
	}
	has := o.Terms()
	for _, term := range filter.Terms() {
		if _, found := slices.BinarySearch(has, term); !found {
			return false
		}
	}
	return true
}
