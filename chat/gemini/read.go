package gemini

import (
	"cmp"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/internal/wire"
)

// A chunk is a piece of a stream, or a whole response.
type chunk struct {
	Model      string   `json:"modelVersion"`
	Error      wire.Raw `json:"error"`
	Candidates []struct {
		Index   int     `json:"index"`
		Content content `json:"content"`
		Finish  string  `json:"finishReason"`
		Message string  `json:"finishMessage"`
	} `json:"candidates"`
	Feedback struct {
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

// A reader reads one response. Parts have no index, so it numbers them.
type reader struct {
	index int
	run   chat.BlockType // of the unsigned text at index, which the next part may continue
}

func (g *reader) read(r *wire.Reply, data []byte) error {
	var in chunk
	if err := wire.Decode(data, &in); err != nil {
		return err
	}
	r.Model = cmp.Or(in.Model, r.Model)
	if u := in.Usage; u.Input+u.ToolUse+u.Answer+u.Thoughts > 0 {
		r.Usage = chat.Usage{Input: u.Input + u.ToolUse, Output: u.Answer + u.Thoughts, CacheRead: u.Cached, Reasoning: u.Thoughts}
	}
	for _, candidate := range in.Candidates {
		if candidate.Index != 0 {
			continue
		}
		for _, p := range candidate.Content.Parts {
			g.part(r, p)
		}
		if raw := candidate.Finish; raw != "" && raw != "FINISH_REASON_UNSPECIFIED" {
			if r.Stop(finish(raw), raw); r.Finish == chat.FinishRefusal {
				r.Refusal = candidate.Message
			}
		}
	}
	if in.Feedback.Reason != "" {
		r.Stop(chat.FinishRefusal, in.Feedback.Reason)
		r.Refusal = in.Feedback.Message
	}
	if wire.Present(in.Error) {
		r.Fail(data)
		r.Done = true
	}
	return nil
}

// part keeps a signed part apart from its neighbours, as it must go back.
func (g *reader) part(r *wire.Reply, p part) {
	kind, write := chat.BlockText, r.Text
	if p.Thought {
		kind, write = chat.BlockReasoning, r.Reasoning
	}
	if p.Text != nil && p.Signature == "" {
		if *p.Text != "" && g.run != kind {
			g.index, g.run = g.index+1, kind
		}
		write(g.index, *p.Text)
		return
	}
	g.index, g.run = g.index+1, ""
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
		write(g.index, *cmp.Or(p.Text, new("")))
		r.Block(g.index, chat.Block{Type: kind, Opaque: p.Signature})
	}
}

func finish(raw string) chat.Finish {
	switch raw {
	case "STOP":
		return chat.FinishStop
	case "MAX_TOKENS":
		return chat.FinishLength
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		return chat.FinishRefusal
	}
	return chat.FinishError
}
