package gyre

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Emit sends data to the run's stream as a custom event, from a node, task or
// tool. It waits while the reader is behind, and does nothing without one.
func Emit(ctx context.Context, data any) {
	if t := taskOf(ctx); t != nil && t.run.modes&CustomEvents != 0 && !t.is(flagEnded) {
		t.emit(CustomEvents, data)
	}
}

// Emitter returns a function that sends events of one mode, or nil if nobody
// reads them. It serves code that sends many, or that is costly to make.
func Emitter(ctx context.Context, mode Mode) func(data any) {
	t := taskOf(ctx)
	if t == nil || t.run.modes&mode == 0 {
		return nil
	}
	path := t.path()
	return func(data any) {
		if !t.is(flagEnded) {
			t.run.emit(mode, path, int(t.attempt), data)
		}
	}
}

// A listener is a stream, as seen from one run.
type listener struct {
	pipe  *pipe
	modes Mode
	json  bool
	// skip counts the hops that lead to the streamed graph.
	skip int
}

// anyEvents is the mode of events that every listener gets.
const anyEvents Mode = 1 << 15

// below returns the listener as a subgraph sees it.
func (l listener) below() listener {
	if l.modes &^= ResultEvents; l.modes&SubgraphEvents == 0 {
		l.modes &^= UpdateEvents | ValueEvents | CheckpointEvents | TaskEvents
	}
	return l
}

func (r *run) listen(l listener) {
	r.listeners, r.modes = append(r.listeners, l), r.modes|l.modes
}

func (r *run) emit(mode Mode, path Path, attempt int, data any) {
	for i := range r.listeners {
		if l := &r.listeners[i]; l.modes&mode != 0 {
			l.pipe.send(Event{path[l.skip:], attempt, data})
		}
	}
}

func (t *task) emit(mode Mode, data any) { t.run.emit(mode, t.path(), int(t.attempt), data) }

// present sends an event that holds a state, in the form that each listener reads.
func (r *run) present(mode Mode, from *task, attempt int, data func(presenter) (any, error)) (err error) {
	if r.modes&mode == 0 {
		return nil
	}
	defer catch(&err)
	for _, l := range r.listeners {
		if l.modes&mode == 0 {
			continue
		}
		shown, err := data(r.prog.faces.pick(l.json))
		if err != nil {
			return mistakef("streaming the state: %w", err)
		}
		l.pipe.send(Event{from.path()[l.skip:], attempt, shown})
	}
	return nil
}

func (r *run) emitValues(s sight) error {
	return r.present(ValueEvents, r.parent, 0, func(p presenter) (any, error) { return p.values(s) })
}

// emitCheckpoint announces the current checkpoint, and its values if they were written.
func (r *run) emitCheckpoint(wrote bool) error {
	if r.log != nil {
		err := r.present(CheckpointEvents, r.parent, 0, func(p presenter) (any, error) {
			r.session.mu.Lock()
			defer r.session.mu.Unlock()
			return r.prog.show(p, r.session.thread, r.log.host, false, streamed)
		})
		if err != nil {
			return err
		}
	}
	if !wrote {
		return nil
	}
	return r.emitValues(r.values.current())
}

func (r *run) emitUnjoined() {
	if r.modes != 0 && len(r.planner.Open) > 0 {
		r.emit(anyEvents, r.parent.path(), 0, Unjoined{showJoins(r.joins())})
	}
}

func showJoins(joins []threadlog.Join) (shown []Join) {
	for _, join := range joins {
		if len(join.Missing) > 0 {
			shown = append(shown, Join{join.To, slices.Clone(join.Arrived), slices.Clone(join.Missing)})
		}
	}
	return shown
}

func (t *task) emitNodeStart(source, sent state.Ptr) {
	// A state that cannot be shown fails the run when its values are.
	_ = t.run.present(TaskEvents, t, int(t.attempt), func(p presenter) (any, error) {
		if t.node.item != nil {
			return TaskStart{t.node.item.Interface(sent)}, nil
		}
		input, err := p.nodeInput(sight{source, t.run.values})
		return TaskStart{input}, err
	})
}

// emitEnd announces how an attempt ended.
func (t *task) emitEnd(o *outcome, output any) {
	r := t.run
	if t.unit().name == "" || t.node == r.prog.start {
		return
	}
	if t.call == nil && o.done && r.modes&UpdateEvents != 0 {
		t.emit(UpdateEvents, NodeUpdate{t.node.name, showWrites(o.writes)})
	}
	if r.modes&TaskEvents == 0 {
		return
	}
	var end TaskEnd
	switch {
	case IsPause(o.err):
		r.session.mu.Lock()
		end = TaskEnd{Paused: true, Questions: questionsOf(r.session.root.Find(t.appendAddress(nil)...))}
		r.session.mu.Unlock()
	case !o.done:
		end.Err = o.err
	default:
		end = TaskEnd{Writes: showWrites(o.writes), Next: t.destinations(o)}
		if _, none := output.(struct{}); !none {
			end.Output = state.Clone(output)
		}
	}
	t.emit(TaskEvents, end)
}

func (t *task) destinations(o *outcome) (next []Destination) {
	if prog := t.run.prog; t.call == nil && !o.exits {
		for _, to := range prog.wiring.Nodes[t.node.index].Edges {
			next = append(next, Destination{Node: prog.nodes[to].name})
		}
	}
	for _, c := range o.routes {
		d := Destination{Node: c.node.name, Parent: c.parent}
		switch {
		case d.Node == End:
			continue
		case c.input.IsNil():
		case c.node.item != nil:
			d.Input = c.node.item.Interface(c.input)
		default:
			d.Input = c.node.inputSchema().Interface(c.input)
		}
		next = append(next, d)
	}
	return next
}
