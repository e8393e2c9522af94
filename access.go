package gyre

import (
	"context"
	"reflect"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// InputFields declares, by their JSON names, the fields that a server's users may
// write. Without it they are "messages" if the state has that, and otherwise all
// public fields. [Graph.InputSchema] then describes only these. It does not limit
// Go code, or a caller whose role may edit.
func InputFields(names ...string) CompileOption {
	return compileOption(func(c *engine.Config) {
		c.Schema = append(c.Schema, func(schema *state.Schema) error { return schema.DeclareInput(names) })
	})
}

// FilterInput passes what callers write to a field through filter before anything
// stores it: input, posts and edits, also to a parent graph that shares the field.
//
// The filter gets a copy of the write, which it may change. A server calls it both
// when it accepts a run and when it executes it, so a second pass must change nothing.
func FilterInput[S, T any](field func(*S) *T, filter func(write T) T) CompileOption {
	return schemaOption[S]("FilterInput", func(schema *state.Schema) error {
		pick := func(s state.Ptr) state.Ptr { return state.Of(field(state.As[S](s))) }
		return schema.AddFilter(pick, reflect.TypeFor[T](), func(write state.Ptr) {
			*state.As[T](write) = filter(*state.As[T](write))
		})
	})
}

// FilterAnswers passes each string in an answer through filter before anything
// stores it, if the question is of this node or of anything that it calls. As with
// [FilterInput], a second pass must change nothing.
func FilterAnswers(filter func(text string) string) NodeOption {
	return nodeOption(func(c *engine.NodeSpec) { c.AnswerFilters = append(c.AnswerFilters, filter) })
}

type callerRoleKey struct{}

// WithCallerRole says which role the caller of the runs that start from ctx has.
// The server sets it from its hook for roles; no input can.
func WithCallerRole(ctx context.Context, role string) context.Context {
	return context.WithValue(ctx, callerRoleKey{}, role)
}

// CallerRole returns the role of whoever started the run, or nothing. On a user's
// thread that may be someone else, while [Identity] is still the user's.
func CallerRole(ctx context.Context) string {
	engine.TaskOf(ctx).Uncacheable()
	role, _ := ctx.Value(callerRoleKey{}).(string)
	return role
}

// A UserError has a text that was written for a server's users. When a run fails
// with an error that wraps one, they are shown that text. Of any other error they
// get only an id, under which the server's log has it.
type UserError struct{ Err error }

func (e *UserError) Error() string { return e.Err.Error() }

// Unwrap returns the cause.
func (e *UserError) Unwrap() error { return e.Err }
