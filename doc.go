// Package gyre runs stateful agents and workflows as graphs, with LangGraph's
// model and semantics.
//
// The state is a struct. A node reads its own view of the state and returns an
// [Update] with only what it changes. Edges say what runs next. A run is a
// sequence of steps: all tasks of a step read the same state and run in
// parallel, and then their updates are applied together, through each field's
// reducer. A node's context may be cancelled once it has returned.
//
// Start with [New], which builds a [Graph]. With a saver, a [Thread] keeps the
// state between calls, stores each step, and can pause for a person with
// [Interrupt]. [NewEntrypoint] and [NewTask] offer the same with plain
// functions.
//
// # State
//
// Embedded structs contribute their fields. These tags apply:
//
//	gyre:"append"    a slice; writes are appended
//	gyre:"add"       a number; writes are added
//	gyre:"merge"     a map; writes put their entries
//	gyre:"private"   saved, but never streamed or served
//	gyre:"was=old"   stored threads may hold it under this JSON name
//	json:"-"         lasts for one call, and is never saved, cached or streamed
//
// A reducer may also come from a method Reduce(T) (T, error) on the field's
// type T, or from [Reducer]. A field with none holds the last value set.
package gyre
