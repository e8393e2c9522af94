// Package engine compiles and runs graphs. It knows states only through package
// state, so nothing here has a type parameter for them. Package gyre is the
// typed API on top of it.
//
// # The way of one step
//
// [Compile] turns a [Blueprint] into a [Program]. Each call of a program is a
// run (run.go), and a subgraph has a run of its own. A run has an env, which
// its tasks share, and a cursor, which says where it stands: the state, and the
// tasks that the planner has scheduled. The run's loop takes steps until no task
// is left. One step goes like this:
//
//  1. run.takeStep (step.go) starts the scheduled tasks: a single one on the
//     caller's goroutine, and several through parallel.
//  2. A nodeTask (node.go) gives the node a [Task], which is its context, and a
//     view of the state. Retries and timeouts happen in attempt.go.
//  3. The node's update goes through a [Scope] (scope.go), which checks it and
//     enters it in the task's outcome as writes and routes. The node's routers
//     add their choices.
//  4. On a thread the outcome is stored as a note at once, so that the task
//     never runs again. The only task of a step waits for the checkpoint instead.
//  5. If a task paused or failed, the run ends here, and its step stays
//     unfinished. Otherwise the cursor (cursor.go) stages all writes through the
//     reducers, and has the planner work out the next tasks.
//  6. On a thread the recorder (recorder.go) saves the step as a checkpoint,
//     through the journal's session. Only then does the emitter announce it.
//
// # Ways into a thread
//
// [Thread] claims a thread (hold.go), and puts a cursor at its checkpoint
// (restore.go), once it has seen that the graph still fits it (fit.go, shape.go).
// From there a turn (turn.go) takes new input, or continues the unfinished step
// with the caller's answers (amend.go), or only wakes the tasks that something
// has come for (wake.go). An edit (edit.go) saves a checkpoint without running anything.
//
// # The inbox
//
// A sender (send.go) stores an item without claiming the thread. The journal's
// session delivers answers and signals to the tasks that wait (question.go), and
// a waker (waker.go) runs those again while their siblings still work. Posts
// apply between steps (post.go).
//
// # Calls
//
// A node may call functions, subtasks and graphs. Each call is a [Task] below
// its caller (call.go), with an address in the journal, so a node that runs again
// gets the results of its finished calls from there (recall.go), and the failures
// that it went past (failure.go).
package engine
