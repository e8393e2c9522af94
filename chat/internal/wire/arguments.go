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
	passed      []byte // the arguments that the consumer has had
	held        []byte // what came after they were complete
	placeholder bool   // "{}" came first

	// Where passed ends, as JSON.
	depth    int
	inString bool
	escaped  bool
	closed   bool
}

// add returns the part of a fragment that can be passed on now.
func (c *openCall) add(fragment string) string {
	for i := 0; i < len(fragment); i++ {
		if c.closed {
			c.held = append(c.held, fragment[i:]...)
			return fragment[:i]
		}
		if len(c.passed) == 0 && strings.HasPrefix(fragment, "{}") {
			c.placeholder = true
			return c.add(strings.TrimSpace(fragment[2:]))
		}
		c.passed = append(c.passed, fragment[i])
		c.scan(fragment[i])
	}
	return fragment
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
	first := Raw(c.passed).Clone()
	second := Raw(more).Clone()
	return first.Compact() == nil && second.Compact() == nil && bytes.Equal(first, second)
}

// rest returns what remains to be passed on once the call is over. Anything
// but a restatement is, which leaves the arguments invalid and the tool unrun.
func (c *openCall) rest(whole bool) string {
	switch {
	case len(c.passed) == 0 && c.placeholder && whole:
		return "{}"
	case c.restates(c.held):
		return ""
	}
	return string(c.held)
}

func (c *openCall) startsAnother(args string) bool {
	return c.closed && strings.HasPrefix(args, "{") && !c.restates([]byte(args))
}

func (c *openCall) isWhole() bool {
	if len(c.passed) == 0 {
		return c.placeholder
	}
	return Raw(c.passed).IsValid(dialect) && c.restates(c.held)
}
