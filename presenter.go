package gyre

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// A presenter shows a graph's state to callers as an S: the state's struct, the
// output of an entrypoint, or JSON.
type presenter[S any] struct {
	form form
	show func(engine.StateRef, copyMode) (S, error)
	// showInput shows what a node is given. If it is nil, show does that too.
	showInput func(engine.StateRef) (any, error)
	// writes returns the writes that a caller's value stands for.
	writes func(S) ([]state.Write, error)
}

// A form says whether a caller sees states as Go values or as JSON.
type form uint8

const (
	asTyped form = iota
	asJSON
	asFrozen // JSON that is encoded later, for the server
)

// A copyMode says how much of a state a caller may share and see.
type copyMode uint8

const (
	handedOver copyMode = iota // not copied, since nothing else will use it
	copied
	streamed // copied, without the hidden fields
)

// An anyPresenter is a presenter without its type, for subgraphs' events and snapshots.
type anyPresenter interface {
	nodeInput(engine.StateRef) (any, error)
	// values returns a [Values], snapshot a [Snapshot], and snapshotPointer a pointer to one.
	values(engine.StateRef) (any, error)
	snapshot(*engine.Snapshot, copyMode) (any, error)
	snapshotPointer(*engine.Snapshot, copyMode) (any, error)
}

// presenters holds the ways in which one graph shows itself.
type presenters struct {
	typed, json  anyPresenter
	inputSchema  func() *jsonschema.Schema
	outputSchema func() *jsonschema.Schema
}

func (p *presenters) pick(form form) anyPresenter {
	switch form {
	case asJSON:
		return p.json
	case asFrozen:
		return p.frozen()
	default:
		return p.typed
	}
}

// presenterOf returns the presenter for a state of any graph.
func presenterOf(s engine.StateRef, form form) anyPresenter {
	return compiledOf(s.Program()).presenters.pick(form)
}

func (p *presenter[S]) nodeInput(s engine.StateRef) (any, error) {
	if p.showInput != nil {
		return p.showInput(s)
	}
	return p.show(s, streamed)
}

func (p *presenter[S]) values(s engine.StateRef) (any, error) {
	shown, err := p.show(s, streamed)
	return Values[S]{shown}, err
}

func (p *presenter[S]) result(s engine.StateRef) (any, error) {
	shown, err := p.show(s, streamed)
	return Result[S]{shown}, err
}

func (p *presenter[S]) typedSnapshot(s *engine.Snapshot, mode copyMode) (Snapshot[S], error) {
	at, err := showPosition(s, p.form, mode)
	if err != nil {
		return Snapshot[S]{}, err
	}
	shown, err := p.show(s.State, mode)
	return Snapshot[S]{shown, at}, err
}

func (p *presenter[S]) snapshot(s *engine.Snapshot, mode copyMode) (any, error) {
	return p.typedSnapshot(s, mode)
}

func (p *presenter[S]) snapshotPointer(s *engine.Snapshot, mode copyMode) (any, error) {
	snapshot, err := p.typedSnapshot(s, mode)
	return &snapshot, err
}

// statePresenters returns the presenters of a graph whose callers see its whole state.
func statePresenters[S any](schema *state.Schema) presenters {
	typed := &presenter[S]{
		form: asTyped,
		show: func(s engine.StateRef, mode copyMode) (S, error) {
			shown := s.Ptr
			if mode != handedOver {
				shown = s.Clone(mode == streamed)
			}
			schema.ClearInternal(shown)
			return *state.As[S](shown), nil
		},
		writes: func(s S) ([]state.Write, error) { return schema.WritesOf(state.Of(&s)), nil },
	}
	encoded := &presenter[json.RawMessage]{
		form: asJSON,
		show: func(s engine.StateRef, _ copyMode) (json.RawMessage, error) { return s.JSON() },
		writes: func(data json.RawMessage) ([]state.Write, error) {
			if len(data) == 0 {
				return nil, nil
			}
			return schema.ParseWrites(data)
		},
	}
	return presenters{typed: typed, json: encoded, inputSchema: schema.InputJSONSchema, outputSchema: schema.JSONSchema}
}
