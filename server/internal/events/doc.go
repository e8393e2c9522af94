// Package events is each thread's log of what its runs did, in no protocol's terms.
//
// # One record
//
// The thread's own rows are the record of its steps, and this log stores no state.
// An entry that shows one points at a checkpoint, which is read only if a client is
// to see it. A large value that the thread has, such as a tool's result, is referred
// to as well. The log keeps the rest: the order of things, tokens, progress, custom
// events and small values. Whatever points at a row that is gone is skipped.
//
// # From a run to a reader
//
// A [Recorder] numbers a run's entries and keeps the latest in memory. The [Log]
// stores them a little later, in commits that all the runs of a process share.
//
// A [Reader] in the run's process takes entries from that memory. Any other, and one
// that has fallen behind, reads the database. So any process can serve any stream,
// and a slow client holds up nothing.
//
// # Crashes
//
// A crash loses the entries that were not stored yet. The next attempt numbers its
// own past any that may have been seen, so a client rejoins with the last number that
// it has. It also tells again of the steps that the log lacks. So that no client hears
// of a step twice, such an entry reaches no reader until it is stored.
package events
