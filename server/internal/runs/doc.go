// Package runs is the life of runs, and of the threads that they run on. It
// knows no protocol: a front end turns what it receives into a [Request], and
// what it gets back into its own shapes and codes.
//
// # For a front end
//
// [Service.As] returns a [Client], which does everything as one [Caller]:
//
//	client := service.As(caller)
//	run, err := client.Start(ctx, runs.Order{Thread: id, Create: true, Request: request})
//	feed := client.Follow(run) // or client.Wait and then client.Result
//
// A request with answers continues a thread that asks, [Client.Cancel] stops a run, and
// [Client.State] and [Client.History] read a thread. A refusal is a
// [fault.Error], whose Field is a name in [Request] or [Edit].
//
// # Who may do what
//
//   - access.go decides on whose threads the caller may act. Every method passes through it.
//   - screen.go and input.go hold a request to what the caller may ask for.
//   - decision.go keeps users from changing what someone else's decision rests on.
//   - conceal.go keeps the texts of errors from users.
//
// # The way of a run
//
//   - request.go and answers.go check it, and accept.go stores it. Only then is
//     it acknowledged, and the executor woken.
//   - advance.go takes the thread's claim and its next run, when the executor calls.
//   - attempt.go runs the graph, and record.go logs its events.
//   - conclude.go works out how it ended, and commit.go stores that.
//   - follow.go passes its events to readers.
//
// All state is in the database, and every transition is made with the thread's
// row locked, so any number of processes may call anything. A run is executed
// by whoever holds its thread's claim in the checkpoint saver. The claim keeps
// others out while its holder lives, and the run's attempt number keeps a
// holder that stalled from writing once another has taken over.
package runs
