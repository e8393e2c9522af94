// Package middleware holds ready-made [agent.Middleware]: approval, control of
// the context, limits, retries, redaction, a choice of tools and a to-do list.
package middleware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/internal/suggest"
	"github.com/gyregraph/gyre/tool"
)

// embeds is the Check of middleware that needs a T in the state.
func embeds[T any](state any, _ tool.Set) error {
	_, err := agent.Embedded[T](state)
	return err
}

// requires is the Check of middleware whose settings may be wrong.
func requires(ok bool, fault string) func(any, tool.Set) error {
	return func(any, tool.Set) error {
		if !ok {
			return errors.New(fault)
		}
		return nil
	}
}

// A selection names some tools. An empty one stands for all.
type selection []string

func (s selection) has(name string) bool { return len(s) == 0 || slices.Contains(s, name) }

// check refuses a mistyped name, which would leave its tool unguarded.
func (s selection) check(_ any, tools tool.Set) error {
	var faults []error
	names := tools.Names()
	for _, name := range s {
		if !slices.Contains(names, name) {
			faults = append(faults, fmt.Errorf("middleware names the unknown tool %q%s", name, suggest.Hint(name, names)))
		}
	}
	return errors.Join(faults...)
}
