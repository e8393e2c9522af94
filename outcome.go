package gyre

import (
	"encoding/json"
	"fmt"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An outcome is what a task did: its update, checked and resolved to fields
// and nodes, or its error.
type outcome struct {
	writes   []state.Write
	routes   []choice
	err      error
	attempts int32
	done     bool
	exits    bool // it ends its subgraph

	first [1]state.Write // most tasks write once
}

// A choice is a destination that was resolved to a node.
type choice struct {
	node   *node
	input  state.Ptr // of a send
	json   []byte    // of the input, once encoded
	parent bool
}

// reset empties the outcome and keeps its arrays.
func (o *outcome) reset() {
	if o.writes == nil {
		o.writes = o.first[:]
	}
	o.writes = o.writes[:0]
	o.routes = o.routes[:0]
	o.err, o.attempts, o.done, o.exits = nil, 0, false, false
}

func (o *outcome) add(update Update, t *task) error {
	if update == nil {
		return nil
	}
	return update.addTo(o, t)
}

// take adds the update that a task returned, unless it changed its view of source.
func (o *outcome) take(update Update, t *task, source state.Ptr) error {
	if err := checkView(t.run.prog.state, t.view, source, "it"); err != nil {
		return err
	}
	return o.add(update, t)
}

func checkView(schema *state.Schema, view, source state.Ptr, who string) error {
	if f := schema.Changed(view, source); f != nil {
		return mistakef("%s changed the state's field %s in place: return gyre.%v(&s.%[2]s, …) from a node instead", who, f.GoName, verbFor(f))
	}
	return nil
}

// asUpdate returns what outcomes of calls did, for their caller to pass on.
func asUpdate(r *run, outcomes []outcome) Update {
	return updateFunc(func(o *outcome, t *task) error {
		if t.run != r {
			return mistakef("an update from Split or Once belongs to the node that called it")
		}
		for i := range outcomes {
			part := &outcomes[i]
			o.writes, o.routes, o.exits = append(o.writes, part.writes...), append(o.routes, part.routes...), o.exits || part.exits
		}
		return nil
	})
}

// encode encodes the outcome's values, and replaces them with what a later
// process would read.
func (o *outcome) encode() (err error) {
	defer catch(&err)
	saved := int32(0)
	for i := range o.writes {
		w := &o.writes[i]
		if err := w.Encode(); err != nil {
			return mistake{err}
		}
		if w.Index = saved; !w.Field.Unsaved {
			saved++
		}
	}
	for i := range o.routes {
		if c := &o.routes[i]; !c.input.IsNil() && c.json == nil {
			if c.json, c.input, err = c.node.encodeInput(c.input); err != nil {
				return mistakef("what was sent to %q: %w", c.node.name, err)
			}
		}
	}
	return nil
}

// fill makes note say that the encoded outcome is done. It reuses the note's arrays.
func (o *outcome) fill(note *threadlog.Note) {
	note.Kind, note.Writes, note.Routes, note.Attempts = threadlog.Done, appendSaved(note.Writes[:0], o.writes), note.Routes[:0], 0
	if o.attempts > 1 {
		note.Attempts = int(o.attempts)
	}
	for _, c := range o.routes {
		note.Routes = append(note.Routes, threadlog.Route{Node: c.node.name, Input: c.json, Parent: c.parent})
	}
	if o.exits {
		note.Routes = append(note.Routes, threadlog.Route{Node: End, Parent: true})
	}
}

func appendSaved(saved []threadlog.Write, writes []state.Write) []threadlog.Write {
	for i := range writes {
		if w := &writes[i]; !w.Field.Unsaved {
			saved = append(saved, threadlog.Write{Field: w.Field.Name, Value: w.JSON, Overwrite: w.Overwrite})
		}
	}
	return saved
}

// restore is the inverse of fill, for a task of run r.
func (o *outcome) restore(note *threadlog.Note, r *run) (err error) {
	o.reset()
	o.done, o.attempts = true, int32(max(1, note.Attempts))
	if o.writes, err = r.prog.decodeWrites(note.Writes); err != nil {
		return err
	}
	for _, route := range note.Routes {
		prog := r.prog
		if o.exits = o.exits || route.Parent; route.Node == End {
			continue
		} else if route.Parent && r.link != nil {
			prog = r.parent.node.prog
		}
		c := choice{json: route.Input, parent: route.Parent}
		if c.node, c.input, err = prog.decodeTask(route.Node, route.Input); err != nil {
			return err
		}
		o.routes = append(o.routes, c)
	}
	return nil
}

func (p *program) decodeWrites(saved []threadlog.Write) ([]state.Write, error) {
	writes := make([]state.Write, len(saved))
	for i, w := range saved {
		f := p.state.Named(w.Field)
		if f == nil {
			return nil, fmt.Errorf("a stored write is to the unknown field %q: if it was renamed, tag it `gyre:\"was=%[1]s\"`", w.Field)
		}
		value, err := f.Decode(w.Value)
		if err != nil {
			return nil, err
		}
		writes[i] = state.Write{Field: f, Value: value, JSON: w.Value, Index: int32(i), Overwrite: w.Overwrite}
	}
	return writes, nil
}

// storedNode finds a node that a thread waits for.
func (p *program) storedNode(name string) (*node, error) {
	n, err := p.lookup(name)
	if err != nil {
		return nil, fmt.Errorf("it waits for the %w: if that was renamed, declare gyre.FormerName(%q)", err, name)
	}
	return n, nil
}

// decodeTask finds a stored task's node, and decodes its input if it was sent.
func (p *program) decodeTask(name string, input json.RawMessage) (*node, state.Ptr, error) {
	n, err := p.storedNode(name)
	switch {
	case err != nil:
		return nil, state.Ptr{}, err
	case input == nil && n.item != nil:
		return nil, state.Ptr{}, fmt.Errorf("it waits for node %q, which has since become a worker", name)
	case input == nil:
		return n, state.Ptr{}, nil
	case n.item != nil:
		item, err := n.item.Decode(input)
		return n, item, err
	}
	var values map[string]json.RawMessage
	if err := codec.Unmarshal(input, &values); err != nil {
		return nil, state.Ptr{}, fmt.Errorf("what was sent to %q: %w", name, err)
	}
	sent := n.inputSchema().Alloc(1)
	n.inputSchema().ResetUnsaved(sent)
	_, err = n.inputSchema().Decode(sent, values)
	return n, sent, err
}

// encodeInput encodes what is sent to a node, and returns it as read back too.
func (n *node) encodeInput(input state.Ptr) ([]byte, state.Ptr, error) {
	if n.item != nil {
		w := state.Write{Field: n.item, Value: input}
		err := w.Encode()
		return w.JSON, w.Value, err
	}
	schema := n.inputSchema()
	values, err := schema.Encode(input)
	if err != nil {
		return nil, input, err
	}
	stored := schema.Alloc(1)
	schema.Assign(stored, input) // for the unsaved fields
	if _, err := schema.Decode(stored, values); err != nil {
		return nil, input, err
	}
	data, err := codec.Marshal(values)
	return data, stored, err
}
