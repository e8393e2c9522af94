// Package checkpoint defines how threads are stored, and reads and maintains
// them without their graph.
//
// A thread is an append-only log of records in a [Saver]. A record holds a
// [Checkpoint], which says what one step changed and what runs next, or notes
// on the step under way, or both. The checkpoints form a tree, and the newest
// is the thread's head.
package checkpoint
