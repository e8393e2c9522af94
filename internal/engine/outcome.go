package engine

import (
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/internal/state"
)

// An outcome is what a task did: its update, checked and resolved to fields and
// nodes, or else its error.
type outcome struct {
	writes []state.Write
	routes []route
	err    error
	// cause is a call's own error, to which err may add the call's name.
	cause    error
	attempts int32
	done     bool
	// exits is set if the task ends its subgraph.
	exits bool
	// replayed is set if a call's failure is that of an earlier execution.
	replayed bool

	// firstWrite backs writes at first, since most tasks write once.
	firstWrite [1]state.Write
}

// A route is a destination that was resolved to a node.
type route struct {
	node *node
	// input is that of a send, and json its encoded form on a thread.
	input state.Ptr
	json  []byte
	// parent is set for a node of the enclosing graph.
	parent bool
}

// reset empties the outcome, and keeps its arrays.
func (o *outcome) reset() {
	if o.writes == nil {
		o.writes = o.firstWrite[:]
	}
	o.dropUpdate()
	o.err = nil
	o.attempts = 0
	o.done = false
}

func (o *outcome) dropUpdate() {
	o.writes = o.writes[:0]
	o.routes = o.routes[:0]
	o.exits = false
}

// finish records that the task ended, with err or else well.
func (o *outcome) finish(err error) {
	o.done = err == nil
	o.err = err
}

// hasUpdate reports whether the task wrote or routed.
func (o *outcome) hasUpdate() bool { return len(o.writes)+len(o.routes) > 0 || o.exits }

// addUpdateOf appends the update of another outcome.
func (o *outcome) addUpdateOf(other *outcome) {
	o.writes = append(o.writes, other.writes...)
	o.routes = append(o.routes, other.routes...)
	o.exits = o.exits || other.exits
}

// addWrites appends writes that were made for a schema of the same type as this one.
func (o *outcome) addWrites(schema *state.Schema, writes []state.Write) (err error) {
	for _, w := range writes {
		w.Field = schema.Named(w.Field.Name)
		if w.Value, err = w.Field.Prepare(w.Value, w.Overwrite); err != nil {
			return err
		}
		o.writes = append(o.writes, w)
	}
	return nil
}

// A batch may fail ten thousand times alike, so an error lists only this many failures.
const maxListedFailures = 10

// joinFailures returns one error for at least one failure.
func joinFailures(failures []error) error {
	if len(failures) == 1 {
		return failures[0]
	}
	if rest := len(failures) - maxListedFailures; rest > 0 {
		failures = append(failures[:maxListedFailures], fmt.Errorf("and %d more failures", rest))
	}
	return errors.Join(failures...)
}
