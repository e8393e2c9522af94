package gemini

import (
	"cmp"
	"mime"
	"net/url"
	"path"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/schema"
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

// An adapter is the [wire.Adapter] of the Gemini API.
type adapter struct{ Config }

func (a *adapter) Reader() func(*wire.Reply, []byte) error { return new(reader).read }

func (a *adapter) Post(v *wire.Conversation) wire.Post {
	body := wire.Object{"contents": contents(v), "generationConfig": a.generation(v)}
	if v.System != "" {
		body["systemInstruction"] = content{Parts: []part{{Text: &v.System}}}
	}
	if tools := a.tools(v); tools != nil {
		body["tools"] = tools
	}
	if config := a.toolConfig(v); len(config) > 0 {
		body["toolConfig"] = config
	}
	return wire.Post{Path: "v1beta/" + resource(a.Model) + ":streamGenerateContent?alt=sse", Body: body}
}

func (a *adapter) generation(v *wire.Conversation) wire.Object {
	generation := wire.Object{}
	wire.Set(generation, "maxOutputTokens", v.MaxTokens)
	wire.Set(generation, "temperature", v.Temperature)
	thinking := wire.Object{}
	wire.Set(thinking, "thinkingLevel", strings.ToUpper(a.ReasoningEffort))
	wire.Set(thinking, "includeThoughts", a.Thoughts)
	if len(thinking) > 0 {
		generation["thinkingConfig"] = thinking
	}
	if v.Schema != nil {
		generation["responseMimeType"] = "application/json"
		generation["responseJsonSchema"] = wire.Raw(schema.Mend(v.Schema))
	}
	return generation
}

type declaration struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Schema      wire.Raw `json:"parametersJsonSchema"`
}

func (a *adapter) tools(v *wire.Conversation) []wire.Object {
	var functions []declaration
	for _, tool := range v.Tools {
		functions = append(functions, declaration{tool.Name, tool.Description, wire.Raw(tool.Schema)})
	}
	var tools []wire.Object
	if functions != nil {
		tools = append(tools, wire.Object{"functionDeclarations": functions})
	}
	if a.WebSearch {
		tools = append(tools, wire.Object{"googleSearch": wire.Object{}})
	}
	if a.CodeExecution {
		tools = append(tools, wire.Object{"codeExecution": wire.Object{}})
	}
	return tools
}

func (a *adapter) toolConfig(v *wire.Conversation) wire.Object {
	config := wire.Object{}
	if len(v.Tools) == 0 {
		return config
	}
	// Without this the API refuses its own tools beside functions.
	if v.Profile.ShowsOwnCalls && !v.Profile.OnCloud && (a.WebSearch || a.CodeExecution || a.Extra["tools"] != nil) {
		config["includeServerSideToolInvocations"] = true
	}
	switch v.ToolChoice {
	case chat.ToolsAuto:
		if a.StrictTools {
			config["functionCallingConfig"] = wire.Object{"mode": "VALIDATED"}
		}
	case chat.ToolsNone:
		config["functionCallingConfig"] = wire.Object{"mode": "NONE"}
	case chat.ToolsRequired:
		config["functionCallingConfig"] = wire.Object{"mode": "ANY"}
	default:
		config["functionCallingConfig"] = wire.Object{"mode": "ANY", "allowedFunctionNames": []chat.ToolChoice{v.ToolChoice}}
	}
	return config
}

// contents gives the results of one turn's calls a turn to themselves.
func contents(v *wire.Conversation) []content {
	var out []content
	var unanswered []*function
	for i := range v.Messages {
		m := &v.Messages[i]
		switch m.Role {
		case chat.RoleAssistant:
			turn := content{"model", parts(m, v.Profile)}
			for _, p := range turn.Parts {
				if p.Call != nil {
					unanswered = append(unanswered, p.Call)
				}
			}
			out = append(out, turn)
		case chat.RoleTool:
			if v.Messages[i-1].Role != chat.RoleTool {
				out = append(out, content{Role: "user"})
			}
			turn := &out[len(out)-1]
			turn.Parts = append(turn.Parts, result(m, unanswered[0]))
			unanswered = unanswered[1:]
		default:
			out = append(out, content{"user", parts(m, v.Profile)})
		}
	}
	return out
}

func result(m *chat.Message, call *function) part {
	key := "output"
	if m.IsError {
		key = "error"
	}
	return part{Result: &function{ID: call.ID, Name: call.Name, Response: map[string]string{key: wire.Paragraphs(m)}}}
}

func parts(m *chat.Message, profile *wire.Profile) []part {
	var out []part
	first := true // of parallel calls, only the first is signed
	wire.InOrder(m, func(b chat.Block) {
		if p, ok := blockPart(b); ok {
			out = append(out, p)
		}
	}, func(call chat.ToolCall) {
		saved := wire.Unpack[savedCall](call.Opaque)
		p := part{Call: &function{Name: call.Name, Args: wire.Raw(call.Args)}, Signature: saved.Signature}
		if saved.HasID {
			p.Call.ID = call.ID
		}
		if first && p.Signature == "" && profile.SignedCalls {
			p.Signature = unsigned
		}
		first = false
		out = append(out, p)
	})
	return out
}

func blockPart(b chat.Block) (part, bool) {
	p := part{Signature: b.Opaque}
	switch {
	case b.Type == chat.BlockText, b.Type == chat.BlockReasoning && b.Opaque != "":
		p.Text = &b.Text
		p.Thought = b.Type == chat.BlockReasoning
	case wire.IsMedia(b) && b.Base64 != "":
		p.Inline = &media{MIMEType: b.MIMEType, Data: b.Base64}
	case wire.IsMedia(b):
		p.File = &media{MIMEType: cmp.Or(b.MIMEType, typeOf(b.URL)), URI: b.URL}
	case b.Type == chat.BlockOpaque:
		saved := wire.Unpack[part](b.Opaque)
		return part{Signature: saved.Signature, Thought: saved.Thought, Other: saved.Other}, saved.Other != nil
	default:
		return p, false
	}
	return p, true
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
