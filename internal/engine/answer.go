package engine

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

// An Answer is a caller's value for the question with an id.
type Answer struct {
	ID    string
	Value any
}

// answerNotes returns the notes that give a thread's questions their answers,
// or their fallbacks if they are overdue.
func (p *Program) answerNotes(root *threadlog.Progress, answers []Answer) (notes []threadlog.Note, err error) {
	defer p.Catch(&err)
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
		w, ok := waiting[a.ID]
		if !ok {
			return nil, fmt.Errorf("the answer to %.80q: %w (it is unknown, answered or past its deadline)", a.ID, ErrNoQuestion)
		}
		delete(waiting, a.ID)
		data, err := EncodeAnswer(a.Value, w.question.Schema)
		if err != nil {
			return nil, fmt.Errorf("%w: the answer to %q from %q: %w", ErrInput, a.ID, w.question.Task, err)
		}
		notes = append(notes, threadlog.Note{Kind: threadlog.Answered, Path: w.path, Value: data})
	}
	return notes, nil
}

// EncodeAnswer returns the JSON of a value that fits a question's schema.
func EncodeAnswer(value any, schemaJSON json.RawMessage) (json.RawMessage, error) {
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

// answerSchemas holds a json.RawMessage for each reflect.Type that was asked for.
var answerSchemas sync.Map

// answerSchema returns the JSON Schema for answers of a type.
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
	if err != nil {
		return nil, err
	}
	answerSchemas.Store(t, json.RawMessage(data))
	return data, nil
}

// allowNilMaps lets the schema take null for a map, as it does for a slice.
func allowNilMaps(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Type == "object" && s.Properties == nil {
		s.Type = ""
		s.Types = []string{"null", "object"}
	}
	allowNilMaps(s.Items)
	allowNilMaps(s.AdditionalProperties)
	for _, property := range s.Properties {
		allowNilMaps(property)
	}
}
