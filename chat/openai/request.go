package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// addTools serves both APIs, which differ in how they wrap a function.
func addTools(body wire.Object, c *wire.Conversation, wrap func(wire.Object) wire.Object) {
	var tools []wire.Object
	for _, tool := range c.Tools {
		function := wire.Object{"name": tool.Name, "parameters": wire.Raw(tool.Schema)}
		wire.Set(function, "description", tool.Description)
		tools = append(tools, wrap(function))
		body["tools"] = tools
	}
	switch c.ToolChoice {
	case chat.ToolsAuto:
	case chat.ToolsNone:
		body["tool_choice"] = "none"
	case chat.ToolsRequired:
		body["tool_choice"] = "required"
	default:
		body["tool_choice"] = wrap(wire.Object{"name": c.ToolChoice})
	}
}

// answerSchema is strict where that leaves the schema's meaning alone.
func answerSchema(c *wire.Conversation) wire.Object {
	strict := wire.Closed(c.Schema, true, "minimum", "maximum", "minItems", "maxItems", "pattern")
	return wire.Object{"name": "answer", "schema": wire.Raw(c.Schema), "strict": strict}
}

// resultText marks a failure in words, since these APIs have no flag for it.
func resultText(m chat.Message) string {
	text := paragraphs(m.Blocks)
	if m.IsError && !strings.HasPrefix(strings.ToLower(text), "error") {
		return "Error: " + text
	}
	return text
}

func paragraphs(blocks []chat.Block) string {
	var texts []string
	for _, b := range blocks {
		if b.Type == chat.BlockText {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// content is a string where it can be, as some servers take nothing else.
func content(blocks []chat.Block, part func(chat.Block) wire.Object) any {
	if !slices.ContainsFunc(blocks, wire.IsMedia) {
		return paragraphs(blocks)
	}
	parts := make([]wire.Object, len(blocks))
	for i, b := range blocks {
		parts[i] = part(b)
	}
	return parts
}

func inlineFile(b chat.Block) wire.Object {
	return wire.Object{"filename": cmp.Or(b.Filename, "document.pdf"), "file_data": wire.URL(b)}
}
