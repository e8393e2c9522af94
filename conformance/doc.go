// Package conformance holds scenarios recorded from LangGraph, and runs them on
// Gyre through its public API. See README.md for their format.
package conformance
