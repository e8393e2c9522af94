package threadlog

import (
	"errors"
	"fmt"

	"github.com/gyregraph/gyre/checkpoint"
)

// replay moves p's graph on to a stored checkpoint, state and all. A subgraph's
// first checkpoint may inherit fields from the enclosing graph.
func (p *Progress) replay(r *Record, enclosing *Graph) error {
	c := r.Checkpoint
	if c.Base == nil && !p.isAt(c.Parent) {
		return errors.New("its parent is missing")
	}
	if err := p.resolve(c); err != nil {
		return err
	}
	if p.Graph != nil && !r.atRoot() && c.Source == checkpoint.SourceLoop {
		p.collectWrites()
	}
	p.Advance(c, r.Run)
	if !r.atRoot() { // an edit of a subgraph is a post, which it hands to its parent too
		p.Graph.Written = append(p.Graph.Written, c.Edit...)
	}

	if c.Base != nil {
		if err := p.Graph.restart(c.Base, enclosing); err != nil {
			return err
		}
	}
	return p.Graph.apply(c.Effects)
}

// isAt reports whether p's graph is at this checkpoint.
func (p *Progress) isAt(id ID) bool { return p.Graph != nil && p.Graph.Checkpoint.ID == id }

// replaySubgraph replays a subgraph's checkpoint in the journal whose root is p.
func (p *Progress) replaySubgraph(r *Record) error {
	path := r.Checkpoint.Path
	host := p.Ensure(path...)
	var enclosing *Graph
	for depth := len(path) - 1; depth >= 0 && enclosing == nil; depth-- {
		enclosing = p.Find(path[:depth]...).Graph
	}
	return host.replay(r, enclosing)
}

// collectWrites adds the writes of a subgraph's step to those that it will hand its parent.
func (p *Progress) collectWrites() {
	g := p.Graph
	for i := range g.Checkpoint.Next {
		if task := p.Find(g.Checkpoint.Key(i)); task != nil && task.Result != nil {
			g.Written = append(g.Written, task.Result.Writes...)
		}
	}
}

// restart replaces the graph's state with a base.
func (g *Graph) restart(base *Base, enclosing *Graph) error {
	if len(base.Inherit) > 0 && enclosing == nil {
		return errors.New("it inherits from no graph")
	}
	// What is decoded has no JSON to lend, nor a subgraph's earlier writes as they were stored.
	lacksInherited := len(base.Inherit) > 0 && enclosing.values == nil
	lacksWritten := enclosing != nil && (g.Decoded != nil || g.dropped)
	if lacksInherited || lacksWritten {
		g.dropState()
		return nil
	}
	g.Decoded = nil
	g.Unapplied = nil
	g.dropped = false
	g.values = valuesOf(base)
	for _, name := range base.Inherit {
		if at, stored := enclosing.values.find(name); stored {
			*g.values.ensure(name) = enclosing.values[at].lend()
		}
	}
	return nil
}

// resolve fills in the payloads that c refers to. p is still at c's parent.
func (p *Progress) resolve(c *Checkpoint) error {
	for i := range c.Effects {
		effect := &c.Effects[i]
		if effect.From != "" {
			writes := p.source(c, effect.From).Writes
			if hasIndex(writes, effect.Index) {
				effect.Payload = Payload{Value: writes[effect.Index].Value}
			}
		}
		if effect.Value == nil {
			return fmt.Errorf("field %q: its value is missing", effect.Field)
		}
	}
	for i := range c.Next {
		task := &c.Next[i]
		if task.From == "" {
			continue
		}
		routes := p.source(c, task.From).Routes
		if !hasIndex(routes, task.Index) {
			return fmt.Errorf("the input of a task of node %q is missing", task.Node)
		}
		task.Payload = Payload{Value: routes[task.Index].Input}
	}
	return nil
}

func hasIndex[T any](list []T, i int) bool { return 0 <= i && i < len(list) }

// source returns the writes and routes that [Payload.From] names, or none.
func (p *Progress) source(c *Checkpoint, from string) Note {
	if from == FromEdit {
		return Note{Writes: c.Edit}
	}
	if from == FromInput && p.Graph != nil {
		return Note{Writes: p.Graph.Checkpoint.Input}
	}
	if task := p.Find(from); task != nil && task.Result != nil {
		return *task.Result
	}
	return Note{}
}
