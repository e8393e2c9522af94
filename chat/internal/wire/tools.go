package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
)

// What every provider takes.
const (
	maxNameBytes   = 64
	maxCallIDBytes = 40
	shortIDBytes   = 9
)

var notInName = regexp.MustCompile(`^[0-9-]|[^A-Za-z0-9_-]+`)

// isWord reports whether s has from 1 to limit letters, digits, dashes and underscores.
func isWord(s string, limit int) bool {
	isOdd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
	}
	return s != "" && len(s) <= limit && !strings.ContainsFunc(s, isOdd)
}

// digest returns nine letters and digits, which every provider takes as a call's ID.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:shortIDBytes]
}

// safeName depends on nothing but name, so it holds from request to request.
func safeName(name string) string {
	if isWord(name, maxNameBytes) && !strings.ContainsAny(name[:1], "0123456789-") {
		return name
	}
	readable := notInName.ReplaceAllString(name, "_")
	return readable[:min(len(readable), maxNameBytes-shortIDBytes-1)] + "_" + digest(name)
}

// callID returns an ID that the server takes and the request does not yet have.
func (v *Conversation) callID(id string, own bool) string {
	acceptable := own && id != "" || isWord(id, maxCallIDBytes)
	if v.terms.ShortCallIDs {
		acceptable = len(id) == shortIDBytes && isWord(id, shortIDBytes) && !strings.ContainsAny(id, "_-")
	}
	for !acceptable || v.callIDs[id] {
		id = digest(fmt.Sprint(id, len(v.callIDs)))
		acceptable = true
	}
	v.callIDs[id] = true
	return id
}

func (v *Conversation) fitTools() error {
	v.Tools = slices.Clone(v.Tools)
	v.names = make(map[string]string, len(v.Tools))
	for i := range v.Tools {
		tool := &v.Tools[i]
		name := safeName(tool.Name)
		if _, taken := v.names[name]; taken {
			return fmt.Errorf("two tools are named %q", tool.Name)
		}
		schema, err := v.client.memory.fitSchema(tool.Schema, v.Profile)
		if err != nil {
			return fmt.Errorf("the schema of tool %q: %w", tool.Name, err)
		}
		v.names[name] = tool.Name
		tool.Name = name
		tool.Schema = schema
		if limit := v.terms.MaxDescription; limit > 0 && len(tool.Description) > limit {
			tool.Description = strings.ToValidUTF8(tool.Description[:limit], "")
		}
	}
	v.relayExcess()
	return nil
}

func (v *Conversation) fitChoice() error {
	choice := v.ToolChoice
	wanted := "one of your tools"
	switch {
	case choice == chat.ToolsAuto:
		return nil
	case choice == chat.ToolsNone:
		if len(v.Tools) == 0 {
			v.ToolChoice = chat.ToolsAuto
		}
		return nil
	case len(v.Tools) == 0:
		return fmt.Errorf("the tool choice is %s, but the request has no tools", choice)
	case choice != chat.ToolsRequired:
		name := safeName(string(choice))
		if _, offered := v.names[name]; !offered {
			return fmt.Errorf("the tool choice %q is not among the request's tools", choice)
		}
		v.ToolChoice = chat.ToolChoice(name)
		wanted = "the tool " + name
		if !v.terms.NamedTool {
			v.Tools = slices.DeleteFunc(v.Tools, func(tool chat.ToolSpec) bool { return tool.Name != name })
			v.ToolChoice = chat.ToolsRequired
		}
	}
	if !v.terms.ForcedTools {
		v.instruct("Answer by calling " + wanted + ", and not with text.")
		v.ToolChoice = chat.ToolsAuto
	}
	return nil
}

// Forces reports whether the model must call a tool.
func (v *Conversation) Forces() bool {
	return v.ToolChoice != chat.ToolsAuto && v.ToolChoice != chat.ToolsNone
}
