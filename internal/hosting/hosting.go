// Package hosting gives the server, and the code that records and replays calls,
// what they need of package gyre beyond the public API. That package sets these
// functions, and its types can't be named here, so their users assert them.
package hosting

var (
	// Program returns the *engine.Program of a *gyre.Graph[json.RawMessage].
	Program func(graph any) any

	// Frozen returns a *gyre.Thread[json.RawMessage] as a *gyre.Thread[*engine.Frozen],
	// whose states cost nothing until they are encoded. It hides and checks all that the former does.
	Frozen func(thread any) any

	// Bounded is a gyre.RunOption under which the run's other options can only tighten
	// the limits and breakpoints of the graph.
	Bounded any
	// Listen returns a gyre.RunOption for Invoke on such a thread. The func(gyre.Event) gets
	// the events that gyre.Events chooses, on the goroutines that they happen on.
	Listen func(deliver any) any

	// Body returns a gyre.Update as an engine.Body.
	Body func(any) any
	// Update returns an engine.Body as a gyre.Update.
	Update func(any) any
)
