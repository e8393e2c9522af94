package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// This file turns outcomes into the journal's notes, and back.

// encode gives the outcome's values their JSON, and replaces them with what a
// later process would read. That is what makes a restart invisible.
func (o *outcome) encode(p *Program) (err error) {
	defer p.Catch(&err)
	if err := o.encodeWrites(); err != nil {
		return err
	}
	return o.encodeSends()
}

func (o *outcome) encodeWrites() error {
	saved := int32(0)
	for i := range o.writes {
		w := &o.writes[i]
		if err := w.Encode(); err != nil {
			return fatalError{err}
		}
		w.Index = saved
		if !w.Field.Unsaved {
			saved++
		}
	}
	return nil
}

func (o *outcome) encodeSends() (err error) {
	for i := range o.routes {
		r := &o.routes[i]
		if r.input.IsNil() || r.json != nil {
			continue
		}
		if r.json, r.input, err = r.node.encodeInput(r.input); err != nil {
			return Fatalf("what was sent to %q: %w", r.node.Name, err)
		}
	}
	return nil
}

// fillResult makes note say that the encoded outcome is done. It reuses the note's arrays.
func (o *outcome) fillResult(note *threadlog.Note) {
	note.Kind = threadlog.Done
	note.Attempts = o.storedAttempts()
	note.Writes = appendStored(note.Writes[:0], o.writes)
	note.Routes = note.Routes[:0]
	for _, r := range o.routes {
		note.Routes = append(note.Routes, threadlog.Route{Node: r.node.Name, Input: r.json, Parent: r.parent})
	}
	if o.exits {
		note.Routes = append(note.Routes, threadlog.Route{Node: End, Parent: true})
	}
}

// fillFailure makes note say that the outcome's task has failed.
func (o *outcome) fillFailure(note *threadlog.Note) {
	note.Kind = threadlog.Failed
	note.Attempts = o.storedAttempts()
	note.Error = storedMessage(o.err)
}

// storedAttempts leaves out the usual count of one.
func (o *outcome) storedAttempts() int {
	if o.attempts > 1 {
		return int(o.attempts)
	}
	return 0
}

// appendStored appends the stored form of encoded writes, but for those to unsaved fields.
func appendStored(stored []threadlog.Write, writes []state.Write) []threadlog.Write {
	for i := range writes {
		if w := &writes[i]; !w.Field.Unsaved {
			stored = append(stored, threadlog.Write{Field: w.Field.Name, Value: w.JSON, Overwrite: w.Overwrite})
		}
	}
	return stored
}

// restore is the inverse of fillResult, for a task in e.
func (o *outcome) restore(note *threadlog.Note, e *env) (err error) {
	o.reset()
	o.done = true
	o.attempts = int32(max(1, note.Attempts))
	if o.writes, err = e.prog.decodeWrites(note.Writes); err != nil {
		return err
	}
	for _, stored := range note.Routes {
		o.exits = o.exits || stored.Parent
		if stored.Node == End {
			continue
		}
		prog := e.prog
		if stored.Parent && e.link != nil {
			prog = e.host.node.prog
		}
		n, input, err := prog.decodeTask(stored.Node, stored.Input)
		if err != nil {
			return err
		}
		o.routes = append(o.routes, route{node: n, input: input, json: stored.Input, parent: stored.Parent})
	}
	return nil
}

// decodeWrites leaves out the writes to retired fields.
func (p *Program) decodeWrites(stored []threadlog.Write) ([]state.Write, error) {
	writes := make([]state.Write, 0, len(stored))
	for i, w := range stored {
		f := p.schema.Named(w.Field)
		if f == nil && slices.Contains(p.config.Retired, w.Field) {
			continue
		}
		if f == nil {
			return nil, fmt.Errorf("a stored write is to the unknown field %q: %s", w.Field, renamedOrRetired(w.Field))
		}
		value, err := f.Decode(w.Value)
		if err != nil {
			return nil, err
		}
		writes = append(writes, state.Write{Field: f, Value: value, JSON: w.Value, Index: int32(i), Overwrite: w.Overwrite})
	}
	return writes, nil
}

// storedNode finds a node that a thread waits for.
func (p *Program) storedNode(name string) (*node, error) {
	n, err := p.lookup(name)
	if err != nil {
		return nil, fmt.Errorf("it waits for the %w: if that was renamed, declare gyre.FormerName(%q)", err, name)
	}
	return n, nil
}

// decodeTask finds a stored task's node, and decodes its input if it was sent.
func (p *Program) decodeTask(name string, input json.RawMessage) (*node, state.Ptr, error) {
	n, err := p.storedNode(name)
	switch {
	case err != nil:
		return nil, state.Ptr{}, err
	case input != nil:
		sent, err := n.decodeInput(input)
		return n, sent, err
	case n.isWorker():
		return nil, state.Ptr{}, fmt.Errorf("it waits for node %q, which has since become a worker", name)
	}
	return n, state.Ptr{}, nil
}

func (n *node) decodeInput(input json.RawMessage) (state.Ptr, error) {
	if n.isWorker() {
		return n.item.Decode(input)
	}
	var fields map[string]json.RawMessage
	if err := codec.Unmarshal(input, &fields); err != nil {
		return state.Ptr{}, fmt.Errorf("what was sent to %q: %w", n.Name, err)
	}
	schema := n.inputSchema()
	sent := schema.Alloc(1)
	schema.ResetUnsaved(sent)
	_, err := schema.Decode(sent, fields)
	return sent, err
}

// encodeInput encodes what is sent to a node, and also returns it as read back.
func (n *node) encodeInput(input state.Ptr) ([]byte, state.Ptr, error) {
	if n.isWorker() {
		w := state.Write{Field: n.item, Value: input}
		err := w.Encode()
		return w.JSON, w.Value, err
	}
	schema := n.inputSchema()
	fields, err := schema.Encode(input)
	if err != nil {
		return nil, input, err
	}
	readBack := schema.Alloc(1)
	schema.Assign(readBack, input) // for the unsaved fields
	if _, err := schema.Decode(readBack, fields); err != nil {
		return nil, input, err
	}
	data, err := codec.Marshal(fields)
	return data, readBack, err
}
