package store

import (
	"fmt"
	"slices"
)

// score gives a record its Score, unless the backend has.
func (s *Store) score(r *Record, scan *Scan) error {
	var fault string
	switch {
	case r.Embedder != scan.Embedder:
		fault = fmt.Sprintf("by %q and the query by %q", r.Embedder, scan.Embedder)
	case r.Vector == nil:
		return nil
	case len(r.Vector) != len(scan.Near):
		fault = fmt.Sprintf("with %d dimensions and the query with %d", len(r.Vector), len(scan.Near))
	default:
		r.Score = dot(r.Vector, scan.Near)
		for part := range slices.Chunk(r.Parts, len(scan.Near)) {
			r.Score = max(r.Score, dot(part, scan.Near))
		}
		return nil
	}
	item := s.item(*r)
	return fmt.Errorf("the item %q in %q was embedded %s: put the items again after changing the embedder", item.Key, item.Namespace, fault)
}

func dot(stored, query []float32) float64 {
	// Four sums keep the processor from waiting on one.
	var a, b, c, d float32
	for len(stored) >= 4 && len(query) >= 4 {
		a += stored[0] * query[0]
		b += stored[1] * query[1]
		c += stored[2] * query[2]
		d += stored[3] * query[3]
		stored, query = stored[4:], query[4:]
	}
	for i, x := range stored {
		a += x * query[i]
	}
	return float64(a + b + c + d)
}
