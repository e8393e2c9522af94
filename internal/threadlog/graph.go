package threadlog

import (
	"encoding/json"
	"iter"
)

// Graph is the position of a graph within a thread.
type Graph struct {
	Checkpoint *Checkpoint
	// Run is the id of the run that saved the checkpoint.
	Run string
	// Private, Version and Shape are as in the latest [Base].
	Private []string
	Version int
	Shape   json.RawMessage
	// Rejected is set if the step's finished tasks could not be applied.
	Rejected bool
	// Held holds the writes that a new turn applies, while a breakpoint holds the step back.
	Held []Write
	// Written holds the writes of a subgraph's finished steps.
	Written []Write
	// HadProvisional is set if anything within ever made a provisional update.
	HadProvisional bool
	// Decoded is for the reader's own form of the state. A graph that was
	// advanced by its writer rather than loaded has no other.
	Decoded any

	// Unapplied holds the effects of the rows that were followed since Decoded
	// was set, for the reader to apply to that.
	Unapplied []Effect

	values values
	// dropped is set if the graph's state is known in neither form.
	dropped bool
}

// apply enters the effects of a step in whichever form the state has.
func (g *Graph) apply(effects []Effect) error {
	switch {
	case g.dropped:
	case g.Decoded != nil:
		g.Unapplied = append(g.Unapplied, effects...)
	default:
		for i := range effects {
			if err := g.values.apply(&effects[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// HasState reports whether the state is known, loaded or decoded.
func (g *Graph) HasState() bool { return !g.dropped }

func (g *Graph) dropState() {
	g.SetDecoded(nil)
	g.dropped = true
}

// Graphs yields p's graph and the subgraphs below it.
func (p *Progress) Graphs() iter.Seq[*Graph] {
	return func(yield func(*Graph) bool) { p.eachGraph(yield) }
}

func (p *Progress) eachGraph(yield func(*Graph) bool) bool {
	if p.Graph != nil && !yield(p.Graph) {
		return false
	}
	for _, child := range p.Children {
		if !child.eachGraph(yield) {
			return false
		}
	}
	return true
}

// Values returns the JSON of each field as loaded.
func (g *Graph) Values() map[string]json.RawMessage {
	joined := make(map[string]json.RawMessage, len(g.values))
	for _, f := range g.values {
		joined[f.name] = f.join()
	}
	return joined
}

// A Difference is how a field differs from what it is in a newer state.
type Difference struct {
	Field string
	// Value is the field's JSON. It is nil for a list that only grew, which had Length items.
	Value  json.RawMessage
	Length int
}

// Since compares the state with a newer one from [History]. It fails if the two
// do not have the same fields.
func (g *Graph) Since(newer *Graph) (differences []Difference, ok bool) {
	if len(g.values) != len(newer.values) {
		return nil, false
	}
	for i, f := range g.values {
		switch later := newer.values[i]; {
		case f.name != later.name:
			return nil, false
		case f.isStartOf(later.value):
			differences = append(differences, Difference{Field: f.name, Length: len(f.items)})
		case f.whole == nil || !sameJSON(f.whole, later.whole):
			differences = append(differences, Difference{Field: f.name, Value: f.join()})
		}
	}
	return differences, true
}

// SetDecoded replaces the loaded values and writes with the reader's form of them.
func (g *Graph) SetDecoded(decoded any) {
	g.Decoded = decoded
	g.Unapplied = nil
	g.values = nil
	g.Written = nil
}
