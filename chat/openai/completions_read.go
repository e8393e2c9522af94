package openai

import (
	"cmp"
	"maps"
	"reflect"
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

// A completion has at most one block of each kind, and then its calls.
const (
	textIndex = iota
	reasoningIndex
	taggedIndex // reasoning that came within the content
	echoIndex
	firstCallIndex
)

const maxRefusalBytes = 16 << 10 // it becomes the text of an error

// A chunk is a piece of a stream, or a whole completion.
type chunk struct {
	ID      string   `json:"id"`
	Model   string   `json:"model"`
	Object  string   `json:"object"`
	Error   wire.Raw `json:"error"`
	Choices []choice `json:"choices"`
	Usage   *struct {
		Input        int          `json:"prompt_tokens"`
		Output       int          `json:"completion_tokens"`
		Total        int          `json:"total_tokens"`
		CacheHits    int          `json:"prompt_cache_hit_tokens"`
		InputDetail  tokenDetails `json:"prompt_tokens_details"`
		OutputDetail tokenDetails `json:"completion_tokens_details"`
	} `json:"usage"`
}

// onlyText returns the text of a chunk that has nothing else to say.
func (c *chunk) onlyText() string {
	if len(c.Choices) != 1 || c.Usage != nil || wire.Present(c.Error) {
		return ""
	}
	rest := c.Choices[0]
	text, _ := rest.Delta.Content.(string)
	rest.Delta.Content = nil
	if !isZero(&rest) {
		return ""
	}
	return text
}

func isZero[T any](v *T) bool { return reflect.ValueOf(v).Elem().IsZero() }

type choice struct {
	Index   int       `json:"index"`
	Delta   fragment  `json:"delta"`
	Message *fragment `json:"message"`
	Finish  string    `json:"finish_reason"`
	Error   wire.Raw  `json:"error"`
}

type tokenDetails struct {
	Cached     int `json:"cached_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	Reasoning  int `json:"reasoning_tokens"`
}

type fragment struct {
	Content          any            `json:"content"` // a string, or from Mistral a list of parts
	Refusal          string         `json:"refusal"`
	ReasoningContent string         `json:"reasoning_content"`
	Reasoning        string         `json:"reasoning"`
	Details          []wire.Object  `json:"reasoning_details"`
	Extra            wire.Raw       `json:"extra_content"`
	Calls            []callFragment `json:"tool_calls"`
	Annotations      []struct {
		Citation urlCitation `json:"url_citation"`
	} `json:"annotations"`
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
	chunk    chunk // reused, since there may be one for each token
	token    tokenShape
	splitter thinkSplitter
	form     string           // of the reasoning
	calls    map[int]openCall // by the server's index
	started  int              // how many calls have
	details  []detail
	extra    wire.Raw
	counted  bool // usage came after the last content
}

type openCall struct {
	index int
	id    string
	name  string
}

// A detail is one of OpenRouter's reasoning details, whose text comes in pieces.
type detail struct {
	members wire.Object
	name    string // of the member that holds text
	text    []byte
}

func (c *chunkReader) read(r *wire.Reply, data []byte) error {
	if string(data) == "[DONE]" {
		r.Done = true
		// Some servers give no reason. A proxy may also add this line to a stream
		// that broke off, but only a server that finished knows the usage.
		if r.Finish == "" && c.counted && r.CallsAreWhole() {
			c.finish(r, "stop")
			r.RawFinish = ""
		}
		return nil
	}
	if text, ok := c.token.cut(data); ok {
		c.counted = false
		c.splitter.write(r, text)
		return nil
	}
	in := &c.chunk
	*in = chunk{Choices: in.Choices[:0]}
	if err := wire.Decode(data, in); err != nil {
		return err
	}
	c.token.learn(data, in)
	r.ID = cmp.Or(in.ID, r.ID)
	r.Model = cmp.Or(in.Model, r.Model)
	failed := wire.Present(in.Error) || in.Object == "error"
	for i := range in.Choices {
		if choice := &in.Choices[i]; choice.Index == 0 {
			c.choice(r, choice)
			failed = failed || wire.Present(choice.Error)
		}
	}
	c.counted = in.Usage != nil || c.counted && len(in.Choices) == 0
	if u := in.Usage; u != nil {
		r.Usage = chat.Usage{
			Input:      u.Input,
			Output:     u.Output,
			Reasoning:  u.OutputDetail.Reasoning,
			CacheRead:  max(u.InputDetail.Cached, u.CacheHits),
			CacheWrite: u.InputDetail.CacheWrite,
		}
		if r.Profile.ReasoningApart {
			r.Usage.Output = max(u.Output, u.Total-u.Input)
		}
	}
	if failed {
		r.Fail(data)
		r.Done = true
	}
	return nil
}

func (c *chunkReader) choice(r *wire.Reply, in *choice) {
	f := &in.Delta
	// A message is the whole reply, unless it only sums up a stream.
	if in.Message != nil && isZero(f) && c.splitter.state == atStart && c.started == 0 {
		f = in.Message
		for i := range f.Calls {
			f.Calls[i].Index = i
		}
		// What came of a completion that was cut off before any closing tag goes
		// with its error as the server gave it.
		if text, _ := f.Content.(string); in.Finish == "length" && !strings.Contains(text, closeTag) {
			c.splitter.state = inText
		}
	}
	c.fragment(r, f)
	if in.Finish != "" {
		c.finish(r, in.Finish)
	}
}

func (c *chunkReader) fragment(r *wire.Reply, f *fragment) {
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
	c.content(r, f.Content)
	for _, annotation := range f.Annotations {
		annotation.Citation.cite(r, textIndex)
	}
	if len(r.Refusal) < maxRefusalBytes {
		r.Refusal += f.Refusal
	}
	for _, call := range f.Calls {
		c.call(r, call)
	}
}

func (c *chunkReader) content(r *wire.Reply, content any) {
	parts, isList := content.([]any)
	if !isList {
		c.splitter.write(r, textOf(content))
	}
	for _, part := range parts {
		if members, _ := part.(wire.Object); members["thinking"] != nil {
			c.reason(r, asThinkingPart, textOf(members["thinking"]))
		}
		c.splitter.write(r, textOf(part))
	}
}

// textOf returns the text of a string, a part, or a list of either.
func textOf(content any) string {
	switch content := content.(type) {
	case string:
		return content
	case wire.Object:
		return textOf(content["text"])
	case []any:
		var text strings.Builder
		for _, part := range content {
			text.WriteString(textOf(part))
		}
		return text.String()
	}
	return ""
}

func (c *chunkReader) reason(r *wire.Reply, form, text string) {
	if text != "" && c.form == "" {
		c.form = form
		r.Block(reasoningIndex, chat.Block{Type: chat.BlockReasoning, Opaque: form})
	}
	r.Reasoning(reasoningIndex, text)
}

// endedBy copes with servers that give all calls the same index, or none, and
// with those that repeat a call's name in each of its fragments.
func (o openCall) endedBy(r *wire.Reply, f callFragment) bool {
	switch {
	case f.Function.Name == "" || o.name == "":
		return false
	case f.ID != "" && o.id != "":
		return f.ID != o.id
	}
	return f.Function.Name != o.name || r.StartsAnother(o.index, string(f.Function.Arguments))
}

func (c *chunkReader) call(r *wire.Reply, f callFragment) {
	open, known := c.calls[f.Index]
	if !known || open.endedBy(r, f) {
		open = openCall{index: firstCallIndex + c.started}
		c.started++
	}
	open.id = cmp.Or(open.id, f.ID)
	open.name = cmp.Or(open.name, f.Function.Name)
	if c.calls == nil {
		c.calls = map[int]openCall{}
	}
	c.calls[f.Index] = open
	call := chat.ToolCall{ID: f.ID, Name: f.Function.Name, Args: string(f.Function.Arguments)}
	if wire.Present(f.Extra) {
		call.Opaque = string(f.Extra)
	}
	r.Call(open.index, call)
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
	c.splitter.flush(r)
	// Some gateways close every stream with "stop", whatever came before.
	if r.Finish == "" || r.Finish == chat.FinishStop {
		r.Stop(raw)
	}
	var details []wire.Object
	for _, d := range c.details {
		if d.name != "" {
			d.members[d.name] = string(d.text)
		}
		details = append(details, d.members)
	}
	saved := echo{Extra: c.extra}
	if details != nil {
		saved.Details = wire.Raw(wire.Pack(details))
	}
	if saved.Extra != nil || saved.Details != nil {
		r.Block(echoIndex, chat.Block{Type: chat.BlockOpaque, Opaque: wire.Pack(saved)})
	}
}
