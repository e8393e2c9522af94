package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// values is a graph's state in memory. On a thread it outlasts the run, in the
// journal's cache.
type values struct {
	state.Store
	prog *Program
	// encoder is made when the state is first shown as JSON.
	encoder atomic.Pointer[state.Encoder]
	// cloner is set for a state of a history.
	cloner *state.HistoryCloner
	// at is the checkpoint that the state is at, on a thread.
	at *threadlog.Checkpoint
	// written holds the writes of a subgraph's finished steps.
	written []state.Write
	// storedForm is nil without a thread.
	*storedForm
}

// A StateRef points at a state that is to be shown. Its holder must neither
// change the state nor keep it, unless the run is over and had no thread.
type StateRef struct {
	state.Ptr
	of *values
}

// Program returns the graph whose state it is.
func (s StateRef) Program() *Program { return s.of.prog }

// JSON encodes the public fields. It reuses the work of earlier calls for the same thread.
func (s StateRef) JSON() ([]byte, error) { return s.of.sharedEncoder().Marshal(s.of.Schema, s.Ptr) }

func (v *values) sharedEncoder() *state.Encoder {
	if v.encoder.Load() == nil {
		v.encoder.CompareAndSwap(nil, new(state.Encoder))
	}
	return v.encoder.Load()
}

// Clone returns a deep copy of the state. With hide, the hidden fields are left zero.
func (s StateRef) Clone(hide bool) state.Ptr {
	if s.of.cloner != nil && !hide {
		return s.of.cloner.Clone(s.of.Schema, s.Ptr)
	}
	return s.of.Schema.Clone(s.Ptr, hide)
}

func (v *values) current() StateRef { return StateRef{v.Current, v} }

// preview returns a state with writes applied. It is safe for parallel tasks to call.
func (v *values) preview(before state.Ptr, writes []state.Write) (after state.Ptr, err error) {
	defer v.prog.Catch(&err)
	after, err = v.Preview(before, writes)
	if err != nil {
		return after, fatalError{err}
	}
	return after, nil
}

// noteWritten keeps the writes of a subgraph's step for its parent.
func (v *values) noteWritten(outcomes []outcome) {
	for i := range outcomes {
		v.written = append(v.written, outcomes[i].writes...)
	}
}

// EndCall implements [journal.State].
func (v *values) EndCall() bool {
	if v.ahead || v.Spoiled() != nil {
		return false
	}
	v.Schema.ResetUnsaved(v.Current)
	v.written = slices.DeleteFunc(v.written, func(w state.Write) bool { return w.Field.Unsaved })
	return true
}

// CatchUp implements [journal.State].
func (v *values) CatchUp(g *threadlog.Graph) bool {
	if v.stale { // the effects are on other fields
		return false
	}
	changes := make([]state.Change, len(g.Unapplied))
	for i, effect := range g.Unapplied {
		f := v.Schema.Named(effect.Field)
		op := slices.Index(storedOps[:], effect.Op)
		if f == nil || op < 0 {
			return false
		}
		changes[i] = state.Change{Field: f, Op: state.Op(op), At: effect.At, Drop: effect.Drop, Value: effect.Value}
	}
	if err := v.replayStored(changes, g.Written); err != nil {
		return false
	}
	v.noteGrowth(g.Unapplied)
	g.SetDecoded(v)
	return true
}

func (v *values) replayStored(changes []state.Change, written []threadlog.Write) (err error) {
	defer v.prog.Catch(&err)
	writes, err := v.prog.decodeWrites(written)
	if err != nil {
		return err
	}
	v.written = append(v.written, writes...)
	return v.Replay(changes)
}

// Size implements [journal.State].
func (v *values) Size() int {
	size := v.size + v.replay
	if encoder := v.encoder.Load(); encoder != nil {
		size += encoder.Size()
	}
	return size
}

// valuesOf returns the state of a stored graph, decoding it if that has not been done.
func (p *Program) valuesOf(g *threadlog.Graph) (*values, error) {
	v, ok := g.Decoded.(*values)
	if !ok {
		return p.decodeValues(g)
	}
	if v.Schema.Type != p.schema.Type {
		return nil, fmt.Errorf("two graphs named %q with different states ran in one place: name them with gyre.WithName", p.config.Name)
	}
	v.at = g.Checkpoint
	return v, nil
}

func (p *Program) decodeValues(g *threadlog.Graph) (_ *values, err error) {
	defer p.Catch(&err)
	stored := g.Values()
	v := &values{prog: p, at: g.Checkpoint, storedForm: &storedForm{size: sizeOf(stored), storedPrivate: g.Private}}
	v.stale = g.Version != p.config.Version || !slices.Equal(g.Private, p.private)
	if err := v.adoptShape(g.Shape, stored); err != nil {
		return nil, err
	}
	if err := p.upgrade(g.Version, stored); err != nil {
		return nil, err
	}
	v.Init(p.schema)
	if v.unknown, err = p.schema.Decode(v.Current, stored); err != nil {
		return nil, err
	}
	for _, f := range p.schema.Fields {
		if f.Unsaved || stored[f.Name] != nil {
			continue
		}
		v.stale = true
		renamed := slices.ContainsFunc(f.Former, func(name string) bool { return stored[name] != nil })
		if !renamed {
			v.missing = append(v.missing, f)
		}
	}
	if v.written, err = p.decodeWrites(g.Written); err != nil {
		return nil, err
	}
	g.SetDecoded(v)
	return v, nil
}

// upgrade brings stored fields from an older version of the state up to the program's.
func (p *Program) upgrade(from int, stored map[string]json.RawMessage) error {
	if from > p.config.Version {
		return fmt.Errorf("its state has version %d, and this graph knows up to %d", from, p.config.Version)
	}
	if from == p.config.Version || p.config.Upgrade == nil {
		return nil
	}
	for name, value := range stored {
		stored[name] = slices.Clone(value) // it may be a part of the saver's own row
	}
	if err := p.config.Upgrade(from, stored); err != nil {
		return fmt.Errorf("upgrading its state from version %d: %w", from, err)
	}
	return nil
}

// deriveValues decodes a state of the history from the newer one before it,
// with which it shares most. It does nothing where the two are too unlike.
func (p *Program) deriveValues(g, newer *threadlog.Graph) {
	from, ok := newer.Decoded.(*values)
	if !ok || from.stale || g.Version != newer.Version {
		return
	}
	differences, ok := g.Since(newer)
	if !ok {
		return
	}
	v := &values{prog: p, storedForm: new(storedForm)}
	v.Store = state.Store{Schema: p.schema, Current: p.schema.Alloc(1)}
	p.schema.Assign(v.Current, from.Current)
	v.encoder.Store(from.sharedEncoder())
	for _, d := range differences {
		if !v.undo(d) {
			return
		}
	}
	g.SetDecoded(v)
}

// undo gives a field its older value, and reports whether it could.
func (v *values) undo(d threadlog.Difference) bool {
	f := v.Schema.Named(d.Field)
	// The thread has the field's present name too, since the state is not stale, and that one counts.
	if f == nil || f.Name != d.Field {
		return true
	}
	if d.Value == nil {
		return f.Truncate(f.In(v.Current), d.Length)
	}
	older, err := f.Decode(d.Value)
	if err == nil {
		f.Set(f.In(v.Current), older)
	}
	return err == nil
}

func sizeOf(fields map[string]json.RawMessage) (size int) {
	for name, value := range fields {
		size += len(name) + len(value)
	}
	return size
}
