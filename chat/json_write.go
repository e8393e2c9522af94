package chat

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// MarshalJSON writes LangChain's flat shape.
func (m Message) MarshalJSON() ([]byte, error) { return codec.Marshal(m) }

// MarshalJSONTo is MarshalJSON for a streaming encoder.
func (m Message) MarshalJSONTo(enc *jsontext.Encoder) error {
	if _, known := roles[string(m.Role)]; !known {
		return fmt.Errorf("a message has the unknown role %q", m.Role)
	}
	w := openObject(enc)
	w.text("type", string(m.Role))
	w.optional("id", m.ID)
	if m.Blocks == nil {
		w.text("content", m.Plain)
	} else {
		w.value("content", m.Content())
	}
	w.optional("name", m.Name)
	w.optional("tool_call_id", m.ToolCallID)
	if m.IsError {
		w.text("status", "error")
	} else if m.Role == RoleTool {
		w.text("status", "success")
	}
	w.calls(m.ToolCalls)
	if m.Partial {
		w.value("partial", true)
	}
	if m.Response != nil {
		w.response(m.Response)
	}
	return w.close(m.Extra)
}

// MarshalJSON writes one of LangChain's content blocks.
func (b Block) MarshalJSON() ([]byte, error) { return codec.Marshal(b) }

// MarshalJSONTo is MarshalJSON for a streaming encoder.
func (b Block) MarshalJSONTo(enc *jsontext.Encoder) error {
	w := openObject(enc)
	w.text("type", string(b.Type))
	if b.Type == BlockText || b.Text != "" {
		w.text(b.textMember(), b.Text)
	}
	w.optional("url", b.URL)
	w.optional("base64", b.Base64)
	w.optional("mime_type", b.MIMEType)
	w.optional("filename", b.Filename)
	w.optional("opaque", b.Opaque)
	return w.close(b.Extra)
}

func (b Block) textMember() string {
	if b.Type == BlockReasoning {
		return "reasoning"
	}
	return "text"
}

// MarshalJSON writes a call as LangChain does. Arguments that are not a JSON
// object are written as a string.
func (c ToolCall) MarshalJSON() ([]byte, error) { return codec.Marshal(c.json()) }

type callJSON struct {
	Type   string         `json:"type"`
	ID     string         `json:"id"`
	Name   string         `json:"name"`
	Args   any            `json:"args"`
	Index  int            `json:"index,omitzero"` // an invalid call's place among all
	Opaque string         `json:"opaque,omitzero"`
	Extra  jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this JSON library's options
}

const validCall, invalidCall = "tool_call", "invalid_tool_call"

func (c ToolCall) json() callJSON {
	out := callJSON{Type: validCall, ID: c.ID, Name: c.Name, Opaque: c.Opaque, Extra: jsontext.Value(c.Extra)}
	if args := jsontext.Value(cmp.Or(c.Args, "{}")); args.Kind() == '{' && args.IsValid(codec.Options) {
		out.Args = &args // the encoder would copy a value in order to address it
	} else {
		out.Type = invalidCall
		out.Args = c.Args
	}
	return out
}

func (w *objectWriter) calls(calls []ToolCall) {
	var valid, invalid []callJSON
	for i, call := range calls {
		if out := call.json(); out.Type == validCall {
			valid = append(valid, out)
		} else {
			out.Index = i
			invalid = append(invalid, out)
		}
	}
	if valid != nil {
		w.value("tool_calls", valid)
	}
	if invalid != nil {
		w.value("invalid_tool_calls", invalid)
	}
}

type responseJSON struct {
	ID        string         `json:"response_id,omitzero"`
	Provider  string         `json:"provider,omitzero"`
	Origin    string         `json:"provider_origin,omitzero"`
	Model     string         `json:"model_name,omitzero"`
	Finish    Finish         `json:"finish_reason,omitzero"`
	RawFinish string         `json:"raw_finish_reason,omitzero"`
	Refusal   string         `json:"refusal,omitzero"`
	Extra     jsontext.Value `json:",embed"` //nolint:staticcheck // it does not know this JSON library's options
}

func (w *objectWriter) response(r *Response) {
	w.value("response_metadata", &responseJSON{
		ID:        r.ID,
		Provider:  r.Provider,
		Origin:    r.Origin,
		Model:     r.Model,
		Finish:    r.Finish,
		RawFinish: r.RawFinish,
		Refusal:   r.Refusal,
		Extra:     jsontext.Value(r.Extra),
	})
	if r.Usage != (Usage{}) {
		w.value("usage_metadata", r.Usage.json())
	}
}

type usageJSON struct {
	Input        int `json:"input_tokens"`
	Output       int `json:"output_tokens"`
	Total        int `json:"total_tokens"`
	InputDetails struct {
		CacheRead  int `json:"cache_read,omitzero"`
		CacheWrite int `json:"cache_creation,omitzero"`
	} `json:"input_token_details,omitzero"`
	OutputDetails struct {
		Reasoning int `json:"reasoning,omitzero"`
	} `json:"output_token_details,omitzero"`
}

// MarshalJSON writes LangChain's usage_metadata.
func (u Usage) MarshalJSON() ([]byte, error) { return codec.Marshal(u.json()) }

func (u Usage) json() *usageJSON {
	out := usageJSON{Input: u.Input, Output: u.Output, Total: u.Total()}
	out.InputDetails.CacheRead = u.CacheRead
	out.InputDetails.CacheWrite = u.CacheWrite
	out.OutputDetails.Reasoning = u.Reasoning
	return &out
}

// An objectWriter writes members until one fails.
type objectWriter struct {
	enc *jsontext.Encoder
	err error
}

func openObject(enc *jsontext.Encoder) objectWriter {
	return objectWriter{enc, enc.WriteToken(jsontext.BeginObject)}
}

func (w *objectWriter) token(t jsontext.Token) {
	if w.err == nil {
		w.err = w.enc.WriteToken(t)
	}
}

func (w *objectWriter) text(name, value string) {
	w.token(jsontext.String(name))
	w.token(jsontext.String(value))
}

func (w *objectWriter) optional(name, value string) {
	if value != "" {
		w.text(name, value)
	}
}

func (w *objectWriter) value(name string, value any) {
	w.token(jsontext.String(name))
	if w.err == nil {
		w.err = json.MarshalEncode(w.enc, value)
	}
}

// close writes the members of extra and ends the object.
func (w *objectWriter) close(extra []byte) error {
	if len(extra) > 0 && w.err == nil {
		w.err = eachMember(extra, func(name string, value jsontext.Value) error {
			w.value(name, value)
			return w.err
		})
	}
	w.token(jsontext.EndObject)
	return w.err
}
