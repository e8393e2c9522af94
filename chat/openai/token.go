package openai

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// A tokenShape is the JSON around the text of a chunk that had nothing else to
// say. Most servers repeat it for every token, so the next chunk's text can be
// cut out with no decoding, which was a seventh of the cost of an agent's turn.
type tokenShape struct {
	before, after []byte
	scratch       []byte
	tries         int // since the shape last fitted
}

// maxTries spares the effort on a server whose chunks all differ, as OpenAI's do.
const maxTries = 4

var contentName = []byte(`"content":`)

// learn takes the shape of a chunk, if its only news was text.
func (s *tokenShape) learn(data []byte, decoded *chunk) {
	if s.tries == maxTries {
		return
	}
	text := decoded.onlyText()
	if text == "" {
		return
	}
	s.tries++
	s.before = s.before[:0]
	// Only if the name is there once is it surely the one that was decoded.
	_, rest, _ := bytes.Cut(data, contentName)
	if bytes.Contains(rest, contentName) {
		return
	}
	s.scratch, _ = jsontext.AppendQuote(s.scratch[:0], text) // text that is spelt otherwise teaches nothing
	value := bytes.TrimLeft(rest, " ")
	if after, ok := bytes.CutPrefix(value, s.scratch); ok {
		s.before = append(s.before, data[:len(data)-len(value)]...)
		s.after = append(s.after[:0], after...)
	}
}

// cut returns the text of a chunk that has the shape.
func (s *tokenShape) cut(data []byte) (text string, ok bool) {
	rest, begins := bytes.CutPrefix(data, s.before)
	quoted, ends := bytes.CutSuffix(rest, s.after)
	if len(s.before) == 0 || !begins || !ends {
		return "", false
	}
	var err error
	s.scratch, err = jsontext.AppendUnquote(s.scratch[:0], quoted) // it fails unless that is just one string
	if err != nil {
		return "", false
	}
	s.tries = 0
	return string(s.scratch), true
}
