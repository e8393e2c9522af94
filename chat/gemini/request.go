package gemini

import (
	"cmp"
	"mime"
	"net/url"
	"path"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// unsigned stands in for the signature of a call that Gemini 3 did not make.
const unsigned = "skip_thought_signature_validator"

type content struct {
	Role  string `json:"role,omitzero"`
	Parts []part `json:"parts"`
}

type part struct {
	Text      *string   `json:"text,omitzero"`
	Thought   bool      `json:"thought,omitzero"`
	Signature string    `json:"thoughtSignature,omitzero"`
	Call      *function `json:"functionCall,omitzero"`
	Result    *function `json:"functionResponse,omitzero"`
	Inline    *media    `json:"inlineData,omitzero"`
	File      *media    `json:"fileData,omitzero"`
	Other     wire.Raw  `json:",embed"` //nolint:staticcheck // it does not know this JSON library's options
}

type function struct {
	ID       string            `json:"id,omitzero"`
	Name     string            `json:"name"`
	Args     wire.Raw          `json:"args,omitzero"`
	Response map[string]string `json:"response,omitzero"`
}

type media struct {
	MIMEType string `json:"mimeType,omitzero"`
	Data     string `json:"data,omitzero"`
	URI      string `json:"fileUri,omitzero"`
}

// A savedCall is a call's Opaque.
type savedCall struct {
	HasID     bool   `json:"has_id,omitzero"`
	Signature string `json:"signature,omitzero"`
}

func accepts(b chat.Block) bool {
	kind, _, _ := strings.Cut(b.MIMEType, "/")
	return wire.IsPicture(b) || wire.IsPDF(b) || b.URL != "" ||
		b.Base64 != "" && (kind == "audio" || kind == "video" || b.MIMEType == "image/heic" || b.MIMEType == "image/heif")
}

func (m *Model) body(c *wire.Conversation) wire.Object {
	generation, thinking := wire.Object{}, wire.Object{}
	body := wire.Object{"contents": m.contents(c.Messages), "generationConfig": generation}
	if c.System != "" {
		body["systemInstruction"] = content{Parts: []part{{Text: &c.System}}}
	}
	wire.Set(generation, "maxOutputTokens", c.MaxTokens)
	wire.Set(generation, "temperature", c.Temperature)
	wire.Set(thinking, "thinkingLevel", strings.ToUpper(m.config.ReasoningEffort))
	wire.Set(thinking, "includeThoughts", m.config.Thoughts)
	if len(thinking) > 0 {
		generation["thinkingConfig"] = thinking
	}
	if c.Schema != nil {
		generation["responseMimeType"], generation["responseJsonSchema"] = "application/json", wire.Raw(c.Schema)
	}

	var functions []wire.Object
	for _, tool := range c.Tools {
		functions = append(functions, wire.Object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": wire.Raw(tool.Schema)})
		body["tools"] = []wire.Object{{"functionDeclarations": functions}}
	}
	calling := wire.Object{"mode": "ANY"}
	switch c.ToolChoice {
	case chat.ToolsAuto:
		return body
	case chat.ToolsNone:
		calling["mode"] = "NONE"
	case chat.ToolsRequired:
	default:
		calling["allowedFunctionNames"] = []chat.ToolChoice{c.ToolChoice}
	}
	body["toolConfig"] = wire.Object{"functionCallingConfig": calling}
	return body
}

// contents gives the results of one turn's calls a turn to themselves.
func (m *Model) contents(history chat.Messages) []content {
	var out []content
	add := func(role string, parts ...part) {
		if last := len(out) - 1; last >= 0 && out[last].Role == role && (out[last].Parts[0].Result == nil) == (parts[0].Result == nil) {
			out[last].Parts = append(out[last].Parts, parts...)
		} else {
			out = append(out, content{role, parts})
		}
	}
	var calls []*function // of the latest turn, still to be answered
	var attached []part   // images and files from their results
	for _, message := range history {
		parts, made := m.parts(message)
		switch message.Role {
		case chat.RoleAssistant:
			add("model", parts...)
			calls = made
		case chat.RoleTool:
			var texts []string
			for _, p := range parts {
				if p.Text != nil {
					texts = append(texts, *p.Text)
				} else {
					attached = append(attached, p)
				}
			}
			key := "output"
			if message.IsError {
				key = "error"
			}
			result := &function{ID: calls[0].ID, Name: calls[0].Name, Response: map[string]string{key: strings.Join(texts, "\n")}}
			add("user", part{Result: result})
			if calls = calls[1:]; len(calls) == 0 && attached != nil {
				add("user", attached...)
				attached = nil
			}
		default:
			add("user", parts...)
		}
	}
	return out
}

// typeOf guesses the media type that the API requires with an address.
func typeOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	kind, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(u.Path)), ";")
	return kind
}

// parts returns a message's parts, and the calls among them.
func (m *Model) parts(message chat.Message) (parts []part, calls []*function) {
	wire.InOrder(message, func(b chat.Block) {
		p := part{Signature: b.Opaque}
		switch {
		case b.Type == chat.BlockText, b.Type == chat.BlockReasoning && b.Opaque != "":
			p.Text, p.Thought = &b.Text, b.Type == chat.BlockReasoning
		case wire.IsMedia(b) && b.Base64 != "":
			p.Inline = &media{MIMEType: b.MIMEType, Data: b.Base64}
		case wire.IsMedia(b):
			p.File = &media{MIMEType: cmp.Or(b.MIMEType, typeOf(b.URL)), URI: b.URL}
		case b.Type == chat.BlockOpaque:
			p = wire.Unpack[part](b.Opaque)
			if p.Call, p.Result = nil, nil; p.Other == nil {
				return
			}
		default:
			return
		}
		parts = append(parts, p)
	}, func(call chat.ToolCall) {
		saved := wire.Unpack[savedCall](call.Opaque)
		p := part{Call: &function{Name: call.Name, Args: wire.Raw(call.Args)}, Signature: saved.Signature}
		if saved.HasID {
			p.Call.ID = call.ID
		}
		if p.Signature == "" && calls == nil && !before3.MatchString(m.config.Model) {
			p.Signature = unsigned
		}
		parts, calls = append(parts, p), append(calls, p.Call)
	})
	return parts, calls
}
