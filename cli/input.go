package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/jsonc"
	"github.com/gyregraph/gyre/internal/textinput"
)

// An input starts a turn. A nil one continues the thread.
type input = func(*json.RawMessage) gyre.Update

// parseInput reads what a person gave as JSON if it looks so or the graph takes
// no text, and otherwise as text. Faulty JSON is never taken for text.
func parseInput(g *graph, text string) (input, error) {
	_, refusal := textinput.Value(g.InputSchema(), text)
	switch {
	case refusal == nil && looksLikeJSON(text):
		in, err := jsonInput(g, text)
		if err != nil {
			err = fmt.Errorf("%w; to pass it as text, add --text", err)
		}
		return in, err
	case refusal != nil && (looksLikeJSON(text) || !textinput.HasType(g.InputSchema(), "object")):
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
	value, err := textinput.Value(g.InputSchema(), text)
	if err != nil {
		return nil, usagef("graph %q %w", g.Name(), err)
	}
	data, err := codec.Marshal(value)
	if err != nil {
		return nil, err
	}
	return g.Input(data)
}
