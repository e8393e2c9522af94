package engine

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// A Frozen is a state that is yet to be encoded for a caller. It stays as it was
// while its run goes on, and is safe for concurrent use. Making one copies only
// the state's struct, since what that points to never changes.
//
// A nil Frozen is no state, which shows as an empty object.
type Frozen struct {
	// Checkpoint is the one that its graph was at, on a thread.
	Checkpoint threadlog.ID
	// Saved is set if it is that checkpoint's state, and not one that was derived from it or sent.
	Saved bool
	// Size is a rough upper bound on the size of its JSON, but for its last step.
	Size int

	state StateRef
	// stored holds the public fields in place of state, for a graph whose type is not known.
	stored map[string]json.RawMessage
}

// Freeze returns the state as it is now.
func (s StateRef) Freeze() *Frozen {
	v := s.of
	frozen := &Frozen{Saved: s.Ptr == v.Current, state: StateRef{v.Schema.Alloc(1), v}}
	v.Schema.Assign(frozen.state.Ptr, s.Ptr)
	if v.storedForm != nil {
		frozen.Size = v.size + v.replay
	}
	if v.at != nil {
		frozen.Checkpoint = v.at.ID
	}
	return frozen
}

// freezeStored returns a graph's state as the thread has it, less the private fields.
func freezeStored(g *threadlog.Graph) *Frozen {
	stored := g.Values()
	for _, name := range g.Private {
		delete(stored, name)
	}
	return &Frozen{Checkpoint: g.Checkpoint.ID, Saved: true, Size: sizeOf(stored), stored: stored}
}

// Parts returns the JSON of the public fields, or of an entrypoint's output, in
// pieces to be joined. Those of long lists are shared with the thread's other
// states, so the caller must not change them.
func (f *Frozen) Parts() ([][]byte, error) { return f.parts(func(string) bool { return true }) }

// MarshalJSON joins the parts.
func (f *Frozen) MarshalJSON() ([]byte, error) {
	parts, err := f.Parts()
	return bytes.Join(parts, nil), err
}

// Only returns the JSON of some fields. A state that is no object has none.
func (f *Frozen) Only(fields []string) (map[string]json.RawMessage, error) {
	wanted := func(name string) bool { return slices.Contains(fields, name) }
	parts, err := f.parts(wanted)
	if err != nil {
		return nil, err
	}
	members := map[string]json.RawMessage{}
	_ = codec.Unmarshal(bytes.Join(parts, nil), &members)
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return !wanted(name) })
	return members, nil
}

// parts encodes at least the wanted fields.
func (f *Frozen) parts(wanted func(field string) bool) (_ [][]byte, err error) {
	if f == nil {
		return [][]byte{[]byte("{}")}, nil
	}
	if f.stored != nil {
		data, err := codec.Marshal(f.stored)
		return [][]byte{data}, err
	}
	p := f.state.Program()
	defer p.Catch(&err)
	if !p.entrypoint {
		return f.state.of.sharedEncoder().Parts(p.schema, f.state.Ptr, wanted)
	}
	output := p.schema.Named("output")
	data, err := codec.Marshal(output.Interface(output.In(f.state.Ptr)))
	if string(data) == "null" { // it has yet to return
		data = []byte("{}")
	}
	return [][]byte{data}, err
}
