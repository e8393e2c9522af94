package chat

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
)

// roles has the names that LangChain and OpenAI give to each role.
var roles = map[string]Role{
	"human": RoleUser, "user": RoleUser, "HumanMessage": RoleUser, "HumanMessageChunk": RoleUser,
	"ai": RoleAssistant, "assistant": RoleAssistant, "AIMessage": RoleAssistant, "AIMessageChunk": RoleAssistant,
	"system": RoleSystem, "developer": RoleSystem, "SystemMessage": RoleSystem,
	"tool": RoleTool, "ToolMessage": RoleTool,
	"remove": RoleRemove, "RemoveMessage": RoleRemove,
}

// UnmarshalJSON reads a list of messages, or one alone.
func (ms *Messages) UnmarshalJSON(data []byte) error { return codec.Unmarshal(data, ms) }

// UnmarshalJSONFrom is UnmarshalJSON for a streaming decoder.
func (ms *Messages) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if kind := dec.PeekKind(); kind == '[' || kind == 'n' {
		return json.UnmarshalDecode(dec, (*[]Message)(ms))
	}
	*ms = make(Messages, 1)
	return (*ms)[0].UnmarshalJSONFrom(dec)
}

// UnmarshalJSON reads a message as LangChain or OpenAI write it, as a pair of
// role and content, or as a string, which is a user's text.
func (m *Message) UnmarshalJSON(data []byte) error { return codec.Unmarshal(data, m) }

// UnmarshalJSONFrom is UnmarshalJSON for a streaming decoder.
func (m *Message) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*m = Message{}
	r := messageReader{m: m}
	var err error
	switch dec.PeekKind() {
	case '"':
		m.Role = RoleUser
		return readString(dec, &m.Plain)
	case '[':
		err = r.pair(dec)
	default:
		err = readObject(dec, func(name []byte) error { return r.member(dec, name) })
	}
	if err != nil {
		return err
	}
	return r.finish()
}

// A messageReader holds what cannot be settled until all members are read.
type messageReader struct {
	m          *Message
	kind, role string
	status     string
	invalid    []ToolCall
	usage      Usage
	class      []string // of a serialised LangChain object
}

func (r *messageReader) member(dec *jsontext.Decoder, name []byte) error {
	m := r.m
	switch string(name) {
	case "type":
		return readString(dec, &r.kind)
	case "role":
		return readString(dec, &r.role)
	case "id":
		if dec.PeekKind() == '[' {
			return decode(dec, &r.class)
		}
		return readString(dec, &m.ID)
	case "content":
		return r.content(dec)
	case "name":
		return readString(dec, &m.Name)
	case "tool_call_id":
		return readString(dec, &m.ToolCallID)
	case "status":
		return readString(dec, &r.status)
	case "partial":
		return decode(dec, &m.Partial)
	case "tool_calls":
		return decode(dec, &m.ToolCalls)
	case "invalid_tool_calls":
		return decode(dec, &r.invalid)
	case "usage_metadata":
		return decode(dec, &r.usage)
	case "response_metadata":
		var in responseJSON
		err := json.UnmarshalDecode(dec, &in)
		m.Response = &Response{
			ID:        in.ID,
			Provider:  in.Provider,
			Origin:    in.Origin,
			Model:     in.Model,
			Finish:    in.Finish,
			RawFinish: in.RawFinish,
			Refusal:   in.Refusal,
			Extra:     []byte(in.Extra),
		}
		return err
	}
	return keep(dec, name, &m.Extra)
}

func (r *messageReader) content(dec *jsontext.Decoder) error {
	r.m.Plain, r.m.Blocks = "", nil
	if dec.PeekKind() == '[' {
		return decode(dec, &r.m.Blocks)
	}
	return readString(dec, &r.m.Plain)
}

func (r *messageReader) pair(dec *jsontext.Decoder) error {
	var pair []jsontext.Value
	if err := json.UnmarshalDecode(dec, &pair); err != nil {
		return err
	}
	if len(pair) != 2 || codec.Unmarshal(pair[0], new(string)) != nil {
		return errors.New("a message written as a list must be a role and its content")
	}
	return errors.Join(readString(decoder(pair[0]), &r.role), r.content(decoder(pair[1])))
}

func (r *messageReader) finish() error {
	m := r.m
	if r.class != nil {
		return r.serialised()
	}
	if m.Role = roles[r.kind]; m.Role == "" {
		m.Role = roles[r.role]
	}
	switch {
	case r.kind == "" && r.role == "":
		return errors.New(`a message needs a "role" or a "type"`)
	case m.Role == "" && r.role != "":
		return fmt.Errorf("a message has the unknown role %q: use user, assistant, system or tool", r.role)
	case m.Role == "":
		return fmt.Errorf("a message has the unknown type %q: use human, ai, system or tool", r.kind)
	}
	m.IsError = r.status == "error"
	if !m.IsError && r.status != "" && m.Role != RoleTool {
		status, _ := jsontext.AppendQuote(nil, r.status)
		addMember(&m.Extra, "status", status)
	}
	m.ToolCalls = mergeCalls(m.ToolCalls, r.invalid)
	if r.usage != (Usage{}) {
		if m.Response == nil {
			m.Response = &Response{}
		}
		m.Response.Usage = r.usage
	}
	return nil
}

// serialised reads what JSON.stringify makes of a LangChain message object.
func (r *messageReader) serialised() error {
	kwargs := takeMember(&r.m.Extra, "kwargs")
	if r.kind != "constructor" || len(r.class) == 0 || kwargs == nil {
		return errors.New(`a message's "id" must be a string`)
	}
	*r.m = Message{}
	*r = messageReader{m: r.m, kind: r.class[len(r.class)-1]}
	dec := decoder(kwargs)
	if err := readObject(dec, func(name []byte) error { return r.member(dec, name) }); err != nil {
		return err
	}
	r.class = nil
	return r.finish()
}

// mergeCalls puts invalid calls back where they were among the valid ones.
func mergeCalls(valid, invalid []ToolCall) []ToolCall {
	if len(valid)+len(invalid) == 0 {
		return nil
	}
	if len(invalid) == 0 {
		return valid
	}
	var all []ToolCall
	for _, call := range invalid {
		var index int
		_ = codec.Unmarshal(takeMember(&call.Extra, "index"), &index) // without one it goes first
		n := min(max(index-len(all), 0), len(valid))
		all, valid = append(append(all, valid[:n]...), call), valid[n:]
	}
	return slices.Concat(all, valid)
}

// UnmarshalJSON reads a content block, or a string as a block of text.
func (b *Block) UnmarshalJSON(data []byte) error {
	*b = Block{}
	if jsontext.Value(data).Kind() == '"' {
		b.Type = BlockText
		return codec.Unmarshal(data, &b.Text)
	}
	var head struct {
		Type BlockType `json:"type,case:strict"`
	}
	if err := codec.Unmarshal(data, &head); err != nil || head.Type == "" {
		return errors.New(`a content block must be an object with a "type"`)
	}
	b.Type = head.Type
	fields := map[string]*string{
		b.textMember(): &b.Text, "url": &b.URL, "base64": &b.Base64,
		"mime_type": &b.MIMEType, "filename": &b.Filename, "opaque": &b.Opaque,
	}
	dec := decoder(data)
	return readObject(dec, func(name []byte) error {
		field := fields[string(name)]
		switch {
		case string(name) == "type":
			return dec.SkipValue()
		case field != nil && dec.PeekKind() == '"', field == &b.Text && b.Type == BlockText:
			return readString(dec, field)
		}
		return keep(dec, name, &b.Extra)
	})
}

// UnmarshalJSON reads a call as LangChain or OpenAI write it.
func (c *ToolCall) UnmarshalJSON(data []byte) error {
	*c = ToolCall{}
	dec := decoder(data)
	var member func(name []byte) error
	member = func(name []byte) error {
		switch string(name) {
		case "type":
			return dec.SkipValue()
		case "id":
			return readString(dec, &c.ID)
		case "name":
			return readString(dec, &c.Name)
		case "opaque":
			return readString(dec, &c.Opaque)
		case "function":
			return readObject(dec, member)
		case "args", "arguments":
			args, err := dec.ReadValue()
			if c.Args = string(args); args.Kind() == '"' {
				err = codec.Unmarshal(args, &c.Args)
			}
			c.Args = compact(c.Args)
			return err
		}
		return keep(dec, name, &c.Extra)
	}
	return readObject(dec, member)
}

// UnmarshalJSON reads LangChain's usage_metadata.
func (u *Usage) UnmarshalJSON(data []byte) error {
	var in usageJSON
	err := codec.Unmarshal(data, &in)
	*u = Usage{in.Input, in.Output, in.InputDetails.CacheRead, in.InputDetails.CacheWrite, in.OutputDetails.Reasoning}
	return err
}
