package wire

import (
	"bytes"
	"strings"
)

// An openCall follows the arguments of a call as they stream. Some servers send
// "{}" before the real ones, or state them all again at the end. A consumer can't
// take back what it was given, so what may be either is held until that is clear.
type openCall struct {
	index       int
	args        []byte // up to where they are complete
	passed      int    // how much of args the consumer has had
	held        []byte // what came after they were complete
	placeholder bool   // "{}" came first
	relayed     bool   // it is a call of the relay

	// Where args ends, as JSON.
	begun    bool // there is more than an opening brace
	depth    int
	inString bool
	escaped  bool
	closed   bool
}

// add takes in a fragment, and returns what can be passed on now.
func (c *openCall) add(fragment string) string {
	for i := range len(fragment) {
		if c.closed {
			c.held = append(c.held, fragment[i:]...)
			break
		}
		b := fragment[i]
		if b == '}' && !c.begun && c.depth == 1 {
			*c = openCall{index: c.index, relayed: c.relayed, placeholder: true}
			continue
		}
		c.args = append(c.args, b)
		c.scan(b)
		c.begun = c.begun || b > ' ' && (b != '{' || c.depth > 1)
	}
	if !c.begun {
		return ""
	}
	fresh := c.args[c.passed:]
	c.passed = len(c.args)
	return string(fresh)
}

func (c *openCall) scan(b byte) {
	switch {
	case c.escaped:
		c.escaped = false
	case c.inString:
		c.escaped = b == '\\'
		c.inString = b != '"'
	case b == '"':
		c.inString = true
	case b == '{', b == '[':
		c.depth++
	case b == '}', b == ']':
		c.depth--
		c.closed = c.depth == 0
	}
}

// restates reports whether more adds nothing to the arguments.
func (c *openCall) restates(more []byte) bool {
	more = bytes.TrimSpace(more)
	if len(more) == 0 || string(more) == "{}" {
		return true
	}
	first := Raw(c.args).Clone()
	second := Raw(more).Clone()
	return first.Compact() == nil && second.Compact() == nil && bytes.Equal(first, second)
}

// rest returns what remains to be passed on once the call is over. Anything
// but a restatement is, which leaves the arguments invalid and the tool unrun.
func (c *openCall) rest(whole bool) string {
	switch {
	case c.isEmptyObject() && whole:
		return "{}"
	case !c.begun:
		return string(bytes.TrimSpace(c.args))
	case c.restates(c.held):
		return ""
	}
	return string(c.held)
}

func (c *openCall) startsAnother(args string) bool {
	return c.closed && strings.HasPrefix(args, "{") && !c.restates([]byte(args))
}

func (c *openCall) isEmptyObject() bool { return c.placeholder && !c.begun && c.depth == 0 }

func (c *openCall) isWhole() bool {
	return c.isEmptyObject() || Raw(c.args).IsValid(dialect) && c.restates(c.held)
}
