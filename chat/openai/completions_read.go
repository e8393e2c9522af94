package openai

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// The forms that reasoning comes in. A block's Opaque names the one to send it back in.
const (
	asReasoningContent = "reasoning_content"
	asReasoning        = "reasoning"
	asThinkingPart     = "thinking"
)

const maxRefusalBytes = 16 << 10 // it becomes the text of an error

// reasoningApart are the providers that count reasoning only in the total.
var reasoningApart = []string{"xai", "generativelanguage.googleapis.com"}

// A chunk is a piece of a stream, or a whole completion.
type chunk struct {
	Model   string   `json:"model"`
	Object  string   `json:"object"`
	Error   wire.Raw `json:"error"`
	Choices []struct {
		Index   int       `json:"index"`
		Delta   *fragment `json:"delta"`
		Message *fragment `json:"message"`
		Finish  string    `json:"finish_reason"`
	} `json:"choices"`
	Usage *struct {
		Input        int          `json:"prompt_tokens"`
		Output       int          `json:"completion_tokens"`
		Total        int          `json:"total_tokens"`
		CacheHits    int          `json:"prompt_cache_hit_tokens"`
		InputDetail  tokenDetails `json:"prompt_tokens_details"`
		OutputDetail tokenDetails `json:"completion_tokens_details"`
	} `json:"usage"`
}

type tokenDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
}

type fragment struct {
	Content          parts          `json:"content"`
	Refusal          string         `json:"refusal"`
	ReasoningContent string         `json:"reasoning_content"`
	Reasoning        string         `json:"reasoning"`
	Details          []wire.Object  `json:"reasoning_details"`
	Extra            wire.Raw       `json:"extra_content"`
	Calls            []callFragment `json:"tool_calls"`
}

type callFragment struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments arguments `json:"arguments"`
	} `json:"function"`
	Extra wire.Raw `json:"extra_content"`
}

// parts is content that came as a string or as a list.
type parts []part

type part struct {
	Text     string `json:"text"`
	Thinking parts  `json:"thinking"`
}

func (p *parts) UnmarshalJSON(data []byte) error {
	if wire.Raw(data).Kind() == '[' {
		return wire.Decode(data, (*[]part)(p))
	}
	*p = make(parts, 1)
	return wire.Decode(data, &(*p)[0].Text)
}

// arguments is JSON that came in a string, as it should, or bare.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if wire.Raw(data).Kind() == '{' {
		*a = arguments(data)
		return nil
	}
	return wire.Decode(data, (*string)(a))
}

// A chunkReader reads one completion.
type chunkReader struct {
	form    string           // of the reasoning
	calls   map[int]openCall // by the server's index
	started int              // how many calls have
	details []detail
	extra   wire.Raw
}

type openCall struct {
	position int
	id       string
	named    bool
	closed   bool // its arguments so far end in a brace
}

// A detail is one of OpenRouter's reasoning details, whose text comes in pieces.
type detail struct {
	members wire.Object
	name    string // of the member that holds text
	text    []byte
}

func (c *chunkReader) read(r *wire.Reply, data []byte) error {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		r.Done = true
		return nil
	}
	var in chunk
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	r.Model = cmp.Or(in.Model, r.Model)
	if u := in.Usage; u != nil {
		r.Usage = chat.Usage{
			Input: u.Input, Output: u.Output, Reasoning: u.OutputDetail.Reasoning,
			CacheRead: max(u.InputDetail.Cached, u.CacheHits), CacheWrite: u.InputDetail.CacheWrite,
		}
		if slices.Contains(reasoningApart, r.Provider) {
			r.Usage.Output = max(u.Output, u.Total-u.Input)
		}
	}
	for _, choice := range in.Choices {
		if choice.Index != 0 {
			continue
		}
		if f := cmp.Or(choice.Delta, choice.Message); f != nil {
			c.fragment(r, f, choice.Delta == nil)
		}
		if choice.Finish != "" {
			c.finish(r, choice.Finish)
		}
	}
	if wire.Present(in.Error) || in.Object == "error" {
		r.Fail(data)
		r.Done = true
	}
	return nil
}

func (c *chunkReader) fragment(r *wire.Reply, f *fragment, whole bool) {
	if f.ReasoningContent != "" {
		c.reason(r, asReasoningContent, f.ReasoningContent)
	} else {
		c.reason(r, asReasoning, f.Reasoning)
	}
	for _, members := range f.Details {
		c.detail(members)
	}
	if wire.Present(f.Extra) {
		c.extra = f.Extra
	}
	for _, p := range f.Content {
		for _, thought := range p.Thinking {
			c.reason(r, asThinkingPart, thought.Text)
		}
		r.Text(0, p.Text)
	}
	if len(r.Refusal) < maxRefusalBytes {
		r.Refusal += f.Refusal
	}
	for i, call := range f.Calls {
		if whole {
			call.Index = i
		}
		c.call(r, call)
	}
}

func (c *chunkReader) reason(r *wire.Reply, form, text string) {
	if text != "" && c.form == "" {
		c.form = form
		r.Block(0, chat.Block{Type: chat.BlockReasoning, Opaque: form})
	}
	r.Reasoning(0, text)
}

// endedBy copes with servers that give all calls the same index, or none, and
// with those that repeat a call's name in each of its fragments.
func (o openCall) endedBy(id, name, args string) bool {
	switch {
	case name == "" || !o.named:
		return false
	case id != "" && o.id != "":
		return id != o.id
	}
	return o.closed && strings.HasPrefix(args, "{")
}

func (c *chunkReader) call(r *wire.Reply, f callFragment) {
	name, args := f.Function.Name, string(f.Function.Arguments)
	open, known := c.calls[f.Index]
	if !known || open.endedBy(f.ID, name, args) {
		open = openCall{position: c.started}
		c.started++
	}
	open.id, open.named = cmp.Or(open.id, f.ID), open.named || name != ""
	if args != "" {
		open.closed = args[len(args)-1] == '}'
	}
	if c.calls == nil {
		c.calls = map[int]openCall{}
	}
	c.calls[f.Index] = open
	call := chat.ToolCall{ID: f.ID, Name: name, Args: args}
	if wire.Present(f.Extra) {
		call.Opaque = string(f.Extra)
	}
	r.Call(open.position, call)
}

func (c *chunkReader) detail(members wire.Object) {
	kind, _ := members["type"].(string)
	index, _ := members["index"].(float64)
	name := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[kind]
	text, _ := members[name].(string)
	if n := len(c.details); n > 0 && name != "" && c.details[n-1].name == name {
		last := &c.details[n-1]
		if before, _ := last.members["index"].(float64); before == index {
			maps.DeleteFunc(members, func(_ string, value any) bool { return value == nil || value == "" })
			maps.Copy(last.members, members)
			last.text = append(last.text, text...)
			return
		}
	}
	c.details = append(c.details, detail{members, name, []byte(text)})
}

func (c *chunkReader) finish(r *wire.Reply, raw string) {
	switch {
	case r.Refusal != "", raw == "content_filter":
		r.Stop(chat.FinishRefusal, raw)
	case raw == "length", raw == "model_length":
		r.Stop(chat.FinishLength, raw)
	case raw == "insufficient_system_resource":
		r.Overloaded(raw)
	case raw == "error", raw == "abort", raw == "aborted":
		r.Stop(chat.FinishError, raw)
	default:
		r.Stop(chat.FinishStop, raw)
	}
	echo := wire.Object{}
	var details []wire.Object
	for _, d := range c.details {
		if d.name != "" {
			d.members[d.name] = string(d.text)
		}
		details = append(details, d.members)
		echo["reasoning_details"] = details
	}
	if c.extra != nil {
		echo["extra_content"] = c.extra
	}
	if len(echo) > 0 {
		r.Block(0, chat.Block{Type: chat.BlockOpaque, Opaque: wire.Pack(echo)})
	}
}
