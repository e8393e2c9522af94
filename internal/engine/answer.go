package engine

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/journal"
	"github.com/gyregraph/gyre/internal/shape"
	"github.com/gyregraph/gyre/internal/threadlog"
)

// An Answer is a caller's value for the question with an id.
type Answer struct {
	ID    string
	Value any
}

// questionsOf returns a function that matches the questions which the answers are for.
func questionsOf(answers []Answer) func(*threadlog.Question) bool {
	ids := map[string]bool{}
	for _, a := range answers {
		ids[a.ID] = true
	}
	return func(q *threadlog.Question) bool { return ids[q.ID] }
}

// answerNotes returns the notes that give a thread's questions a caller's answers.
func (p *Program) answerNotes(root *threadlog.Progress, answers []Answer, by string, now time.Time) (notes []threadlog.Note, err error) {
	var waiters []journal.Waiter
	for address, q := range root.Pending() {
		waiters = append(waiters, journal.Waiter{Address: address, Question: q})
	}
	matched, err := p.matchAnswers(waiters, answers, now)
	for _, m := range matched {
		notes = append(notes, threadlog.Note{Kind: threadlog.Answered, Path: m.Address, Value: m.value, By: by, Micros: now.UnixMicro()})
	}
	return notes, err
}

// A matchedAnswer is the JSON of an answer, and the question that takes it.
type matchedAnswer struct {
	journal.Waiter
	value json.RawMessage
}

// matchAnswers finds each answer's question among the waiters. It returns none
// unless all are good at that moment. A question takes only one.
func (p *Program) matchAnswers(waiters []journal.Waiter, answers []Answer, now time.Time) ([]matchedAnswer, error) {
	waiting := map[string]journal.Waiter{}
	for _, w := range waiters {
		waiting[w.Question.ID] = w
	}
	matched := make([]matchedAnswer, len(answers))
	for i, a := range answers {
		w := waiting[a.ID]
		delete(waiting, a.ID)
		value, err := p.checkAnswer(a, w.Question, now)
		if err != nil {
			return nil, err
		}
		matched[i] = matchedAnswer{w, value}
	}
	return matched, nil
}

// checkAnswer returns the JSON of an answer that its question, which may be nil, takes at a moment.
func (p *Program) checkAnswer(a Answer, q *threadlog.Question, now time.Time) (_ json.RawMessage, err error) {
	defer p.Catch(&err)
	if q == nil || !q.Answerable() || q.Overdue(now) {
		return nil, noQuestion(a.ID)
	}
	data, err := EncodeAnswer(a.Value, q.Schema)
	if err == nil {
		data, err = p.FilterAnswer(q.Task, data)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the answer to %q from %q: %w", ErrInput, a.ID, q.Task, err)
	}
	return data, nil
}

func noQuestion(id string) error {
	return fmt.Errorf("the answer to %.80q: %w (it is unknown, answered or past its deadline)", id, ErrNoQuestion)
}

// EncodeAnswer returns the JSON of a value that fits a question's schema.
func EncodeAnswer(value any, schemaJSON json.RawMessage) (json.RawMessage, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(schemaJSON, &schema); err != nil {
		return nil, err
	}
	return encodeFitting(value, &schema)
}

func encodeFitting(value any, schema *jsonschema.Schema) (json.RawMessage, error) {
	data, err := codec.TypeOf(reflect.TypeFor[any]()).Marshal(reflect.ValueOf(&value).Elem())
	if err != nil {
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
	walkSchema(s, func(s *jsonschema.Schema) {
		if s.Type == "object" && s.Properties == nil {
			s.Type = ""
			s.Types = []string{"null", "object"}
		}
	})
}

// walkSchema visits the schema of a Go type, which may be nil, and those within it.
func walkSchema(s *jsonschema.Schema, visit func(*jsonschema.Schema)) {
	if s == nil {
		return
	}
	visit(s)
	walkSchema(s.Items, visit)
	walkSchema(s.AdditionalProperties, visit)
	for _, property := range s.Properties {
		walkSchema(property, visit)
	}
	for _, definition := range s.Defs {
		walkSchema(definition, visit)
	}
}
