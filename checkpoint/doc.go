// Package checkpoint defines where threads are kept: the [Saver] interface,
// which packages sqlite and postgres implement, and a saver in [Memory]. All
// three are also an [Inbox], which keeps what is sent to a thread from outside.
//
// To run, read, edit, copy or delete a thread, use gyre.Thread.
package checkpoint
