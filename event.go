package gyre

import (
	"strings"

	"github.com/gyregraph/gyre/internal/engine"
)

// An Event is one item of a stream. Private and unsaved fields are in none.
type Event struct {
	// Path leads to the task that the event is about, or to the graph. It is
	// empty for the streamed graph itself. The reader must not change it.
	Path Path
	// Attempt counts from 1 for an event about a task. After a retry, drop the
	// tokens of the earlier attempt.
	Attempt int
	// Data says by its type what happened. See [Mode].
	Data any
}

// A Path leads through nodes, the tasks that they call, and subgraphs.
type Path []Hop

// String joins the names with slashes.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, hop := range p {
		names[i] = hop.Name
	}
	return strings.Join(names, "/")
}

// pathOf returns the path to a task, which may be nil.
func pathOf(t *engine.Task) Path {
	hops := t.Path()
	if len(hops) == 0 {
		return nil
	}
	path := make(Path, len(hops))
	for i, hop := range hops {
		path[i] = Hop{Name: hop.Name, ID: hop.ID, Step: hop.Step, Kind: HopKind(hop.Kind)}
	}
	return path
}

// A Hop is one task in a [Path].
type Hop struct {
	Name string
	// ID is the task's [TaskID].
	ID string
	// Step is the number of the step in the task's own graph.
	Step int
	Kind HopKind
}

// A HopKind says what a [Hop] is.
type HopKind uint8

// The kinds of hop.
const (
	NodeHop  = HopKind(engine.NodeKind)  // a node, which may be a subgraph
	TaskHop  = HopKind(engine.CallKind)  // a call of a task, a subtask or a tool
	GraphHop = HopKind(engine.GraphKind) // a graph invoked with a task's context
)

// A Mode is a set of kinds of event. Nothing is built for the others.
type Mode uint16

// The kinds of event, and the types of their data.
const (
	UpdateEvents     = Mode(engine.UpdateEvents)     // [NodeUpdate]
	ValueEvents      = Mode(engine.ValueEvents)      // [Values]
	CheckpointEvents = Mode(engine.CheckpointEvents) // [Snapshot], on a thread
	TaskEvents       = Mode(engine.TaskEvents)       // [TaskStart] and [TaskEnd]
	TokenEvents      = Mode(engine.TokenEvents)      // chat.Delta and its like, and each whole reply or tool result as a chat.Message
	ToolEvents       = Mode(engine.ToolEvents)       // the progress of an agent's tool calls
	CustomEvents     = Mode(engine.CustomEvents)     // whatever was passed to [Emit]
	ResultEvents     = Mode(engine.ResultEvents)     // [Result]
	// SubgraphEvents adds the updates, values, checkpoints and tasks of
	// subgraphs. Their tokens, tool and custom events always come.
	SubgraphEvents = Mode(engine.SubgraphEvents)

	// DefaultEvents is what a stream has without the option [Events].
	DefaultEvents = UpdateEvents | TokenEvents | ToolEvents | CustomEvents | ResultEvents
)

// Events chooses what a stream has.
func Events(modes Mode) RunOption {
	return runOption(func(c *runConfig) { c.modes = modes })
}

// A NodeUpdate tells what a node wrote. On a thread it is stored by then.
type NodeUpdate struct {
	Node   string
	Writes Writes
}

// Values is the state after a step that wrote to it, at the start of a
// continued run, and at a pause. For a subgraph, S is its own state type.
type Values[S any] struct{ State S }

// A Result is the last event of a run that ends well or pauses.
type Result[S any] struct{ State S }

// A TaskStart begins an attempt at a node or task.
type TaskStart struct {
	// Input is a node's state, a worker's item or a task's input.
	Input any
}

// A TaskEnd ends an attempt: with writes or an output, with questions, or with an error.
type TaskEnd struct {
	Writes Writes
	// Output is that of a [Task].
	Output any
	// Next is where a node leads by its edges, routers and update, [End] aside.
	Next []Destination
	// Paused is set if the task waits. Questions is empty if it only sleeps.
	Paused    bool
	Questions []Question
	Err       error
}

// A Destination is a node that a task leads to.
type Destination struct {
	Node string
	// Input is what was sent to it, or nil.
	Input any
	// Parent is set for a node of the enclosing graph.
	Parent bool
}

// Unjoined says that a run ended while joins still waited for some of their
// sources. It is sent in every mode.
type Unjoined struct{ Joins []Join }

// A Join is one that has had some of its sources finish.
type Join struct {
	To               string
	Arrived, Missing []string
}
