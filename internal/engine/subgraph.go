package engine

import (
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A subgraph is a graph that serves as a node, and the fields that it shares
// with the graph around it.
type subgraph struct {
	prog   *Program
	shared []sharedField
}

// A sharedField is one field, as an inner and an outer state have it.
type sharedField struct{ inner, outer *state.Field }

// link matches a graph's fields with those of the outer state, by their JSON names.
func link(outer *state.Schema, prog *Program) (*subgraph, []error) {
	sub := &subgraph{prog: prog}
	var faults []error
	for _, inner := range prog.schema.Fields {
		f := outer.Named(inner.Name)
		switch {
		case f == nil || f.Name != inner.Name || f.Internal:
		case f.Type != inner.Type:
			faults = append(faults, fmt.Errorf("the shared field %q is a %v in the subgraph but a %v outside", f.Name, inner.Type, f.Type))
		case f.Private != inner.Private:
			faults = append(faults, fmt.Errorf("the shared field %q is private on one side only", f.Name))
		case inner.Reducer == state.Last && f.Reducer != state.Last:
			faults = append(faults, fmt.Errorf("the shared field %q needs a reducer in the subgraph too, or the parent would get its own items again", f.Name))
		default:
			sub.shared = append(sub.shared, sharedField{inner, f})
		}
	}
	if len(sub.shared)+len(faults) == 0 {
		faults = misspeltFields(outer, prog.schema)
	}
	return sub, faults
}

// misspeltFields finds the fields that a subgraph which shares none was surely meant to share.
func misspeltFields(outer, inner *state.Schema) (faults []error) {
	for _, in := range inner.Fields {
		for _, out := range outer.Fields {
			if in.Type == out.Type && !in.Unsaved && !out.Unsaved && suggest.Alike(in.Name, out.Name) {
				faults = append(faults, fmt.Errorf("it shares no field, so its results would be lost: is its field %q meant to be %q?", in.Name, out.Name))
			}
		}
	}
	return faults
}

// copyShared copies the shared fields of an outer state into an inner one.
func (s *subgraph) copyShared(inner, outer state.Ptr) {
	for _, f := range s.shared {
		f.inner.Set(f.inner.In(inner), f.outer.In(outer))
	}
}

// newRun prepares a run of the subgraph as the task t.
func (s *subgraph) newRun(t *Task, sent state.Ptr) *run {
	r := s.prog.newRun(t, t, noOptions)
	r.env.link = s
	r.env.sent = !sent.IsNil()
	r.env.drain = t.env.drain
	return r
}

// run runs the subgraph as the task t, and fills in that task's outcome. It goes
// on where an earlier run left it, unless this is a retry.
func (s *subgraph) run(t *Task, o *outcome, sent state.Ptr) error {
	r := s.newRun(t, sent)
	err := r.nest(t.Attempt() == 1, func() ([]state.Write, error) {
		if sent.IsNil() {
			r.cursor.inherit(s.shared)
		} else {
			s.prog.schema.Assign(r.env.values.Current, sent)
		}
		return nil, nil
	})
	if err != nil {
		return err
	}
	defer r.cursor.release()

	v := r.env.values
	if !r.exited {
		o.writes = s.handOver(o.writes, v.written, v.Current)
		return nil
	}
	// The step that left the subgraph was staged, but not committed.
	o.writes = s.handOver(o.writes, slices.Concat(v.written, r.cursor.finishedWrites()), v.Staged)
	for i := range r.cursor.outcomes {
		for _, route := range r.cursor.outcomes[i].routes {
			if route.parent {
				route.parent = false
				o.routes = append(o.routes, route)
			}
		}
	}
	return nil
}

// handOver appends to handed what the parent gets of a subgraph's writes, which
// ended in the state final. That is each write to a reducer, or else the field's last value.
func (s *subgraph) handOver(handed, written []state.Write, final state.Ptr) []state.Write {
	for _, f := range s.shared {
		first := len(handed)
		hasReducer := f.outer.Reducer != state.Last
		replaces := !hasReducer
		for _, w := range written {
			if w.Field != f.inner {
				continue
			}
			replaces = replaces || w.Overwrite
			w.Field = f.outer
			w.Task = 0
			handed = append(handed, w)
		}
		if replaces && len(handed) > first {
			handed = append(handed[:first], state.Write{Field: f.outer, Value: f.inner.In(final), Overwrite: hasReducer})
		}
	}
	return handed
}

// nest runs a graph inside its host task. If mayResume is set and the journal has
// the graph, it goes on from there. Otherwise prepare fills in a fresh state, and
// returns the input.
func (r *run) nest(mayResume bool, prepare func() ([]state.Write, error)) (err error) {
	e := &r.env
	defer func() {
		if IsPause(err) {
			e.host.set(flagPaused)
		}
	}()
	var host *threadlog.Progress
	if e.onThread() {
		if len(e.prog.unstorable) > 0 {
			return fatalError{e.prog.unstorable[0]}
		}
		if host, err = e.session.Host(e.host, e.host.address()); err != nil {
			return err
		}
		if mayResume && host.Graph != nil {
			return r.resumeNested(host)
		}
		r.cursor.recorder = newRecorder(e, host)
	}
	if err := r.cursor.startFresh(); err != nil {
		return err
	}
	input, err := prepare()
	if err != nil {
		return err
	}
	return r.start(input)
}

func (r *run) resumeNested(host *threadlog.Progress) error {
	if err := r.cursor.open(host); err != nil {
		return err
	}
	if r.keepsBreakpoint() {
		return errPause
	}
	t := turn{run: r, config: noOptions}
	return t.resume()
}

// inherit gives a fresh state the values that some fields have in the graph around it.
func (c *cursor) inherit(fields []sharedField) {
	inner := c.env.values
	outer := c.env.host.env.values
	for _, f := range fields {
		f.inner.Set(f.inner.In(inner.Current), f.outer.In(outer.Current))
		inner.Borrow(f.inner, &outer.Store, f.outer)
	}
	if c.recorder != nil {
		c.recorder.inherits = fields
	}
}
