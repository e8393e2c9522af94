package eval

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/textinput"
)

// A Case is one input, and what should come of it. Its JSON is a line of a dataset.
type Case struct {
	// ID names the case in reports, and pairs it in a comparison.
	ID string `json:"id"`
	// Input is the graph's input. A string goes to the graph's conversation, or
	// to its one text field.
	Input json.RawMessage `json:"input"`
	// Expected is the right answer, or an object with the right value of some
	// fields of the state. It may be empty.
	Expected json.RawMessage `json:"expected,omitzero"`
	// Tools names the tools that should be called. If it is nil any will do, and
	// if it is empty none should be.
	Tools []string `json:"tools,omitzero"`
	// Metadata holds a dataset's other columns, for scorers to read.
	Metadata map[string]string `json:"metadata,omitempty"`
}

const maxIDBytes = 200

// A target is the graph under evaluation, with the schema that is costly to ask for.
type target struct {
	*gyre.Graph[json.RawMessage]
	schema *jsonschema.Schema
}

func newTarget(graph gyre.Hostable) target {
	g := graph.JSON()
	return target{g, g.InputSchema()}
}

// values returns a case's input in the form that the graph takes.
func (t target) values(c Case) (json.RawMessage, error) {
	if len(c.Input) == 0 {
		return nil, errors.New("there is no input")
	}
	text, isText := asString(c.Input)
	if !isText {
		return c.Input, nil
	}
	value, err := textinput.Value(t.schema, text)
	if err != nil {
		return nil, fmt.Errorf("graph %q %w", t.Name(), err)
	}
	return codec.Marshal(value)
}

// check says why a case can't be run, or returns nil.
func (t target) check(c Case) error {
	if c.ID == "" || len(c.ID) > maxIDBytes {
		return fmt.Errorf("an id must have 1 to %d bytes", maxIDBytes)
	}
	if _, err := codec.Marshal(c); err != nil {
		return err
	}
	values, err := t.values(c)
	if err != nil {
		return err
	}
	_, err = t.Input(values)
	return err
}

// faults collects what is wrong with a dataset, so that one reading shows it all.
type faults struct {
	first []error
	count int
}

const maxFaultsShown = 10

func (f *faults) add(where string, err error) {
	f.count++
	if len(f.first) < maxFaultsShown {
		f.first = append(f.first, fmt.Errorf("%s: %.500s", where, err.Error())) // it may quote a whole cell
	}
}

func (f *faults) err() error {
	switch more := f.count - len(f.first); {
	case f.count == 0:
		return nil
	case more > 0:
		return fmt.Errorf("%w: %w\nand %d more", ErrInvalid, errors.Join(f.first...), more)
	}
	return fmt.Errorf("%w: %w", ErrInvalid, errors.Join(f.first...))
}

// asString returns the text of a JSON string.
func asString(value json.RawMessage) (text string, ok bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	err := codec.Unmarshal(value, &text)
	return text, err == nil
}

// asText returns the text of a JSON string, and any other value as its JSON.
func asText(value json.RawMessage) string {
	if text, ok := asString(value); ok {
		return text
	}
	return string(value)
}

// asObject returns the members of a JSON object, or nil for any other value.
func asObject(value json.RawMessage) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if codec.Unmarshal(value, &members) != nil {
		return nil
	}
	return members
}
