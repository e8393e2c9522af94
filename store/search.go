package store

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Query selects items. A zero field selects all, but for Limit.
type Query struct {
	// Prefix selects a namespace and those below it.
	Prefix []string
	Filter Filter
	// Text ranks items by their likeness in meaning, and leaves out those that
	// were not embedded. It needs [WithEmbedder].
	Text string
	// Limit is the size of a page, 10 by default, and Offset the number to skip.
	Limit, Offset int
}

// Search returns the items that match, most recently put first, or most alike
// first if the query has a text.
func (s *Store) Search(ctx context.Context, query Query) ([]Item, error) {
	end, err := pageEnd(cmp.Or(query.Limit, 10), query.Offset)
	if err != nil {
		return nil, err
	}
	filter, err := query.Filter.compile()
	if err != nil {
		return nil, err
	}
	prefix, err := s.prefix(query.Prefix)
	if err != nil {
		return nil, err
	}
	scan := Scan{Prefix: prefix, Limit: end}
	if query.Text != "" {
		embeddings, err := s.embed(ctx, []string{query.Text}, true)
		if err != nil {
			return nil, err
		}
		scan.Near = embeddings[0].whole
		scan.Embedder = s.embedder.Name()
	}
	if filter.test != nil {
		// Most filters fill the page from the best few hundred records.
		scan.Limit += 500
	}
	if scan.Near != nil {
		scan.Contains = filter.contains // every record is read anyway
	}
	best, visited, err := s.rank(ctx, scan, filter.test, end)
	if err == nil && len(best) < end && visited == scan.Limit {
		scan.Limit = 0
		scan.Contains = filter.contains
		best, _, err = s.rank(ctx, scan, filter.test, end)
	}
	if err != nil {
		return nil, err
	}
	items := make([]Item, 0, len(best))
	for _, record := range best[min(query.Offset, len(best)):] {
		items = append(items, s.item(record))
	}
	return items, nil
}

// pageEnd returns how many results it takes to fill a page.
func pageEnd(limit, offset int) (int, error) {
	if limit < 0 || offset < 0 {
		return 0, invalid("the limit %d or the offset %d is negative", limit, offset)
	}
	const plenty = math.MaxInt32 / 8 // keeps sums from overflowing
	return min(limit, plenty) + min(offset, plenty), nil
}

// rank returns the best n records that pass a test, and how many it was shown.
// It holds no more than 2n at a time.
func (s *Store) rank(ctx context.Context, scan Scan, passes test, n int) (best []Record, visited int, err error) {
	order := func(a, b Record) int {
		if scan.Near != nil {
			return likestFirst(&a, &b)
		}
		return newestFirst(&a, &b)
	}
	full := false // whether best[n-1] is a record to beat
	trim := func() {
		slices.SortFunc(best, order)
		full = len(best) >= n
		if full {
			best = best[:n]
		}
	}
	err = s.backend.Scan(ctx, scan, clock(), func(r Record) error {
		visited++
		if scan.Near != nil {
			if err := s.score(&r, &scan); err != nil {
				return err
			}
		}
		if full && order(r, best[n-1]) > 0 || passes != nil && !passes(gjson.ParseBytes(r.Value)) {
			return nil
		}
		r.Value = bytes.Clone(r.Value)
		r.Vector = nil
		r.Parts = nil
		best = append(best, r)
		if len(best) == 2*n {
			trim()
		}
		return nil
	})
	trim()
	return best, visited, err
}

func newestFirst(a, b *Record) int { return orByID(b.Updated.Compare(a.Updated), a, b) }
func likestFirst(a, b *Record) int { return orByID(cmp.Compare(b.Score, a.Score), a, b) }

func orByID(order int, a, b *Record) int {
	if order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Key, b.Key))
}
