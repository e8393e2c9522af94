package openai

import (
	"strings"
	"unicode"

	"github.com/gyregraph/gyre/chat/internal/wire"
)

const (
	openTag  = "<think>"
	closeTag = "</think>"
)

// A thinkSplitter tells reasoning from text in content that opens with a think
// tag, as it does from a server that has no parser for its model. A tag may be
// split over chunks, so what may be the start of one is held back.
type thinkSplitter struct {
	state thinkState
	held  string
}

type thinkState int

const (
	atStart thinkState = iota
	thinking
	afterThinking // until the text begins
	inText
)

func (s *thinkSplitter) write(r *wire.Reply, content string) {
	content = s.held + content
	s.held = ""
	switch s.state {
	case atStart:
		trimmed := strings.TrimLeftFunc(content, unicode.IsSpace)
		if thought, ok := strings.CutPrefix(trimmed, openTag); ok {
			s.state = thinking
			s.write(r, thought)
		} else if strings.HasPrefix(openTag, trimmed) && len(content) < 256 {
			s.held = content
		} else {
			s.state = inText
			r.Text(textIndex, content)
		}
	case thinking:
		thought, rest, closed := strings.Cut(content, closeTag)
		if closed {
			s.state = afterThinking
			r.Reasoning(taggedIndex, thought)
			s.write(r, rest)
			return
		}
		if i := strings.LastIndexByte(content, '<'); i >= 0 && strings.HasPrefix(closeTag, content[i:]) {
			thought = content[:i]
			s.held = content[i:]
		}
		r.Reasoning(taggedIndex, thought)
	case afterThinking:
		if text := strings.TrimLeftFunc(content, unicode.IsSpace); text != "" {
			s.state = inText
			r.Text(textIndex, text)
		}
	case inText:
		r.Text(textIndex, content)
	}
}

// flush passes on what was held back, which has turned out to be no tag.
func (s *thinkSplitter) flush(r *wire.Reply) {
	if s.state == thinking {
		r.Reasoning(taggedIndex, s.held)
	} else {
		r.Text(textIndex, s.held)
	}
	s.held = ""
}
