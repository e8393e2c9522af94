// Package render turns a thread's log into the events of LangGraph's two
// streaming protocols: a run's stream modes, and the thread protocol.
package render

import "github.com/gyregraph/gyre/server/internal/events"

// A Position orders a thread's events and is their id. Rendering a log always
// gives the same positions, so a client can rejoin after any of them.
type Position int64

// perEntry is how many positions each entry of the log has for its events.
const perEntry = 100_000

// Through returns the last position of the entry with this number.
func Through(seq int64) Position { return Position(seq * perEntry) }

// A Frame is one event for a client.
type Frame struct {
	Position Position
	Name     string
	Data     any // encoded only if it is sent
}

// A Renderer is given a log's entries in order, from the beginning of a run.
type Renderer interface {
	// Render returns the entry's events, which are valid until the next call.
	Render(*events.Entry) []Frame
}

// frames gathers the events of one entry.
type frames struct {
	entry *events.Entry
	list  []Frame
}

func (f *frames) reset(e *events.Entry) {
	f.entry = e
	f.list = f.list[:0]
}

func (f *frames) next() Position { return Through(f.entry.Seq-1) + Position(len(f.list)) + 1 }

func (f *frames) add(name string, data any) { f.list = append(f.list, Frame{f.next(), name, data}) }

// object is a small JSON object that is written in one place.
type object = map[string]any
