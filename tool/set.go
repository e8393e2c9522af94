package tool

import (
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/chat"
)

// A Set is the tools that one model may call.
type Set []*Tool

// Specs returns what a model is told about the tools.
func (s Set) Specs() []chat.ToolSpec {
	var specs []chat.ToolSpec
	for _, t := range s {
		specs = append(specs, t.spec)
	}
	return specs
}

// Names returns the names of the tools, in order.
func (s Set) Names() []string {
	var names []string
	for _, t := range s {
		names = append(names, t.Name())
	}
	return names
}

// Check reports nil tools, names that are used twice, and tools that need more
// than the state has. The state is a pointer to a graph's state.
func (s Set) Check(state any) error {
	var faults []error
	seen := map[string]bool{}
	for i, t := range s {
		if t == nil || t.Name() == "" {
			faults = append(faults, fmt.Errorf("tool %d is nil or has no name", i))
			continue
		}
		if seen[t.Name()] {
			faults = append(faults, fmt.Errorf("two tools are named %q", t.Name()))
		}
		seen[t.Name()] = true
		if t.checkState == nil {
			continue
		}
		if err := t.checkState(state); err != nil {
			faults = append(faults, fmt.Errorf("tool %q: %w", t.Name(), err))
		}
	}
	return errors.Join(faults...)
}
