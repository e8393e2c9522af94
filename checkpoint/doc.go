// Package checkpoint defines where threads are kept: the [Saver] interface,
// which packages sqlite and postgres implement, and a saver in [Memory].
//
// To run, read, edit, copy or delete a thread, use gyre.Thread.
package checkpoint
