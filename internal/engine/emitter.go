package engine

import (
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Mode is a set of kinds of event.
type Mode uint16

// The kinds of event, which package gyre documents under the same names.
const (
	UpdateEvents Mode = 1 << iota
	ValueEvents
	CheckpointEvents
	TaskEvents
	TokenEvents
	ToolEvents
	CustomEvents
	ResultEvents
	SubgraphEvents
)

// A Listener is a stream, and the events that it takes from one run.
type Listener struct {
	Sink  Sink
	Modes Mode
}

// A Sink turns what happens in a run into events, and may block until its reader
// has room for them. It copies the states and writes that it is given. A host is
// the task that a graph runs in, or nil for the outermost graph.
type Sink interface {
	// NodeStarted tells of an attempt at a node that is not a worker.
	NodeStarted(t *Task, input StateRef)
	// TaskStarted tells of an attempt at a worker or a call.
	TaskStarted(t *Task, input any)
	TaskEnded(t *Task, end *TaskEnd)
	NodeUpdated(t *Task, node string, writes []state.Write)
	Values(host *Task, values StateRef) error
	Checkpoint(host *Task, snapshot *Snapshot) error
	Unjoined(host *Task, joins []threadlog.Join)
}

// A TaskEnd says how an attempt ended: with an update or an output, in a pause, or with an error.
type TaskEnd struct {
	Writes    []state.Write
	Output    any
	Next      []Successor
	Paused    bool
	Questions []*threadlog.Question
	Err       error
}

// A Successor is a node that a task leads to.
type Successor struct {
	Node   string
	Input  any
	Parent bool
}

// Listeners returns the streams that the task's events go to.
func (t *Task) Listeners() []Listener { return t.env.events.listeners }

// Heard reports whether any stream takes events of a mode from the task.
func (t *Task) Heard(mode Mode) bool { return t.env.events.wants(mode) }

// An emitter tells a run's listeners what happens. It builds nothing that none of them takes.
type emitter struct {
	listeners []Listener
	modes     Mode // of all the listeners together
}

func (e *emitter) add(l Listener) {
	e.listeners = append(e.listeners, l)
	e.modes |= l.Modes
}

// inherit adds the listeners of the graph around this one, with the events that they take from within.
func (e *emitter) inherit(outer *emitter) {
	for _, l := range outer.listeners {
		if l.Modes&SubgraphEvents == 0 {
			l.Modes &^= UpdateEvents | ValueEvents | CheckpointEvents | TaskEvents
		}
		e.add(l)
	}
}

func (e *emitter) listening() bool { return len(e.listeners) > 0 }

func (e *emitter) wants(mode Mode) bool { return e.modes&mode != 0 }

// sinks yields the sinks that take events of a mode.
func (e *emitter) sinks(mode Mode) func(yield func(Sink) bool) {
	return func(yield func(Sink) bool) {
		for _, l := range e.listeners {
			if l.Modes&mode != 0 && !yield(l.Sink) {
				return
			}
		}
	}
}

func (e *emitter) nodeStarted(t *Task, source, sent state.Ptr) {
	// A state that cannot be shown fails the run when its values are.
	var ignored error
	defer t.env.prog.Catch(&ignored)
	for sink := range e.sinks(TaskEvents) {
		if t.node.isWorker() {
			sink.TaskStarted(t, t.node.item.Interface(sent))
		} else {
			sink.NodeStarted(t, StateRef{source, t.env.values})
		}
	}
}

func (e *emitter) callStarted(t *Task, input any) {
	for sink := range e.sinks(TaskEvents) {
		sink.TaskStarted(t, input)
	}
}

// taskEnded announces how an attempt ended. output is the value of a call.
func (e *emitter) taskEnded(t *Task, o *outcome, output any) {
	if !t.isVisible() {
		return
	}
	if t.IsNode() && o.done {
		for sink := range e.sinks(UpdateEvents) {
			sink.NodeUpdated(t, t.node.Name, o.writes)
		}
	}
	if !e.wants(TaskEvents) {
		return
	}
	end := describeEnd(t, o, output)
	for sink := range e.sinks(TaskEvents) {
		sink.TaskEnded(t, end)
	}
}

func describeEnd(t *Task, o *outcome, output any) *TaskEnd {
	switch {
	case IsPause(o.err):
		end := &TaskEnd{Paused: true}
		t.env.session.View(func(root *threadlog.Progress) {
			end.Questions = questionsAt(root.Find(t.address()...))
		})
		return end
	case !o.done:
		return &TaskEnd{Err: o.err}
	}
	end := &TaskEnd{Writes: o.writes, Next: successors(t, o)}
	if !isNothing(output) {
		end.Output = state.Clone(output)
	}
	return end
}

// successors lists where a finished task leads, by its node's edges and by its routes.
func successors(t *Task, o *outcome) (next []Successor) {
	if p := t.env.prog; t.IsNode() && !o.exits {
		for _, to := range p.wiring.Nodes[t.node.index].Edges {
			next = append(next, Successor{Node: p.nodes[to].Name})
		}
	}
	for _, r := range o.routes {
		s := Successor{Node: r.node.Name, Parent: r.parent}
		switch {
		case s.Node == End:
			continue
		case r.input.IsNil():
		case r.node.isWorker():
			s.Input = r.node.item.Interface(r.input)
		default:
			s.Input = r.node.inputSchema().Interface(r.input)
		}
		next = append(next, s)
	}
	return next
}

func (e *emitter) values(host *Task, values StateRef) (err error) {
	defer values.Program().Catch(&err)
	for sink := range e.sinks(ValueEvents) {
		if err := sink.Values(host, values); err != nil {
			return Fatalf("streaming the state: %w", err)
		}
	}
	return nil
}

func (e *emitter) checkpoint(host *Task, snapshot *Snapshot) (err error) {
	defer snapshot.State.Program().Catch(&err)
	for sink := range e.sinks(CheckpointEvents) {
		if err := sink.Checkpoint(host, snapshot); err != nil {
			return Fatalf("streaming the state: %w", err)
		}
	}
	return nil
}

// unjoined tells every listener of the joins that a run leaves half filled, if there are any.
func (e *emitter) unjoined(host *Task, c *cursor) {
	if len(c.planner.Open) == 0 {
		return
	}
	for _, l := range e.listeners {
		l.Sink.Unjoined(host, c.env.prog.storedJoins(c.planner.Open))
	}
}
