package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"

	"github.com/gyregraph/gyre/chat"
)

// What every provider takes.
var (
	validName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_-]{0,63}$`)
	validCallID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)
	notInName   = regexp.MustCompile(`^[0-9-]|[^A-Za-z0-9_-]+`)
)

// digest returns nine letters and digits, the only call IDs that Mistral takes.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:9]
}

// safeName depends on nothing but name, so it holds from request to request.
func safeName(name string) string {
	if validName.MatchString(name) {
		return name
	}
	readable := notInName.ReplaceAllString(name, "_")
	return readable[:min(len(readable), 54)] + "_" + digest(name)
}

// callID returns an ID that the API takes and the request does not yet have.
func (c *Conversation) callID(id string, own bool) string {
	pattern := c.dialect.CallID
	acceptable := own && id != "" && pattern == nil || cmp.Or(pattern, validCallID).MatchString(id)
	for !acceptable || c.callIDs[id] {
		id, acceptable = digest(fmt.Sprint(id, len(c.callIDs))), true
	}
	c.callIDs[id] = true
	return id
}

func (c *Conversation) prepareTools() error {
	c.Tools = slices.Clone(c.Tools)
	for i := range c.Tools {
		tool := &c.Tools[i]
		name := safeName(tool.Name)
		if _, taken := c.names[name]; taken {
			return fmt.Errorf("two tools are named %q", tool.Name)
		}
		schema, err := objectSchema(tool.Schema)
		if err != nil {
			return fmt.Errorf("the schema of tool %q: %w", tool.Name, err)
		}
		c.names[name] = tool.Name
		tool.Name, tool.Schema = name, schema
	}
	switch choice := c.ToolChoice; {
	case choice == chat.ToolsAuto:
	case choice == chat.ToolsNone && len(c.Tools) == 0:
		c.ToolChoice = chat.ToolsAuto
	case len(c.Tools) == 0:
		return fmt.Errorf("the tool choice is %s, but the request has no tools", choice)
	case choice != chat.ToolsNone && choice != chat.ToolsRequired:
		name := safeName(string(choice))
		if c.names[name] == "" {
			return fmt.Errorf("the tool choice %q is not among the request's tools", choice)
		}
		c.ToolChoice = chat.ToolChoice(name)
	}
	return nil
}

// objectSchema adds what providers insist on even for a tool without arguments.
func objectSchema(schema []byte) ([]byte, error) {
	members := map[string]Raw{}
	if len(schema) > 0 {
		if err := Decode(schema, &members); err != nil {
			return nil, err
		}
	}
	if string(members["type"]) == `"object"` && members["properties"] != nil {
		return schema, nil
	}
	complete := Object{"properties": Raw("{}")}
	for name, value := range members {
		complete[name] = value
	}
	return Encode(complete, Object{"type": "object"})
}

// Closed reports whether a schema can constrain a model's output: every value
// has a type, every object lists its members, and there are no keywords but
// plain ones and those in also. With allRequired no member may be optional.
func Closed(schema []byte, allRequired bool, also ...string) bool {
	var closed func(node any) bool
	closed = func(node any) bool {
		s := object(node)
		for keyword := range s {
			if !slices.Contains(plainKeywords, keyword) && !slices.Contains(also, keyword) {
				return false
			}
		}
		types, _ := s["type"].([]any)
		is := func(kind string) bool { return text(s["type"]) == kind || slices.Contains(types, any(kind)) }
		properties := object(s["properties"])
		required, _ := s["required"].([]any)
		for _, property := range properties {
			if !closed(property) {
				return false
			}
		}
		if is("object") {
			return s["additionalProperties"] == false && properties != nil && (!allRequired || len(required) == len(properties))
		}
		return s["type"] != nil && (!is("array") || closed(s["items"]))
	}
	return closed(Unpack[any](string(schema)))
}

var plainKeywords = []string{"type", "title", "description", "enum", "format", "items", "properties", "required", "additionalProperties"}
