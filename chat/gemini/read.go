package gemini

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// A chunk is a piece of a stream, or a whole response.
type chunk struct {
	ID         string      `json:"responseId"`
	Model      string      `json:"modelVersion"`
	Error      wire.Raw    `json:"error"`
	Candidates []candidate `json:"candidates"`
	Feedback   struct {
		Reason  string `json:"blockReason"`
		Message string `json:"blockReasonMessage"`
	} `json:"promptFeedback"`
	Usage struct {
		Input    int `json:"promptTokenCount"`
		ToolUse  int `json:"toolUsePromptTokenCount"` // what the server's own tools gave the model to read
		Cached   int `json:"cachedContentTokenCount"`
		Answer   int `json:"candidatesTokenCount"`
		Thoughts int `json:"thoughtsTokenCount"`
	} `json:"usageMetadata"`
}

type candidate struct {
	Index        int       `json:"index"`
	Content      content   `json:"content"`
	Finish       string    `json:"finishReason"`
	Message      string    `json:"finishMessage"`
	Continuation string    `json:"continuationToken"`
	Grounding    grounding `json:"groundingMetadata"`
}

// grounding says which pages support which passages of the text.
type grounding struct {
	Sources []struct {
		Web       source `json:"web"`
		Retrieved source `json:"retrievedContext"`
	} `json:"groundingChunks"`
	Supports []support `json:"groundingSupports"`
}

type source struct {
	URI   string `json:"uri"`
	Title string `json:"title"`
}

type support struct {
	Segment struct {
		Text string `json:"text"`
	} `json:"segment"`
	Sources []int `json:"groundingChunkIndices"`
}

// A reader reads one response. Parts have no index, so it numbers them.
type reader struct {
	index        int
	run          chat.BlockType // of the unsigned text at index, which the next part may continue
	texts        []textBlock
	grounding    grounding
	continuation string
}

type textBlock struct {
	index int
	text  []byte
}

func (g *reader) read(r *wire.Reply, data []byte) error {
	var in chunk
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	r.ID = cmp.Or(in.ID, r.ID)
	r.Model = cmp.Or(in.Model, r.Model)
	if u := in.Usage; u.Input+u.ToolUse+u.Answer+u.Thoughts > 0 {
		r.Usage = chat.Usage{Input: u.Input + u.ToolUse, Output: u.Answer + u.Thoughts, CacheRead: u.Cached, Reasoning: u.Thoughts}
	}
	for i := range in.Candidates {
		if in.Candidates[i].Index == 0 {
			g.candidate(r, &in.Candidates[i])
		}
	}
	if in.Feedback.Reason != "" {
		r.Stop(in.Feedback.Reason)
		r.Finish = chat.FinishRefusal
		r.Refusal = in.Feedback.Message
	}
	if wire.Present(in.Error) {
		r.Fail(data)
		r.Done = true
	}
	return nil
}

func (g *reader) candidate(r *wire.Reply, c *candidate) {
	for _, p := range c.Content.Parts {
		g.part(r, p)
	}
	g.continuation = cmp.Or(c.Continuation, g.continuation)
	g.grounding.Sources = append(g.grounding.Sources, c.Grounding.Sources...)
	g.grounding.Supports = append(g.grounding.Supports, c.Grounding.Supports...)
	if c.Finish != "" && c.Finish != "FINISH_REASON_UNSPECIFIED" {
		r.Stop(c.Finish)
	}
	if r.Finish == "" {
		return
	}
	g.cite(r)
	if r.Finish == chat.FinishRefusal {
		r.Refusal = cmp.Or(c.Message, r.Refusal)
	}
	if c.Finish == "CONTINUATION" {
		r.Resume = &wire.Resumption{}
		if g.continuation != "" {
			r.Resume.Members = wire.Object{"continuationToken": g.continuation}
			return
		}
		for _, b := range g.texts {
			r.Resume.Blocks = append(r.Resume.Blocks, chat.Text(string(b.text)))
		}
	}
}

// part keeps a signed part apart from its neighbours, as it must go back.
func (g *reader) part(r *wire.Reply, p part) {
	kind := chat.BlockText
	if p.Thought {
		kind = chat.BlockReasoning
	}
	if p.Text != nil && p.Signature == "" {
		if *p.Text != "" && g.run != kind {
			g.index++
			g.run = kind
		}
		g.write(r, kind, *p.Text)
		return
	}
	g.index++
	g.run = ""
	switch {
	case p.Call != nil:
		call := chat.ToolCall{ID: p.Call.ID, Name: p.Call.Name, Args: cmp.Or(string(p.Call.Args), "{}")}
		if saved := (savedCall{call.ID != "", p.Signature}); saved != (savedCall{}) {
			call.Opaque = wire.Pack(saved)
		}
		r.Call(g.index, call)
	case p.Inline != nil:
		b := chat.Block{Type: chat.BlockFile, MIMEType: p.Inline.MIMEType, Base64: p.Inline.Data, Opaque: p.Signature}
		if strings.HasPrefix(b.MIMEType, "image/") {
			b.Type = chat.BlockImage
		}
		r.Block(g.index, b)
	case p.Text == nil && p.Other != nil:
		r.Block(g.index, chat.Block{Type: chat.BlockOpaque, Opaque: wire.Pack(p)})
	case p.Signature != "":
		g.write(r, kind, *cmp.Or(p.Text, new("")))
		r.Block(g.index, chat.Block{Type: kind, Opaque: p.Signature})
	}
}

func (g *reader) write(r *wire.Reply, kind chat.BlockType, text string) {
	if kind == chat.BlockReasoning {
		r.Reasoning(g.index, text)
		return
	}
	if text == "" {
		return
	}
	r.Text(g.index, text)
	if len(g.texts) == 0 || g.texts[len(g.texts)-1].index != g.index {
		g.texts = append(g.texts, textBlock{index: g.index})
	}
	last := &g.texts[len(g.texts)-1]
	last.text = append(last.text, text...)
}

// cite turns the grounding so far into citations. A passage is found by its
// words, since the server's offsets are into parts that a stream does not keep.
func (g *reader) cite(r *wire.Reply) {
	sources := g.grounding.Sources
	supports := g.grounding.Supports
	g.grounding = grounding{}
	if len(g.texts) == 0 {
		return
	}
	if len(supports) == 0 { // then every source is of the whole text
		for i := range sources {
			supports = append(supports, support{Sources: []int{i}})
		}
	}
	for _, s := range supports {
		index, citation := g.find(s.Segment.Text)
		for _, i := range s.Sources {
			if i < 0 || i >= len(sources) {
				continue
			}
			page := cmp.Or(sources[i].Web, sources[i].Retrieved)
			citation.URL = page.URI
			citation.Title = page.Title
			r.Cite(index, citation)
		}
	}
}

// find returns the block that has a passage and its place there, or else all of the first block.
func (g *reader) find(passage string) (index int, place chat.Citation) {
	for _, b := range g.texts {
		if at := bytes.Index(b.text, []byte(passage)); at >= 0 {
			start := utf8.RuneCount(b.text[:at])
			return b.index, chat.Citation{Start: start, End: start + utf8.RuneCountInString(passage)}
		}
	}
	return g.texts[0].index, chat.Citation{}
}
