package gyre

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gyregraph/gyre/internal/state"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// values is a graph's state in memory. On a thread it outlasts the run, in the
// cache of recent threads.
type values struct {
	state.Store
	// encoder is made when the state is first shown as JSON.
	encoder atomic.Pointer[state.Encoder]
	// written holds the writes of a subgraph's finished steps.
	written []state.Write
	// unknown holds the stored fields that the state type lacks, and private
	// the stored names of those that are hidden.
	unknown map[string]json.RawMessage
	private []string
	// missing names a field of the state type that was not stored.
	missing string
	// stale means that the stored form differs, so effects would not fit it.
	stale bool
	// unsaved means that the state is ahead of the newest checkpoint.
	unsaved bool
	// size is that of the state's JSON when last measured, and replay that of
	// the records since the whole state was last stored.
	size, replay int
}

// valuesOf returns the state of a graph, decoding it if that has not been done.
func (p *program) valuesOf(g *threadlog.Graph) (v *values, err error) {
	if v, ok := g.Decoded.(*values); ok {
		if v.Schema.Type != p.state.Type {
			return nil, fmt.Errorf("two graphs named %q with different states ran in one place: name them with gyre.WithName", p.name)
		}
		return v, nil
	}
	defer catch(&err)
	stored := g.Values()
	v = &values{size: sizeOf(stored), private: g.Private, stale: g.Version != p.version || !slices.Equal(g.Private, p.private)}
	if g.Version > p.version {
		return nil, fmt.Errorf("its state has version %d, and this graph knows up to %d", g.Version, p.version)
	}
	if g.Version < p.version && p.upgrade != nil {
		for name, value := range stored {
			stored[name] = slices.Clone(value) // it may be a part of the saver's own row
		}
		if err := p.upgrade(g.Version, stored); err != nil {
			return nil, fmt.Errorf("upgrading its state from version %d: %w", g.Version, err)
		}
	}
	v.Init(p.state)
	if v.unknown, err = p.state.Decode(v.Current, stored); err != nil {
		return nil, err
	}
	for _, f := range p.state.Fields {
		if f.Unsaved || stored[f.Name] != nil {
			continue
		}
		if v.stale = true; !slices.ContainsFunc(f.Former, func(name string) bool { return stored[name] != nil }) {
			v.missing = f.Name
		}
	}
	if v.written, err = p.decodeWrites(g.Written); err != nil {
		return nil, err
	}
	g.SetDecoded(v)
	return v, nil
}

// deriveValues decodes a state of the history from the newer one before it,
// with which it shares most. It does nothing where the two are too unlike.
func (p *program) deriveValues(g, newer *threadlog.Graph) {
	from, ok := newer.Decoded.(*values)
	if !ok || from.stale || g.Version != newer.Version {
		return
	}
	changed, lengths, ok := g.Since(newer)
	if !ok {
		return
	}
	v := &values{Store: state.Store{Schema: p.state, Current: p.state.Alloc(1)}}
	p.state.Assign(v.Current, from.Current)
	v.encoder.Store(from.encoder.Load())
	for name, n := range lengths {
		if f := p.state.Named(name); f != nil && !f.Truncate(f.In(v.Current), n) {
			return
		}
	}
	if _, err := p.state.Decode(v.Current, changed); err == nil {
		g.SetDecoded(v)
	}
}
