// Package state turns a user's struct into a table of fields and reducers, and
// applies writes to values of it. It is the only package that uses unsafe.
//
// # Fields
//
// Reflection happens once, in [NewSchema], which lists the struct's top-level
// fields with their offsets and reducers. From then on the engine is not
// generic: a state or a value is a [Ptr], whose type its [Schema] or [Field]
// knows. A node names a field by its address, which [Schema.FieldAt] turns back
// into the field.
//
// # A step
//
// A [Store] holds the current state. Each task gets a view of it, a shallow copy,
// and returns its changes as a [Write] each. [Store.Stage] runs the reducers over
// a step's writes to get the next state, and [Store.Commit] makes that current.
// On a thread, staging also reports each [Change] to the JSON of a field, which
// is what a checkpoint stores.
//
// # Sharing
//
// A step must cost what it changed, so successive states and their views share
// all that it didn't. Three rules make that safe.
//
//   - What a view can reach never changes. A reducer that would change a map or
//     an item copies the container first. User code that breaks the rule is
//     caught by [Schema.Changed] if it assigns to a view's field, and by the
//     store's fingerprints if it reaches further in (watch.go).
//   - No list in a state has spare capacity, so an append in user code always
//     copies. The store alone remembers the room behind a list, and grows the
//     list into it (backing.go).
//   - What leaves the engine is a deep copy (clone.go).
//
// Copying, comparing and clipping walk a value by its type's layout (layout.go),
// which lists where its references are and skips all the rest.
package state
