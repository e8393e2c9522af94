package threadlog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/checkpoint"
)

// replay moves p's graph on to a stored checkpoint, state and all. A subgraph's
// first checkpoint may inherit fields from the enclosing graph.
func (p *Progress) replay(r *Record, enclosing *Graph) error {
	c := r.Checkpoint
	if c.Base == nil && (p.Graph == nil || p.Graph.Checkpoint.ID != c.Parent) {
		return errors.New("its parent is missing")
	}
	if err := p.resolve(c); err != nil {
		return err
	}
	if g := p.Graph; g != nil && len(c.Path) > 0 && c.Source == checkpoint.SourceLoop {
		for i := range g.Checkpoint.Next {
			if task := p.Find(g.Checkpoint.Key(i)); task != nil && task.Result != nil {
				g.Written = append(g.Written, task.Result.Writes...)
			}
		}
	}
	p.Advance(c, r.Run)

	g := p.Graph
	if c.Base != nil {
		g.values = make(values, len(c.Base.Values))
		for name, data := range c.Base.Values {
			g.values[name] = value{whole: data}
		}
		for _, name := range c.Base.Inherit {
			if enclosing == nil {
				return errors.New("it inherits from no graph")
			}
			if _, stored := enclosing.values[name]; stored {
				g.values[name] = enclosing.values.lend(name)
			}
		}
	}
	for i := range c.Effects {
		if err := g.values.apply(&c.Effects[i]); err != nil {
			return err
		}
	}
	return nil
}

// resolve fills in the payloads that c refers to. p is still at c's parent.
func (p *Progress) resolve(c *Checkpoint) error {
	for i := range c.Effects {
		e := &c.Effects[i]
		if writes := p.stored(c, e.From).Writes; e.From != "" && uint(e.Index) < uint(len(writes)) {
			e.Payload = Payload{Value: writes[e.Index].Value}
		}
		if e.Value == nil {
			return fmt.Errorf("field %q: its value is missing", e.Field)
		}
	}
	for i := range c.Next {
		task := &c.Next[i]
		if task.From == "" {
			continue
		}
		routes := p.stored(c, task.From).Routes
		if uint(task.Index) >= uint(len(routes)) {
			return fmt.Errorf("the input of a task of node %q is missing", task.Node)
		}
		task.Payload = Payload{Value: routes[task.Index].Input}
	}
	return nil
}

func (p *Progress) stored(c *Checkpoint, from string) Note {
	switch task := p.Find(from); {
	case from == FromEdit:
		return Note{Writes: c.Edit}
	case from == FromInput && p.Graph != nil:
		return Note{Writes: p.Graph.Checkpoint.Input}
	case task != nil && task.Result != nil:
		return *task.Result
	}
	return Note{}
}

// forkChildren returns a copy of the children that later records may change.
func (p *Progress) forkChildren() map[string]*Progress {
	children := make(map[string]*Progress, len(p.Children))
	for key, original := range p.Children {
		child := *original
		child.Answers, child.Provisional, child.Children = slices.Clone(child.Answers), slices.Clip(child.Provisional), original.forkChildren()
		if child.Graph != nil {
			child.Graph = new(*child.Graph)
			child.Graph.values, child.Graph.Written = child.Graph.values.fork(), slices.Clip(child.Graph.Written)
		}
		children[key] = &child
	}
	return children
}

// replayInner replays a subgraph's checkpoint in the journal whose root is p.
func (p *Progress) replayInner(r *Record) error {
	path := r.Checkpoint.Path
	host := p.Ensure(path...)
	var enclosing *Graph
	for depth := len(path) - 1; depth >= 0 && enclosing == nil; depth-- {
		enclosing = p.Find(path[:depth]...).Graph
	}
	return host.replay(r, enclosing)
}
