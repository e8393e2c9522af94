package tool

import (
	"context"
	"errors"
	"fmt"
	"strings"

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

// Find returns the tool with this name, or an error for a model to read.
func (s Set) Find(name string) (*Tool, error) {
	for _, t := range s {
		if t.Name() == name {
			return t, nil
		}
	}
	return nil, fmt.Errorf("there is no tool named %q; the tools are: %s", name, strings.Join(s.Names(), ", "))
}

// Run answers one call outside a graph, as in a [gyre.Task]. A failure is a
// message like any other, unless ctx has ended or [StopsRun] holds. There is no
// state for the tool to read, and no loop for it to end.
func (s Set) Run(ctx context.Context, call chat.ToolCall) (chat.Message, error) {
	var result Result
	t, err := s.Find(call.Name)
	if err == nil {
		result, err = t.callApproved(ctx, nil, call)
	}
	if err != nil {
		if ctx.Err() != nil || StopsRun(err) {
			return chat.Message{}, err
		}
		result = Failure(err.Error())
	}
	return result.Message(call), nil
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
