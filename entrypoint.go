package gyre

import (
	"context"
	"encoding/json"
	"iter"
	"reflect"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/state"
)

// An Entrypoint is a plain function that runs like a graph of one node: it can
// have threads, pause, stream and be served. After a pause or a crash it runs
// again from its beginning, so put what must not be repeated in a [Task].
type Entrypoint[I, O any] struct{ graph *Graph[O] }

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
	b.declaration.entrypoint = true
	b.declaration.presenters = flowPresenters[I, O]
	c, err := compile(b.declaration, append([]CompileOption{WithName(name)}, options...))
	if err != nil {
		return nil, err
	}
	return &Entrypoint[I, O]{newGraph[O](c, asTyped)}, nil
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

// flowPresenters show an entrypoint's output as its state, and its input as that of its node.
func flowPresenters[I, O any](schema *state.Schema) presenters {
	flowOf := func(s engine.StateRef) *flow[I, O] { return state.As[flow[I, O]](s.Ptr) }
	typed := &presenter[O]{
		form: asTyped,
		show: func(s engine.StateRef, mode copyMode) (O, error) {
			output := orZero(flowOf(s).Output)
			if mode != handedOver {
				output = state.Clone(output)
			}
			return output, nil
		},
		showInput: func(s engine.StateRef) (any, error) { return state.Clone(orZero(flowOf(s).Input)), nil },
	}
	encoded := &presenter[json.RawMessage]{
		form: asJSON,
		show: func(s engine.StateRef, _ copyMode) (json.RawMessage, error) {
			return state.MarshalPublic(flowOf(s).Output)
		},
		showInput: func(s engine.StateRef) (any, error) {
			data, err := codec.Marshal(flowOf(s).Input)
			return json.RawMessage(data), err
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
	return presenters{
		typed:        typed,
		json:         encoded,
		inputSchema:  state.NewField("", reflect.TypeFor[I]()).JSONSchema,
		outputSchema: state.NewField("", reflect.TypeFor[O]()).JSONSchema,
	}
}

// Name returns the entrypoint's name.
func (e *Entrypoint[I, O]) Name() string { return e.graph.Name() }

// JSON returns the entrypoint as a graph that takes the JSON of its input, and
// whose state is the JSON of its output.
func (e *Entrypoint[I, O]) JSON() *Graph[json.RawMessage] { return e.graph.JSON() }

// Invoke calls the function without a thread. See [Graph.Invoke].
func (e *Entrypoint[I, O]) Invoke(ctx context.Context, input I, options ...RunOption) (O, error) {
	return e.graph.invoke(ctx, e.writes(input), options)
}

// Stream calls the function without a thread. See [Graph.Stream].
func (e *Entrypoint[I, O]) Stream(ctx context.Context, input I, options ...RunOption) iter.Seq2[Event, error] {
	return e.graph.stream(ctx, func() ([]state.Write, error) { return e.writes(input), nil }, options)
}

// Thread returns a thread whose state is the output of the latest turn. Give it
// input with [Entrypoint.Input].
func (e *Entrypoint[I, O]) Thread(id string) *Thread[O] { return e.graph.Thread(id) }

// Input returns the input for a turn on one of the entrypoint's threads.
func (e *Entrypoint[I, O]) Input(input I) func(*O) Update {
	return func(*O) Update { return &preset{e.graph.compiled.program.Schema(), e.writes(input)} }
}

func (e *Entrypoint[I, O]) writes(input I) []state.Write {
	return flowWrites[I, O](e.graph.compiled.program.Schema(), input)
}
