// Package gyre runs stateful agents and workflows as graphs, with LangGraph's
// model and semantics.
//
// The state is a struct. A node reads its own view of the state and returns an
// [Update] with only what it changes. Edges say what runs next. A run is a
// sequence of steps: all tasks of a step read the same state and run in
// parallel, and then their updates are applied together, through each field's
// reducer. A node's context may be cancelled once it has returned.
//
// With a saver, a graph has threads. A [Thread] is one conversation or job,
// whose state lasts between calls. Each step on it is stored before the next
// begins, as a checkpoint. So a run can pause for a person, fail or be killed,
// and any process can continue it without repeating finished work.
//
// # Finding your way
//
//   - Build a graph with [New] and the methods of [Builder]. Nodes take a
//     [NodeOption], such as [Retry], [Timeout], [Cache], [OnError] or [Defer].
//   - A node writes with [Set], [Add], [Append] and [Overwrite], and routes with
//     [Goto], [Send], [GotoParent] or a [Worker]. [Updates] combines them.
//   - Run it with [Graph.Invoke], or read its events with [Graph.Stream]. Both take
//     a [RunOption], such as [StepLimit] or [Events].
//   - Keep state with [WithSaver] and [Graph.Thread]. Read it with [Thread.State]
//     and [Thread.History], and change it with [Thread.Edit] and [Thread.At].
//   - Pause with [Interrupt], [Sleep] or [BreakBefore], and go on with [Answer].
//   - Reach a thread while it runs or waits: [Thread.Answer], [Thread.Post], and
//     [Thread.Signal] with [Receive].
//   - Write the same with plain functions: [NewEntrypoint] and [NewTask].
//   - From inside a node, use [Emit], [Setting], [Identity] and [TaskID].
//   - Write middleware with [Split], [Once], [Provisional], [OpenJournal] and [Tally].
//   - Say what a server's users may do and see: [InputFields], [FilterInput],
//     [FilterAnswers], [ForRole] and [UserError].
//   - Draw a graph from its [Topology], trace it with an [Observer], and keep its
//     model calls with [Record].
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
