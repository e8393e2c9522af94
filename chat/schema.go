package chat

import "github.com/google/jsonschema-go/jsonschema"

// JSONSchema describes a message in its usual form.
func (Message) JSONSchema() *jsonschema.Schema {
	text := func() *jsonschema.Schema { return &jsonschema.Schema{Types: []string{"string", "null"}} }
	return &jsonschema.Schema{
		Title: "Message",
		Types: []string{"object", "string", "array"},
		Properties: map[string]*jsonschema.Schema{
			"type":         {Type: "string", Examples: []any{"human", "ai", "system", "tool"}},
			"role":         text(),
			"name":         text(),
			"tool_call_id": text(),
			"id":           {},
			"content":      {Types: []string{"string", "array", "null"}},
			"tool_calls":   {Types: []string{"array", "null"}, Items: &jsonschema.Schema{Type: "object"}},
		},
	}
}

// JSONSchema describes a list of messages, or one alone.
func (Messages) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Title: "Messages", Types: []string{"array", "object", "string", "null"}, Items: Message{}.JSONSchema()}
}
