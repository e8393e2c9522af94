package gyre

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/state"
)

// A face is how callers see a program's state: as its struct, as the output of
// an entrypoint, or as JSON.
type face[S any] struct {
	show func(s sight, how exposure) (S, error)
	// writes returns the writes that a caller's value stands for.
	writes func(S) ([]state.Write, error)
	// input shows what a node is given, if that is not what show shows.
	input func(sight) (any, error)
	json  bool
}

// A sight is a state to be shown, and the values that it is or comes from.
type sight struct {
	state.Ptr
	of *values
}

func (v *values) current() sight { return sight{v.Current, v} }

func (s sight) marshal() ([]byte, error) {
	if s.of.encoder.Load() == nil {
		s.of.encoder.CompareAndSwap(nil, new(state.Encoder))
	}
	return s.of.encoder.Load().Marshal(s.of.Schema, s.Ptr)
}

// An exposure says how much of a state a caller may share and see.
type exposure uint8

const (
	handedOver exposure = iota // nothing else will use it
	copied
	streamed // copied, without hidden fields
)

// A presenter is a face without its type, for the events of any graph.
type presenter interface {
	nodeInput(sight) (any, error)
	values(sight) (any, error)
	result(sight) (any, error)
	snapshot(sight, Position, exposure) (any, error)
	// pointer turns what snapshot returned into a pointer to it.
	pointer(snapshot any) any
	speaksJSON() bool
}

// faces are those of one program.
type faces struct {
	typed, json   presenter
	input, output func() *jsonschema.Schema
}

func (f *faces) pick(json bool) presenter {
	if json {
		return f.json
	}
	return f.typed
}

func (f *face[S]) speaksJSON() bool { return f.json }

func (f *face[S]) nodeInput(s sight) (any, error) {
	if f.input != nil {
		return f.input(s)
	}
	return f.show(s, streamed)
}

func (f *face[S]) values(s sight) (any, error) {
	shown, err := f.show(s, streamed)
	return Values[S]{shown}, err
}

func (f *face[S]) result(s sight) (any, error) {
	shown, err := f.show(s, streamed)
	return Result[S]{shown}, err
}

func (f *face[S]) snapshot(s sight, at Position, how exposure) (any, error) {
	shown, err := f.show(s, how)
	return Snapshot[S]{shown, at}, err
}

func (f *face[S]) pointer(snapshot any) any { return new(snapshot.(Snapshot[S])) }

func stateFaces[S any](schema *state.Schema) faces {
	typed := &face[S]{
		show: func(s sight, how exposure) (S, error) {
			if how != handedOver {
				s.Ptr = schema.Clone(s.Ptr, how == streamed)
			}
			schema.ClearInternal(s.Ptr)
			return *state.As[S](s.Ptr), nil
		},
		writes: func(s S) ([]state.Write, error) { return schema.WritesOf(state.Of(&s)), nil },
	}
	asJSON := &face[json.RawMessage]{
		json: true,
		show: func(s sight, _ exposure) (json.RawMessage, error) { return s.marshal() },
		writes: func(data json.RawMessage) ([]state.Write, error) {
			if len(data) == 0 {
				return nil, nil
			}
			return schema.ParseWrites(data)
		},
	}
	return faces{typed, asJSON, schema.JSONSchema, schema.JSONSchema}
}
