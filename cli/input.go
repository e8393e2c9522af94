package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/jsonc"
)

// An input starts a turn. A nil one continues the thread.
type input = func(*json.RawMessage) gyre.Update

// parseInput reads what a person gave as JSON if it looks so or the graph takes
// no text, and otherwise as text. Faulty JSON is never taken for text.
func parseInput(g *graph, text string) (input, error) {
	_, refusal := textAsValue(g.InputSchema(), text)
	switch {
	case refusal == nil && looksLikeJSON(text):
		in, err := jsonInput(g, text)
		if err != nil {
			err = fmt.Errorf("%w; to pass it as text, add --text", err)
		}
		return in, err
	case refusal != nil && (looksLikeJSON(text) || !hasType(g.InputSchema(), "object")):
		return jsonInput(g, text)
	}
	return textInput(g, text)
}

// unfenced returns the code in text that is one Markdown block, as copied from a chat.
func unfenced(text string) string {
	if !strings.HasPrefix(text, "```") || !strings.HasSuffix(text, "\n```") || strings.Count(text, "\n```") > 1 {
		return text
	}
	return strings.TrimSpace(text[strings.IndexByte(text, '\n') : len(text)-len("```")])
}

// looksLikeJSON holds for a list, and for the start of an object after any comments.
func looksLikeJSON(text string) bool {
	for text = unfenced(text); ; text = strings.TrimSpace(text) {
		switch {
		case strings.HasPrefix(text, "//"):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text, "*/")
		case strings.HasPrefix(text, "[") && json.Valid([]byte(text)):
			return true
		default: // Windows' shell leaves single quotes on an argument
			return strings.HasPrefix(strings.TrimLeft(text, "'[ \t\n"), "{")
		}
	}
}

// jsonInput allows comments and trailing commas.
func jsonInput(g *graph, text string) (input, error) {
	data, err := jsonc.Standardize([]byte(unfenced(text)))
	if err != nil {
		return nil, usagef("the input is not valid JSON: %s", brief(strings.TrimPrefix(err.Error(), "hujson: ")))
	}
	return g.Input(data)
}

func textInput(g *graph, text string) (input, error) {
	if !utf8.ValidString(text) {
		return nil, usagef("the input is not UTF-8 text")
	}
	value, err := textAsValue(g.InputSchema(), text)
	if err != nil {
		return nil, usagef("graph %q %w", g.Name(), err)
	}
	data, err := codec.Marshal(value)
	if err != nil {
		return nil, err
	}
	return g.Input(data)
}

// textAsValue puts text where it can only belong: in an input that is a string,
// in a conversation, or in the one field that is a string.
func textAsValue(schema *jsonschema.Schema, text string) (any, error) {
	if hasType(schema, "string") {
		return text, nil
	}
	if hasType(schema.Properties["messages"], "array") {
		return map[string][]string{"messages": {text}}, nil
	}
	fields := slices.DeleteFunc(slices.Sorted(maps.Keys(schema.Properties)), func(name string) bool {
		return !hasType(schema.Properties[name], "string")
	})
	switch len(fields) {
	case 0:
		return nil, errors.New("takes JSON, not text")
	case 1:
		return map[string]string{fields[0]: text}, nil
	}
	return nil, errors.New(`has several fields for text, so name one in JSON: {"` + strings.Join(fields, `": "…"} or {"`) + `": "…"}`)
}

func hasType(schema *jsonschema.Schema, name string) bool {
	return schema != nil && (schema.Type == name || slices.Contains(schema.Types, name) ||
		slices.ContainsFunc(slices.Concat(schema.AnyOf, schema.OneOf), func(s *jsonschema.Schema) bool { return hasType(s, name) }))
}
