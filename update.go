package gyre

import (
	"reflect"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// An Update is what a node changes and where it goes next. It names a field by
// its address in the node's view, as in Set(&s.Query, "hi"). A nil Update
// changes nothing.
type Update interface {
	// addTo hands the update to the engine.
	addTo(engine.Scope) error
}

// Updates is several updates in order. Nil entries are skipped.
type Updates []Update

func (updates Updates) addTo(s engine.Scope) error {
	for _, update := range updates {
		if err := addUpdate(s, update); err != nil {
			return err
		}
	}
	return nil
}

// Set replaces a field that has no reducer. Zero is a value like any other.
func Set[T any](field *T, value T) Update { return &write[T]{field, value, engine.Set} }

// Add writes through a field's reducer: it adds to a number, merges into a
// map, or calls a custom reducer.
func Add[T any](field *T, delta T) Update { return &write[T]{field, delta, engine.Add} }

// Append writes items through the reducer of a list.
func Append[L ~[]E, E any](field *L, items ...E) Update {
	return &write[L]{field, items, engine.Append}
}

// Overwrite replaces a field that has a reducer. Other tasks' writes to it in
// the same step are ignored.
func Overwrite[T any](field *T, value T) Update { return &write[T]{field, value, engine.Overwrite} }

// A write is an update of one field.
type write[T any] struct {
	field *T
	value T
	verb  engine.Verb
}

func (w *write[T]) addTo(s engine.Scope) error {
	return s.Write(w.verb, state.Of(w.field), state.Of(&w.value), reflect.TypeFor[T]())
}

// A preset is an update whose fields are already known, so it needs no view.
type preset struct {
	schema *state.Schema
	writes []state.Write
}

func (p *preset) addTo(s engine.Scope) error { return s.WriteAll(p.schema, p.writes) }

func addUpdate(s engine.Scope, update Update) error {
	if update == nil {
		return nil
	}
	return update.addTo(s)
}

// take hands the engine what a function with a view returned, unless the function
// failed or changed its view.
func take(s engine.Scope, update Update, err error) error {
	if err := s.CheckView(err); err != nil {
		return err
	}
	return addUpdate(s, update)
}

// inputBody adapts a caller's update of a graph's state, which may be nil.
func inputBody[S any](input func(*S) Update) engine.Body {
	return func(s engine.Scope) error {
		if input == nil {
			return nil
		}
		schema := s.Program().Schema()
		if view, ok := state.Cast[S](schema, s.View()); ok {
			return take(s, input(view), nil)
		}
		// The S of a JSON graph or an entrypoint is not the state, so only an
		// update that needs no view will do.
		switch update := input(new(S)).(type) {
		case nil, *preset:
			return addUpdate(s, update)
		}
		if compiledOf(s.Program()).blueprint.Entrypoint {
			return engine.ErrEntrypointInput
		}
		return engine.CheckType("the update", reflect.TypeFor[S](), schema.Type)
	}
}
