// Package model holds a property test of what becomes of unfinished work.
//
// It generates a graph, and a sequence of things that happen to one thread of
// it: turns, answers, posts, signals, edits, forks, cancels, jumps of the clock,
// kills, restores of the database and releases. The graph's nodes tell a witness
// what they see, and the test checks that
//
//   - whatever was acknowledged is applied exactly once, or refused aloud;
//   - an answer reaches only the question that was shown;
//   - no finished effect repeats, and cancelled work waits for someone to continue it;
//   - no thread is left waiting with nothing that could wake it.
//
// A sequence is known by its seed. To run more of them, or one that failed:
//
//	go test ./conformance/model -sequences 100000
//	go test ./conformance/model -run Server -served 5000
//	go test ./conformance/model -first 4711 -sequences 1 -v
package model
