// Package tool turns Go functions into tools that a model can call.
package tool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/embedded"
	"github.com/gyregraph/gyre/internal/shape"
)

// A Tool is a function with a description for a model. It does not change, and
// may be called concurrently.
type Tool struct {
	spec       chat.ToolSpec
	run        func(ctx context.Context, state any, args []byte) (Result, error)
	checkArgs  func(args []byte) error
	checkState func(state any) error // nil if the tool reads none
	timeout    time.Duration
	maxText    int
	ordered    bool
	approval   approvalPolicy
	decode     any // the func([]byte) (Args, error) that reads its arguments
	hints      Hints
}

// New makes a tool of fn. The model is given the JSON Schema of the struct
// Args, and arguments that do not fit it never reach fn. A field is optional if
// its json tag has omitempty or omitzero, and its jsonschema tag describes it.
//
// The model reads an Out that is a string as it is, a [Result] or a [chat.Block] as such, and
// anything else as JSON. It is also told of an error, unless that is [Fatal].
//
// New panics if name is empty or Args has no schema for an object.
func New[Args, Out any](name, description string, fn func(context.Context, Args) (Out, error), options ...Option) *Tool {
	return typed(name, description, func(ctx context.Context, _ any, args Args) (Result, error) {
		out, err := fn(ctx, args)
		if err != nil {
			return Result{}, err
		}
		return resultOf(out)
	}).With(options...)
}

// WithState is [New] for a function that also reads the graph's state and
// updates it, as a node does. S is the state's type or a struct embedded in it.
// The update is dropped if fn fails.
func WithState[S, Args, Out any](name, description string, fn func(context.Context, *S, Args) (Out, gyre.Update, error), options ...Option) *Tool {
	t := typed(name, description, func(ctx context.Context, state any, args Args) (Result, error) {
		s, err := embedded.Find[S](state)
		if err != nil {
			return Result{}, Fatal(err)
		}
		out, update, err := fn(ctx, s, args)
		if err != nil {
			return Result{}, err
		}
		result, err := resultOf(out)
		result.Update = gyre.Updates{result.Update, update}
		return result, err
	})
	t.checkState = func(state any) error {
		_, err := embedded.Find[S](state)
		return err
	}
	return t.With(options...)
}

func typed[Args any](name, description string, fn func(context.Context, any, Args) (Result, error)) *Tool {
	decoder, err := shape.For[Args]()
	if err == nil && decoder.Schema.Type != "object" {
		err = fmt.Errorf("its arguments must be a struct, not %v", reflect.TypeFor[Args]())
	}
	var schema []byte
	if err == nil {
		schema, err = codec.Marshal(decoder.Schema)
	}
	if name == "" {
		err = errors.New("it needs a name")
	}
	if err != nil {
		panic(fmt.Sprintf("tool %q: %v", name, err))
	}
	return build(chat.ToolSpec{Name: name, Description: description, Schema: schema}, decoder.Decode, fn)
}

// Raw makes a tool whose schema is known only at run time. Its arguments are a
// JSON object, and fn is left to check them against the schema.
func Raw(spec chat.ToolSpec, fn func(context.Context, json.RawMessage) (Result, error), options ...Option) *Tool {
	return build(spec, shape.Object(spec.Schema), func(ctx context.Context, _ any, args json.RawMessage) (Result, error) {
		return fn(ctx, args)
	}).With(options...)
}

func build[Args any](spec chat.ToolSpec, decode func([]byte) (Args, error), fn func(context.Context, any, Args) (Result, error)) *Tool {
	return &Tool{
		spec:    spec,
		maxText: defaultMaxText,
		decode:  decode,
		checkArgs: func(data []byte) error {
			_, err := decode(data)
			return argumentsError(err)
		},
		run: func(ctx context.Context, state any, data []byte) (Result, error) {
			args, err := decode(data)
			if err != nil {
				return Result{}, argumentsError(err)
			}
			return fn(ctx, state, args)
		},
	}
}

// argumentsError returns the error for arguments that could not be decoded, or nil if they could.
func argumentsError(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrArguments, cause)
}

// Name returns the name by which a model calls the tool.
func (t *Tool) Name() string { return t.spec.Name }

// Spec returns what a model is told about the tool.
func (t *Tool) Spec() chat.ToolSpec { return t.spec }

// CheckArgs returns the [ErrArguments] that Call would, without running the tool.
func (t *Tool) CheckArgs(args string) error { return t.checkArgs(argBytes(args)) }

// Call runs the tool with arguments in JSON. The state is a pointer to the
// graph's state, and may be nil unless the tool was made by [WithState].
// A tool with an [Approval] asks for it first.
func (t *Tool) Call(ctx context.Context, state any, args string) (Result, error) {
	if len(t.approval.rules) > 0 {
		return t.callApproved(ctx, state, chat.ToolCall{Args: args})
	}
	limited := ctx
	if t.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	result, err := t.run(limited, state, argBytes(args))
	if err == nil {
		result.Cut(t.maxText)
		return result, nil
	}
	if limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("timed out after %v: %w", t.timeout, err)
	}
	return Result{}, hideAddress(err)
}

func argBytes(args string) []byte { return []byte(cmp.Or(args, "{}")) }
