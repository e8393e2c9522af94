package gyre

import (
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A subgraph is a graph that serves as a node, and the fields it shares.
type subgraph struct {
	prog   *program
	shared []sharedField
}

type sharedField struct{ inner, outer *state.Field }

func link(outer *state.Schema, prog *program) (*subgraph, []error) {
	sub := &subgraph{prog: prog}
	var faults []error
	for _, inner := range prog.state.Fields {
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
		faults = misspelt(outer, prog.state)
	}
	return sub, faults
}

// misspelt finds the fields that a subgraph which shares none was surely meant to share.
func misspelt(outer, inner *state.Schema) (faults []error) {
	for _, in := range inner.Fields {
		for _, out := range outer.Fields {
			if in.Type == out.Type && !in.Unsaved && !out.Unsaved && suggest.Alike(in.Name, out.Name) {
				faults = append(faults, fmt.Errorf("it shares no field, so its results would be lost: is its field %q meant to be %q?", in.Name, out.Name))
			}
		}
	}
	return faults
}

// inherit copies the shared fields of an outer state into an inner one.
func (s *subgraph) inherit(inner, outer state.Ptr) {
	for _, f := range s.shared {
		f.inner.Set(f.inner.In(inner), f.outer.In(outer))
	}
}

// enter gives a new run the shared fields of the run around it.
func (s *subgraph) enter(r *run) {
	if len(s.shared) == 0 {
		return
	}
	outer := r.parent.run.values
	s.inherit(r.values.Current, outer.Current)
	for _, f := range s.shared {
		r.values.Borrow(f.inner, &outer.Store, f.outer)
	}
	if r.log != nil {
		r.log.inherits = s.shared
	}
}

func (s *subgraph) newRun(t *task) *run {
	r := s.prog.newRun(t, t, &noOptions)
	r.link, r.drain = s, t.run.drain
	return r
}

// run runs the subgraph as task t, going on where an earlier run left it
// unless this is a retry.
func (s *subgraph) run(t *task, o *outcome, sent state.Ptr) error {
	r := s.newRun(t)
	err := r.nest(t.attempt == 1, func() error {
		if !sent.IsNil() {
			s.prog.state.Assign(r.values.Current, sent)
			return r.begin(nil)
		}
		s.enter(r)
		return r.begin(nil)
	})
	if err != nil {
		return err
	}
	written, final := r.values.written, r.values.Current
	if r.exited {
		written, final = slices.Concat(written, r.gather()), r.values.Staged
		for i := range r.outcomes {
			for _, c := range r.outcomes[i].routes {
				if c.parent {
					c.parent = false
					o.routes = append(o.routes, c)
				}
			}
		}
	}
	o.writes = s.handOver(o.writes, written, final)
	r.recycle()
	return nil
}

// handOver appends what the parent gets of a subgraph's writes, which ended in
// the state final: each write to a reducer, or else the field's last value.
func (s *subgraph) handOver(to, written []state.Write, final state.Ptr) []state.Write {
	for _, f := range s.shared {
		from, replaces := len(to), f.outer.Reducer == state.Last
		for _, w := range written {
			if w.Field == f.inner {
				w.Field, w.Task, replaces = f.outer, 0, replaces || w.Overwrite
				to = append(to, w)
			}
		}
		if replaces && len(to) > from {
			to = append(to[:from], state.Write{Field: f.outer, Value: f.inner.In(final), Overwrite: f.outer.Reducer != state.Last})
		}
	}
	return to
}

// nest runs a graph inside its parent task: from the parent's journal if that
// has it and mayResume is set, and otherwise from what start sets up.
func (r *run) nest(mayResume bool, start func() error) (err error) {
	defer func() {
		if IsPause(err) {
			r.parent.flags.Or(flagPaused)
		}
	}()
	var host *threadlog.Progress
	if r.session != nil {
		if len(r.prog.unstorable) > 0 {
			return mistake{r.prog.unstorable[0]}
		}
		if host, err = r.session.host(r.parent); err != nil {
			return err
		}
	}
	if mayResume && host != nil && host.Graph != nil {
		if err := r.open(host); err != nil {
			return mistake{err}
		}
		return r.proceed(&noOptions, false)
	}
	if err := r.fresh(); err != nil {
		return err
	}
	if host != nil {
		r.log = &stepLog{host: host, address: r.parent.appendAddress(nil)}
	}
	if err := start(); err != nil {
		return err
	}
	return r.loop(false)
}
