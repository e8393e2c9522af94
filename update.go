package gyre

import (
	"reflect"

	"github.com/gyregraph/gyre/internal/state"
)

// An Update is what a node changes and where it goes next. It names a field by
// its address in the node's view, as in Set(&s.Query, "hi"). A nil Update
// changes nothing.
type Update interface {
	// addTo enters the update, as made by task t, in an outcome.
	addTo(o *outcome, t *task) error
}

// Updates is several updates in order. Nil entries are skipped.
type Updates []Update

func (updates Updates) addTo(o *outcome, t *task) error {
	for _, update := range updates {
		if err := o.add(update, t); err != nil {
			return err
		}
	}
	return nil
}

// Set replaces a field that has no reducer. Zero is a value like any other.
func Set[T any](field *T, value T) Update { return &write[T]{field, value, verbSet} }

// Add writes through a field's reducer: it adds to a number, merges into a
// map, or calls a custom reducer.
func Add[T any](field *T, delta T) Update { return &write[T]{field, delta, verbAdd} }

// Append writes items through the reducer of a list.
func Append[L ~[]E, E any](field *L, items ...E) Update { return &write[L]{field, items, verbAppend} }

// Overwrite replaces a field that has a reducer. Other tasks' writes to it in
// the same step are ignored.
func Overwrite[T any](field *T, value T) Update { return &write[T]{field, value, verbOverwrite} }

type write[T any] struct {
	field *T
	value T
	verb  verb
}

func (w *write[T]) addTo(o *outcome, t *task) error {
	return o.write(t, state.Of(w.field), state.Of(&w.value), reflect.TypeFor[T](), w.verb)
}

type verb uint8

const (
	verbSet verb = iota
	verbAdd
	verbAppend
	verbOverwrite
)

func (v verb) String() string { return [...]string{"Set", "Add", "Append", "Overwrite"}[v] }

// verbFor returns the verb that writes to f through its reducer, if any.
func verbFor(f *state.Field) verb {
	switch {
	case f.Reducer == state.Last:
		return verbSet
	case f.Reducer == state.Add || !f.IsList():
		return verbAdd
	}
	return verbAppend
}

func (o *outcome) write(t *task, at, value state.Ptr, typ reflect.Type, v verb) error {
	f, err := t.run.prog.state.FieldAt(t.view, at, typ)
	if err != nil {
		return mistakef("%v: %w", v, err)
	}
	if right := verbFor(f); v != right && (v != verbOverwrite || right == verbSet) {
		return wrongVerb(f, v, right)
	}
	if value, err = f.Prepare(value, v == verbOverwrite); err != nil {
		return mistakef("%w: %w", ErrReducer, err)
	}
	o.writes = append(o.writes, state.Write{})
	w := &o.writes[len(o.writes)-1]
	w.Field, w.Value, w.Overwrite = f, value, v == verbOverwrite
	return nil
}

func wrongVerb(f *state.Field, used, right verb) error {
	if right == verbSet {
		return mistakef("field %s has no reducer: use Set, not %v", f.GoName, used)
	}
	return mistakef("field %s has a reducer: use %v, not %v (or Overwrite to bypass it)", f.GoName, right, used)
}

// An updateFunc is an update that the engine made, already resolved to fields.
type updateFunc func(*outcome, *task) error

func (f updateFunc) addTo(o *outcome, t *task) error { return f(o, t) }
