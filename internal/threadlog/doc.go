// Package threadlog defines what the rows of a thread hold, and reads and
// maintains threads without their graph.
//
// A thread is an append-only log of records in a [checkpoint.Saver]. A record
// holds a [Checkpoint], which says what one step changed and what runs next, or
// notes on the step under way, or both. The checkpoints form a tree, and the
// newest is the thread's head.
package threadlog
