package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/schema"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// grammar is what OpenAI's strict mode takes.
var grammar = schema.Grammar{
	AllRequired: true,
	Recursive:   true,
	Constraints: []string{"minimum", "maximum", "minItems", "maxItems", "pattern"},
}

// A function declares a tool. Chat Completions nests it, and leaves out Type.
type function struct {
	Type        string   `json:"type,omitzero"`
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Parameters  wire.Raw `json:"parameters"`
	Strict      *bool    `json:"strict,omitzero"`
}

func (s *settings) function(tool chat.ToolSpec, profile *wire.Profile) function {
	f := function{Name: tool.Name, Description: tool.Description, Parameters: wire.Raw(tool.Schema)}
	if !s.strictTools || profile.ToolSchemas != chat.SchemasFull {
		return f
	}
	if tight, ok := grammar.Tighten(tool.Schema); ok {
		f.Parameters = tight
		f.Strict = new(true)
	}
	return f
}

// setToolChoice serves both APIs, which differ in how they name one function.
func setToolChoice(body wire.Object, choice chat.ToolChoice, named wire.Object) {
	switch choice {
	case chat.ToolsAuto:
	case chat.ToolsNone:
		body["tool_choice"] = "none"
	case chat.ToolsRequired:
		body["tool_choice"] = "required"
	default:
		body["tool_choice"] = named
	}
}

// answerSchema is strict where that leaves the schema's meaning alone.
func answerSchema(v *wire.Conversation) wire.Object {
	return wire.Object{"name": "answer", "schema": wire.Raw(schema.Mend(v.Schema)), "strict": grammar.Holds(v.Schema)}
}

// resultText marks a failure in words, since these APIs have no flag for it.
func resultText(m *chat.Message) string {
	text := wire.Paragraphs(m)
	if m.IsError && !strings.HasPrefix(strings.ToLower(text), "error") {
		return "Error: " + text
	}
	return text
}

// content is a string where it can be, as some servers take nothing else.
func content(m *chat.Message, part func(chat.Block) wire.Object) any {
	if !slices.ContainsFunc(m.Blocks, wire.IsMedia) {
		return wire.Paragraphs(m)
	}
	parts := make([]wire.Object, len(m.Blocks))
	for i, b := range m.Blocks {
		parts[i] = part(b)
	}
	return parts
}

func inlineFile(b chat.Block) wire.Object {
	return wire.Object{"filename": cmp.Or(b.Filename, "document.pdf"), "file_data": wire.URL(b)}
}

// A urlCitation is an annotation on text, which both APIs describe alike.
type urlCitation struct {
	URL      string `json:"url"`
	Title    string `json:"title"`
	Filename string `json:"filename"`
	Content  string `json:"content"`
	Start    int    `json:"start_index"`
	End      int    `json:"end_index"`
}

func (c urlCitation) cite(r *wire.Reply, index int) {
	if c.URL != "" || c.Filename != "" {
		r.Cite(index, chat.Citation{URL: c.URL, Title: cmp.Or(c.Title, c.Filename), Quote: c.Content, Start: c.Start, End: c.End})
	}
}
