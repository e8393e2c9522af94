package gyre

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/state"
)

// A face is how callers see a program's state: as its struct, as the output of
// an entrypoint, or as JSON.
type face[S any] struct {
	show func(s state.Ptr, how exposure) (S, error)
	// writes returns the writes that a caller's value stands for.
	writes func(S) ([]state.Write, error)
	// input shows what a node is given, if that is not what show shows.
	input func(state.Ptr) (any, error)
	json  bool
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
	nodeInput(state.Ptr) (any, error)
	values(state.Ptr) (any, error)
	result(state.Ptr) (any, error)
	snapshot(state.Ptr, Position, exposure) (any, error)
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

func (f *face[S]) nodeInput(s state.Ptr) (any, error) {
	if f.input != nil {
		return f.input(s)
	}
	return f.show(s, streamed)
}

func (f *face[S]) values(s state.Ptr) (any, error) {
	shown, err := f.show(s, streamed)
	return Values[S]{shown}, err
}

func (f *face[S]) result(s state.Ptr) (any, error) {
	shown, err := f.show(s, streamed)
	return Result[S]{shown}, err
}

func (f *face[S]) snapshot(s state.Ptr, at Position, how exposure) (any, error) {
	shown, err := f.show(s, how)
	return Snapshot[S]{shown, at}, err
}

func (f *face[S]) pointer(snapshot any) any { return new(snapshot.(Snapshot[S])) }

func stateFaces[S any](schema *state.Schema) faces {
	typed := &face[S]{
		show: func(s state.Ptr, how exposure) (S, error) {
			if how != handedOver {
				s = schema.Clone(s, how == streamed)
			}
			schema.ClearInternal(s)
			return *state.As[S](s), nil
		},
		writes: func(s S) ([]state.Write, error) { return schema.WritesOf(state.Of(&s)), nil },
	}
	asJSON := &face[json.RawMessage]{
		json: true,
		show: func(s state.Ptr, _ exposure) (json.RawMessage, error) { return schema.MarshalPublic(s) },
		writes: func(data json.RawMessage) ([]state.Write, error) {
			if len(data) == 0 {
				return nil, nil
			}
			return schema.ParseWrites(data)
		},
	}
	return faces{typed, asJSON, schema.JSONSchema, schema.JSONSchema}
}
