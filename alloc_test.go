//go:build !race

package gyre_test

import (
	"strconv"
	"testing"

	"github.com/gyregraph/gyre"
)

func TestAllocationsPerStep(t *testing.T) {
	b := single(does(func(s *S) gyre.Update { return gyre.Set(&s.N, s.N-1) })).
		AddConditionalEdges("a", func(s *S) string {
			if s.N > 0 {
				return "a"
			}
			return gyre.End
		})
	graph, threads := must(b.Compile(memory())), 0
	for name, test := range map[string]struct {
		run  func(steps int)
		most float64
	}{
		"without a thread": {func(steps int) { must(graph.Invoke(t.Context(), S{N: steps})) }, 1.5},
		"on a thread": {func(steps int) {
			threads++
			must(graph.Thread(strconv.Itoa(threads)).Invoke(t.Context(), must(graph.Write(S{N: steps}))))
		}, 2.8},
	} {
		short, long := testing.AllocsPerRun(5, func() { test.run(100) }), testing.AllocsPerRun(5, func() { test.run(900) })
		if perStep := (long - short) / 800; perStep > test.most {
			t.Errorf("%s: %.2f allocations a step, want at most %v", name, perStep, test.most)
		}
	}
}
