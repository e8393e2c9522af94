package engine

import (
	"context"
	"reflect"

	"github.com/gyregraph/gyre/internal/state"
)

// A Scope is what a [Body] works with. It gives user code its context and its
// view of the state, and takes the update that the code returns.
type Scope struct {
	task    *Task
	outcome *outcome
	// source is the state of which the task's view is a copy.
	source state.Ptr
	item   state.Ptr
}

// newScope gives the task a new view of source, and returns a scope for it.
func (t *Task) newScope(o *outcome, source state.Ptr) Scope {
	schema := t.env.prog.schema
	t.view = schema.Alloc(1)
	schema.View(t.view, source)
	return Scope{task: t, outcome: o, source: source}
}

// Context returns the context for user code.
func (s Scope) Context() context.Context { return s.task }

// View returns the task's own copy of the state.
func (s Scope) View() state.Ptr { return s.task.view }

// Item returns a worker's item.
func (s Scope) Item() state.Ptr { return s.item }

// Program returns the graph whose state the view is.
func (s Scope) Program() *Program { return s.task.env.prog }

// CheckView returns the error of user code that ended with err, which includes
// that it changed the view, if it did.
func (s Scope) CheckView(err error) error {
	f := s.task.env.prog.schema.Changed(s.task.view, s.source)
	switch {
	case f == nil:
		return err
	case err == nil:
		return viewChanged("it", f)
	}
	return withChange(f, err)
}

func viewChanged(who string, f *state.Field) error {
	return Fatalf("%s changed the state's field %s in place: return gyre.%v(&s.%[2]s, …) from a node instead", who, f.GoName, verbFor(f))
}

// Write enters a write to the field of type typ at an address in the view.
func (s Scope) Write(verb Verb, at, value state.Ptr, typ reflect.Type) error {
	f, err := s.task.env.prog.schema.FieldAt(s.task.view, at, typ)
	if err != nil {
		return Fatalf("%v: %w", verb, err)
	}
	if verb != verbFor(f) {
		if err := checkOverwrite(f, verb); err != nil {
			return err
		}
	}
	overwrite := verb == Overwrite
	if value, err = f.Prepare(value, overwrite); err != nil {
		return Fatalf("%w: %w", state.ErrReducer, err)
	}
	s.outcome.writes = append(s.outcome.writes, state.Write{Field: f, Value: value, Overwrite: overwrite})
	return nil
}

// WriteAll enters writes that were made for a schema. That may be another
// graph's, if its state has the same type.
func (s Scope) WriteAll(schema *state.Schema, writes []state.Write) error {
	own := s.task.env.prog.schema
	if err := CheckType("the input", schema.Type, own.Type); err != nil {
		return err
	}
	return s.outcome.addWrites(own, writes)
}

// Route enters destinations, which the node must have declared.
func (s Scope) Route(destinations []Destination) error {
	return s.outcome.addRoute(s.task, destinations, s.task.node.targets, "declare it with gyre.To")
}

// A Verb says how an update writes to a field.
type Verb uint8

// The verbs, named after the functions of package gyre.
const (
	Set Verb = iota
	Add
	Append
	Overwrite
)

func (v Verb) String() string { return [...]string{"Set", "Add", "Append", "Overwrite"}[v] }

// verbFor returns the verb that writes to f through its reducer, if it has one.
func verbFor(f *state.Field) Verb {
	switch {
	case f.Reducer == state.Last:
		return Set
	case f.Reducer == state.Add || !f.IsList():
		return Add
	}
	return Append
}

// checkOverwrite checks a verb that is not the field's own. Only overwriting a
// field that has a reducer is right.
func checkOverwrite(f *state.Field, used Verb) error {
	switch right := verbFor(f); {
	case right == Set:
		return Fatalf("field %s has no reducer: use Set, not %v", f.GoName, used)
	case used != Overwrite:
		return Fatalf("field %s has a reducer: use %v, not %v (or Overwrite to bypass it)", f.GoName, right, used)
	}
	return nil
}
