package gyre

import (
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/suggest"
)

// follow adds the choices of a node's routers to its outcome. They see after,
// the state with the node's own writes applied, in view, which is new.
func (o *outcome) follow(t *task, view, after state.Ptr) (err error) {
	schema := t.run.prog.state
	schema.View(view, after)
	for i := range t.node.branches {
		if b := &t.node.branches[i]; b.fanOut != nil {
			err = o.route(b.fanOut(view), t, b.choices, "list it as a target of the router")
		} else {
			err = o.choose(b, b.pick(view), t.run.prog)
		}
		if err != nil {
			return err
		}
	}
	return checkView(schema, view, after, "the router")
}

func (o *outcome) choose(b *branch, chosen string, prog *program) error {
	to, ok := b.lookup(chosen)
	if !ok && b.labels != nil {
		if to, ok = b.choices[Otherwise]; !ok {
			return mistakef("%w: the switch has no label %q%s", ErrRoute, chosen, suggest.Hint(chosen, b.labels))
		}
	}
	switch {
	case !ok:
		return prog.badRoute(chosen, b.choices, "list it as a target of the router")
	case to == nil:
		return nil
	case to.item != nil:
		_, err := to.accept(&destination{})
		return err
	}
	o.routes = append(o.routes, choice{})
	o.routes[len(o.routes)-1].node = to
	return nil
}
