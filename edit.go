package gyre

import (
	"context"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/plan"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Edit saves an update as if the node that wrote last had just returned it, and
// returns the new checkpoint's id. See [Thread.EditAs].
func (t *Thread[S]) Edit(ctx context.Context, update func(*S) Update) (string, error) {
	return t.EditAs(ctx, "", update)
}

// EditAs saves an update as if a node had just returned it, and returns the new
// checkpoint's id. Reducers apply. The node counts as run, and where its edges
// and routers now lead replaces what it had scheduled; if only one task is
// pending, it replaces that. The [Provisional] updates of replaced tasks apply
// first. Other branches keep their tasks and questions.
func (t *Thread[S]) EditAs(ctx context.Context, node string, update func(*S) Update) (id string, err error) {
	err = t.withRun(ctx, &noOptions, nil, func(r *run, _ entry) error {
		if err := r.edit(node, eraseInput(update)); err != nil {
			return err
		}
		id = r.origin.String()
		return nil
	})
	return id, err
}

func (r *run) edit(name string, update inputFunc) error {
	applied := true
	if r.log.current != nil {
		if err := r.restoreTasks(false); err != nil {
			return err
		}
		if err := r.checkRenames(); err != nil {
			return err
		}
		applied = r.applyFinished()
	}
	if !applied { // their tasks will have to run again
		r.resetOutcomes()
	}
	as, err := r.editor(name)
	if err != nil {
		return err
	}
	if err := r.applyProvisional(func(i int) bool { return r.replaces(as, i) }); err != nil {
		return err
	}
	if err := r.applyEdit([]inputFunc{update}); err != nil {
		return err
	}
	var edit outcome
	if err := edit.follow(&task{place: place{run: r, node: as}}, r.prog.state.Alloc(1), r.values.Current); err != nil {
		return err
	}
	if err := edit.encode(); err != nil {
		return err
	}
	if r.log.current != nil {
		r.keepOthers(as, &edit, applied)
	}
	r.schedule(as.index, -1, &edit)
	r.planner.Plan()
	r.log.draft().As = as.name
	r.step++
	return r.save(checkpoint.SourceUpdate, nil)
}

// editor returns the node that an edit stands for.
func (r *run) editor(name string) (*node, error) {
	if name != "" {
		return r.prog.lookup(name)
	}
	var last []string
	for i, t := range r.planner.Tasks {
		if r.outcomes[i].done {
			last = append(last, r.prog.nodes[t.Node].name)
		}
	}
	if last = slices.Compact(slices.Sorted(slices.Values(last))); len(last) == 0 && r.log.current != nil {
		c := r.log.current
		if last = c.Ran; c.As != "" && !slices.Contains(last, c.As) {
			last = []string{c.As}
		}
	}
	switch len(last) {
	case 0:
		return r.prog.start, nil
	case 1:
		return r.prog.lookup(last[0])
	}
	return nil, fmt.Errorf("%w: %q", ErrAmbiguous, last)
}

// keepOthers schedules what an edit as a node leaves of the pending step.
func (r *run) keepOthers(as *node, edit *outcome, withProgress bool) {
	c := r.log.current
	if !slices.Equal(c.Ran, []string{as.name}) {
		r.planner.Consume(as.index)
	}
	again := slices.Clone(r.prog.wiring.Nodes[as.index].Edges)
	for _, source := range r.prog.wiring.Nodes[as.index].Sources {
		if r.planner.Completes(source) {
			again = append(again, r.prog.wiring.Joins[source.Join].To)
		}
	}
	for _, route := range edit.routes {
		if route.input.IsNil() {
			again = append(again, route.node.index)
		}
	}
	for i, t := range r.planner.Tasks {
		if r.outcomes[i].done && !t.Sent {
			r.planner.Consume(t.Node)
		}
	}
	for i, t := range r.planner.Tasks {
		// A task that is scheduled again starts over, unless that would lose work.
		p := r.log.host.Find(c.Key(i))
		worked := p != nil && (p.Graph == nil && len(p.Children)+len(p.Provisional) > 0 || p.Graph != nil && p.Graph.HadProvisional)
		switch o := &r.outcomes[i]; {
		case t.Node == as.index, t.Node == r.prog.start.index:
		case o.done:
			r.schedule(t.Node, i, o)
		case r.prog.nodes[t.Node].deferred && !t.Sent:
			r.planner.Trigger(t.Node, plan.Several)
		case r.replaces(as, i):
			// A full join would bring the task back, which is right only after its own sources.
			if !t.Sent && !r.feeds(as, t.Node) && !slices.Equal(c.Ran, []string{as.name}) {
				r.planner.Consume(t.Node)
			}
		case !t.Sent && !worked && slices.Contains(again, t.Node):
		default:
			if !withProgress || r.log.replaying {
				t.Data.saved = &threadlog.Task{Payload: t.Data.saved.Payload}
			}
			r.planner.Keep(t)
		}
	}
}

// replaces reports whether an edit as a node drops the i-th pending task.
func (r *run) replaces(as *node, i int) bool {
	t, c := r.planner.Tasks[i], r.log.current
	return t.Node == as.index || t.By == as.index || slices.Equal(c.Ran, []string{as.name}) || len(c.Next) == 1 && c.Next[0].Origin.IsZero()
}

// feeds reports whether a node is a source of a join to the target.
func (r *run) feeds(from *node, target int) bool {
	wiring := &r.prog.wiring
	return slices.ContainsFunc(wiring.Nodes[from.index].Sources, func(s plan.Source) bool { return wiring.Joins[s.Join].To == target })
}
