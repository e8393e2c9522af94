package events

import (
	"slices"
	"unicode/utf8"
)

// A patch makes a state from the one before it, so that a run's log holds the
// whole state once and after that only what each step changed.
type patch struct {
	Head   int    `json:"head,omitzero"` // bytes kept at the start
	Middle string `json:"middle,omitzero"`
	Tail   int    `json:"tail,omitzero"` // bytes kept at the end
}

// states holds the latest state at each depth of subgraph.
type states map[int][]byte

func (s states) diff(depth int, state []byte) *patch {
	old := s[depth]
	s[depth] = state
	shared := min(len(old), len(state))
	head, tail := 0, 0
	for head < shared && old[head] == state[head] {
		head++
	}
	for head > 0 && head < len(state) && !utf8.RuneStart(state[head]) {
		head--
	}
	for head+tail < shared && old[len(old)-1-tail] == state[len(state)-1-tail] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(state[len(state)-tail]) {
		tail--
	}
	return &patch{head, string(state[head : len(state)-tail]), tail}
}

// apply returns false if the state that p was made from is missing.
func (s states) apply(depth int, p *patch) ([]byte, bool) {
	old := s[depth]
	if p.Head < 0 || p.Tail < 0 || p.Head+p.Tail > len(old) {
		return nil, false
	}
	if p.Middle != "" || p.Head+p.Tail < len(old) {
		s[depth] = slices.Concat(old[:p.Head], []byte(p.Middle), old[len(old)-p.Tail:])
	}
	return s[depth], true
}
