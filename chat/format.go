package chat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/shape"
)

// AnswerTool is the tool through which a model without a schema mode gives a
// typed answer.
const AnswerTool = "final_answer"

const extractTries = 3

// ErrFormat means that a model's answer did not fit the type asked for.
var ErrFormat = errors.New("the answer does not fit its schema")

// Extract asks model for a value of type T. An answer that does not fit is sent
// back with its fault; the third is an [ErrFormat]. See [Format] for what fits.
func Extract[T any](ctx context.Context, model Model, req Request) (T, error) {
	format, err := NewFormat[T]()
	if err != nil {
		return *new(T), err
	}
	return format.Extract(ctx, model, req)
}

// A Format asks for answers of type T and reads them. It is what [Extract] is
// made of, for loops that also run tools, and is safe for concurrent use.
//
// The schema comes from T's json and jsonschema tags. If T has a method
// Validate() error, an answer must pass that too.
type Format[T any] struct {
	schema json.RawMessage
	decode func([]byte) (T, error)
}

// NewFormat fails if T has no JSON Schema.
func NewFormat[T any]() (*Format[T], error) {
	bare, err := shape.For[T]()
	if err != nil {
		return nil, fmt.Errorf("no schema for %v: %w", reflect.TypeFor[T](), err)
	}
	if bare.Schema.Type == "object" {
		schema, err := codec.Marshal(bare.Schema)
		return &Format[T]{schema, bare.Decode}, err
	}
	// Providers want an object.
	wrapped, err := shape.For[struct {
		Value T `json:"value"`
	}]()
	if err != nil {
		return nil, err
	}
	schema, err := codec.Marshal(wrapped.Schema)
	return &Format[T]{schema, func(data []byte) (T, error) {
		out, err := wrapped.Decode(data)
		return out.Value, err
	}}, err
}

// Extract is the function [Extract] without deriving the schema each time.
func (f *Format[T]) Extract(ctx context.Context, model Model, req Request) (value T, _ error) {
	req = f.Ask(model, req)
	for try := 1; ; try++ {
		reply, err := Generate(ctx, model, req)
		if err != nil {
			return value, err
		}
		if value, err = f.Read(reply); err == nil || try == extractTries {
			return value, err
		}
		req.Messages = slices.Concat(req.Messages, Messages{reply}, f.Feedback(reply, err))
	}
}

// Ask returns req changed to ask for a T: by model's schema mode if it has one,
// and otherwise by offering [AnswerTool]. The call is not forced, since models
// that reason refuse that.
func (f *Format[T]) Ask(model Model, req Request) Request {
	if Describe(model).Holds(req) {
		req.Schema = f.schema
		return req
	}
	req.Tools = append(slices.Clip(req.Tools), ToolSpec{Name: AnswerTool, Description: "Gives the final answer.", Schema: f.schema})
	req.System = strings.TrimSpace(req.System + "\n\nGive your final answer by calling " + AnswerTool + " once, and not as text.")
	return req
}

// Read returns the answer in reply: the arguments of its call to [AnswerTool],
// or else its text. Any error is an [ErrFormat].
func (f *Format[T]) Read(reply Message) (T, error) {
	value, err := f.read(reply)
	if err != nil {
		var zero T
		return zero, fmt.Errorf("%w: %w", ErrFormat, err)
	}
	return value, nil
}

func (f *Format[T]) read(reply Message) (value T, err error) {
	text := unfence(reply.Text())
	if calls := reply.ToolCalls; len(calls) == 1 && calls[0].Name == AnswerTool {
		text = calls[0].Args
	} else if len(calls) > 0 {
		return value, errors.New("exactly one answer is wanted, and no other call")
	}
	if value, err = f.decode([]byte(text)); err != nil {
		return value, err
	}
	var receiver any = &value
	if v := reflect.ValueOf(value); v.Kind() == reflect.Pointer && !v.IsNil() {
		receiver = value
	}
	if v, ok := receiver.(interface{ Validate() error }); ok {
		err = v.Validate()
	}
	return value, err
}

// unfence removes the Markdown fence that models like to put around JSON.
func unfence(text string) string {
	text = strings.TrimSpace(text)
	if rest, fenced := strings.CutPrefix(text, "```"); fenced {
		return strings.TrimSuffix(strings.TrimPrefix(rest, "json"), "```")
	}
	return text
}

// Feedback returns the messages that tell a model why Read refused its reply.
func (f *Format[T]) Feedback(reply Message, fault error) Messages {
	text := fmt.Sprintf("%v. Correct that and answer again.", fault)
	if len(reply.ToolCalls) == 0 {
		return Messages{User("Error: " + text + " The schema is " + string(f.schema))}
	}
	var results Messages
	for _, call := range reply.ToolCalls {
		results = append(results, call.Failure(text))
	}
	return results
}
