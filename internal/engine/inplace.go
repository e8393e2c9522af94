package engine

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gyregraph/gyre/internal/state"
)

// A view shares its maps, items and pointees with the state. The store notices
// when user code changes those: in a small state at the end of that step, and
// otherwise at the latest when the run ends. The state is then not cached,
// so the next call has what is stored.

// An inPlaceError says that the state was changed through a view.
type inPlaceError struct{ message string }

func (e inPlaceError) Error() string { return e.message }

func isChangeInPlace(err error) bool {
	_, is := errors.AsType[inPlaceError](err)
	return is
}

// changedInPlace returns the error for a field. step names the step that has
// just run, if the change was found at the end of one.
func changedInPlace(f *state.Field, step string) error {
	when := ""
	if step != "" {
		when = ", at the latest in " + step
	}
	return fatalError{inPlaceError{fmt.Sprintf(
		"the state's field %s was changed in place%s: copy what you change, and return gyre.%v(&s.%[1]s, …) from a node instead",
		f.GoName, when, verbFor(f))}}
}

// stepName names the nodes of the step that is ending.
func (c *cursor) stepName() string {
	var names []string
	for i := range c.planner.Tasks {
		names = append(names, "node "+strconv.Quote(c.nodeOf(i).Name))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " or ")
}

// checked checks the whole state at the end of a run that ended with err, and
// returns the run's error.
func (v *values) checked(err error) error { return withChange(v.CheckAll(), err) }

// guarded is like [values.checked], for values outside the state.
func guarded(guard state.Guard, err error) error { return withChange(guard.Changed(), err) }

// withChange adds to err that a field was changed in place, unless f is nil.
// That outranks a pause and a drain.
func withChange(f *state.Field, err error) error {
	if f == nil {
		return err
	}
	if isChangeInPlace(err) {
		return err
	}
	if err == nil || IsPause(err) || errors.Is(err, ErrDrained) {
		return changedInPlace(f, "")
	}
	return fatalError{errors.Join(err, changedInPlace(f, ""))}
}
