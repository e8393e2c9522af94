package gyre

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/state"
)

// An Entrypoint is a plain function that runs like a graph of one node: it can
// have threads, pause, stream and be served. After a pause or a crash it runs
// again from its beginning, so put what must not be repeated in a [Task].
type Entrypoint[I, O any] struct{ graph *Graph[O] }

var errFlowInput = errors.New("an entrypoint has no state to update: give its thread what Entrypoint.Input returns")

// flow is the state of an entrypoint.
type flow[I, O any] struct {
	Input  *I     `json:"input"`
	Output *O     `json:"output"`
	Kept   pieces `json:"kept" gyre:"merge,private"`
}

// NewEntrypoint makes an entrypoint of fn. The options for retries and timeouts
// belong on its tasks.
func NewEntrypoint[I, O any](name string, fn func(ctx context.Context, input I) (O, error), options ...CompileOption) (*Entrypoint[I, O], error) {
	b := New[flow[I, O]]().AddEdge(Start, name).AddEdge(name, End)
	b.AddNode(name, func(ctx context.Context, s *flow[I, O]) (Update, error) {
		kept := &keeper{stored: s.Kept}
		output, err := fn(context.WithValue(ctx, keeperKey{}, kept), state.Clone(orZero(s.Input)))
		if err != nil {
			return nil, err
		}
		return Updates{Set(&s.Output, &output), Add(&s.Kept, kept.changes())}, nil
	})
	b.entrypoint, b.faces = true, flowFaces[I, O]
	prog, err := compile(b.blueprint, append([]CompileOption{WithName(name)}, options...))
	if err != nil {
		return nil, err
	}
	return &Entrypoint[I, O]{newGraph[O](prog, false)}, nil
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// flowWrites sets an entrypoint's input, and clears the last turn's output.
func flowWrites[I, O any](schema *state.Schema, input I) []state.Write {
	return []state.Write{
		{Field: schema.Named("input"), Value: state.Of(new(&input))},
		{Field: schema.Named("output"), Value: state.Of(new(*O))},
	}
}

func flowFaces[I, O any](schema *state.Schema) faces {
	typed := &face[O]{show: func(s sight, how exposure) (O, error) {
		output := orZero(state.As[flow[I, O]](s.Ptr).Output)
		if how != handedOver {
			output = state.Clone(output)
		}
		return output, nil
	}}
	asJSON := &face[json.RawMessage]{
		json: true,
		show: func(s sight, _ exposure) (json.RawMessage, error) {
			return codec.Marshal(state.As[flow[I, O]](s.Ptr).Output)
		},
		writes: func(data json.RawMessage) ([]state.Write, error) {
			var input I
			if len(data) > 0 {
				if err := codec.UnmarshalStrict(data, &input); err != nil {
					return nil, err
				}
			}
			return flowWrites[I, O](schema, input), nil
		},
	}
	typed.input = func(s sight) (any, error) { return state.Clone(orZero(state.As[flow[I, O]](s.Ptr).Input)), nil }
	asJSON.input = func(s sight) (any, error) {
		data, err := codec.Marshal(state.As[flow[I, O]](s.Ptr).Input)
		return json.RawMessage(data), err
	}
	return faces{typed, asJSON, state.NewField("", reflect.TypeFor[I]()).JSONSchema, state.NewField("", reflect.TypeFor[O]()).JSONSchema}
}

// Name returns the entrypoint's name.
func (e *Entrypoint[I, O]) Name() string { return e.graph.Name() }

// JSON returns the entrypoint as a graph that takes the JSON of its input, and
// whose state is the JSON of its output.
func (e *Entrypoint[I, O]) JSON() *Graph[json.RawMessage] { return e.graph.JSON() }

// Invoke calls the function without a thread. See [Graph.Invoke].
func (e *Entrypoint[I, O]) Invoke(ctx context.Context, input I, options ...RunOption) (O, error) {
	return e.graph.invoke(ctx, flowWrites[I, O](e.graph.prog.state, input), options)
}

// Stream calls the function without a thread. See [Graph.Stream].
func (e *Entrypoint[I, O]) Stream(ctx context.Context, input I, options ...RunOption) iter.Seq2[Event, error] {
	return e.graph.stream(ctx, func() ([]state.Write, error) { return flowWrites[I, O](e.graph.prog.state, input), nil }, options)
}

// Thread returns a thread whose state is the output of the latest turn. Give it
// input with [Entrypoint.Input].
func (e *Entrypoint[I, O]) Thread(id string) *Thread[O] { return e.graph.Thread(id) }

// Input returns the input for a turn on one of the entrypoint's threads.
func (e *Entrypoint[I, O]) Input(input I) func(*O) Update {
	schema := e.graph.prog.state
	return func(*O) Update { return presetWrites(schema, flowWrites[I, O](schema, input)) }
}
