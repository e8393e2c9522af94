//go:build race

package gyre_test

import (
	"context"
	"testing"

	"github.com/gyregraph/gyre"
)

func TestChangesInsideTheStateAreNamed(t *testing.T) {
	type item struct {
		Tags []string
		Next *item
	}
	type state struct {
		Nested  map[string]map[string]int
		Items   []item
		Ring    *item
		Dynamic any
	}
	for field, change := range map[string]func(*state){
		"Nested":  func(s *state) { s.Nested["a"]["b"]++ },
		"Items":   func(s *state) { s.Items[0].Tags[0] = "changed" },
		"Ring":    func(s *state) { s.Ring.Next.Tags = []string{"changed"} },
		"Dynamic": func(s *state) { s.Dynamic.(map[string]any)["k"] = 2 },
	} {
		ring := &item{}
		ring.Next = &item{Next: ring}
		input := state{map[string]map[string]int{"a": {"b": 1}}, []item{{Tags: []string{"x"}}}, ring, map[string]any{"k": 1}}
		reads := func(_ context.Context, s *state) (gyre.Update, error) { _ = s.Nested["a"]["b"]; return nil, nil }
		changes := func(_ context.Context, s *state) (gyre.Update, error) { change(s); return nil, nil }
		must(must(beside(reads, reads).Compile()).Invoke(t.Context(), input))
		wantError(t, second(must(beside(reads, changes, reads).Compile()).Invoke(t.Context(), input)), nil, `node "b"`, "field "+field)
	}
}
