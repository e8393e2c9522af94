// Package threadlog defines what the rows of a thread hold, and reads and
// maintains threads without their graph. docs/format.md describes the bytes.
//
// # Records
//
// A thread is an append-only log in a [checkpoint.Saver], with one [Record] to
// a row. A record holds notes, a checkpoint, or both.
//
// A [Checkpoint] is a graph's position between two steps. It names its parent,
// what the step changed, and the tasks that run next. The changes are effects
// on the JSON of fields, taken after the reducers ran, so reading needs no user
// code. Now and then a checkpoint has a [Base], the whole state, in their place.
// The checkpoints form a tree, and the newest is the thread's head.
//
// A [Note] tells what a task of the step under way has done: it finished,
// failed, asked or was answered. The notes since a checkpoint are its journal.
// A subgraph's checkpoints are part of that journal, at the path of the task
// that hosts the subgraph.
//
//	row  notes          checkpoint
//	1                   A: a base; next are "fetch" and "ask"
//	2    "fetch" done
//	3    "ask" asked
//	4    "ask" answered
//	5    "ask" done     B: the parent is A; two effects; nothing is next
//
// # Progress
//
// A [Progress] is what a checkpoint and its journal add up to: a tree with the
// thread at its root, tasks below that, and calls or a subgraph's tasks below
// those. Only [Progress.Apply] and [Progress.Advance] change it. A run calls
// them as it writes and a loader as it reads, so the two arrive at the same
// tree, which is what makes a restart invisible.
//
// # Reading
//
// [Load] and [History] scan backwards until they have a base for every wanted
// checkpoint, and then replay forwards. They take no claim. If the thread is
// pruned or rolled back meanwhile, its epoch changes and they start again.
//
// A head that is loaded can also go forwards. [Loaded.Follow] applies the rows
// that were added since, for a reader of events, and [Loaded.CatchUp] does the
// same for a cache.
//
// # Writing
//
// A [Writer] turns records into rows. It cuts the large parts out of values as
// blobs, and stores each once per thread (blob.go). Reading puts them back
// (expand.go), so no other package knows of them.
//
// A run may also keep its model and tool calls, as notes that no [Progress] heeds
// (call.go). The writer stores only what a request adds to an earlier one (request.go).
//
// # Maintenance
//
// [Prune], [Rollback], [Copy], [Import] and [Delete] claim the thread that they
// change, so they fail with [checkpoint.ErrBusy] while a run holds it.
package threadlog
