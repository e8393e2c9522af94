package gyre

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/shape"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// Answer continues a thread with the answer to the question with this id. The
// value, which may be a [json.RawMessage], must fit the question's schema.
// Questions may be answered together or one call at a time, and each only once.
func Answer(id string, value any) RunOption {
	return runOption(func(c *runConfig) { c.answers = append(c.answers, answer{id, value}) })
}

type answer struct {
	id    string
	value any
}

// answersFor returns the notes that give a thread's questions their answers,
// or their fallbacks if they are overdue.
func answersFor(root *threadlog.Progress, answers []answer) (notes []threadlog.Note, err error) {
	defer catch(&err)
	type pending struct {
		path     []string
		question *threadlog.Question
	}
	waiting := map[string]pending{}
	for path, q := range root.Pending() {
		if overdue(q) {
			notes = append(notes, threadlog.Note{Kind: threadlog.Answered, Path: path, Value: q.Fallback})
		} else if q.Value != nil {
			waiting[q.ID] = pending{path, q}
		}
	}
	for _, a := range answers {
		p, ok := waiting[a.id]
		if !ok {
			return nil, fmt.Errorf("the answer to %.80q: %w (it is unknown, answered or past its deadline)", a.id, ErrNoQuestion)
		}
		delete(waiting, a.id)
		data, err := checkAnswer(a.value, p.question.Schema)
		if err != nil {
			return nil, fmt.Errorf("%w: the answer to %q from %q: %w", ErrInput, a.id, p.question.Task, err)
		}
		notes = append(notes, threadlog.Note{Kind: threadlog.Answered, Path: p.path, Value: data})
	}
	return notes, nil
}

// Check says why value would be refused as the question's answer, or returns nil.
func (q Question) Check(value any) error {
	if _, err := checkAnswer(value, q.Schema); err != nil {
		return fmt.Errorf("%w: %w", ErrInput, err)
	}
	return nil
}

func checkAnswer(value any, schemaJSON json.RawMessage) (json.RawMessage, error) {
	data, err := codec.TypeOf(reflect.TypeFor[any]()).Marshal(reflect.ValueOf(&value).Elem())
	if err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(schemaJSON, &schema); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, err
	}
	var plain any
	if err := codec.Unmarshal(data, &plain); err != nil {
		return nil, err
	}
	return data, shape.Validate(resolved, plain)
}

var answerSchemas sync.Map // of json.RawMessage by reflect.Type

func answerSchema(t reflect.Type) (json.RawMessage, error) {
	if data, ok := answerSchemas.Load(t); ok {
		return data.(json.RawMessage), nil
	}
	if err := codec.Storable(t); err != nil {
		return nil, err
	}
	schema, err := codec.Schema(t)
	if err != nil { // a recursive type, which decoding will check
		schema = &jsonschema.Schema{}
	}
	allowNilMaps(schema)
	data, err := codec.Marshal(schema)
	if err == nil {
		answerSchemas.Store(t, json.RawMessage(data))
	}
	return data, err
}

// allowNilMaps lets the schema take null for a map, as it does for a slice.
func allowNilMaps(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Type == "object" && s.Properties == nil {
		s.Type, s.Types = "", []string{"null", "object"}
	}
	allowNilMaps(s.Items)
	allowNilMaps(s.AdditionalProperties)
	for _, property := range s.Properties {
		allowNilMaps(property)
	}
}
