package chat

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/uid"
)

// Limits on one reply, far beyond any model's, for a server that never stops.
const (
	maxReplyBytes = 32 << 20
	maxReplyParts = 4096
	chunkBytes    = 16 // charged for each chunk, so that empty ones count
)

var errTooLarge = fmt.Errorf("%w: it passed %d MiB or %d blocks", ErrCutOff, maxReplyBytes>>20, maxReplyParts)

// An assembly builds a reply from its chunks and passes them on.
type assembly struct {
	id       string
	emit     func(any) // nil if nobody listens
	parts    []part
	first    [1]part // spares most replies an allocation
	shown    int     // how many parts have appeared in events
	size     int
	response *Response
	err      error
}

// A part is a block or a call in the making.
type part struct {
	kind   BlockType
	key    int // the model's Index
	index  int // the Index in events, or -1
	head   string
	joined []byte // head and all that followed, once anything has
	id     string // of a call
	name   string
	opaque string
	whole  *Block
}

func (p *part) write(s string) {
	switch {
	case p.head == "":
		p.head = s
	case p.joined == nil:
		p.joined = append(append(make([]byte, 0, 2*len(p.head)+len(s)+64), p.head...), s...)
	case len(s) > cap(p.joined)-len(p.joined): // append would grow a long one by only a quarter
		p.joined = append(slices.Grow(p.joined, len(p.joined)+len(s)), s...)
	default:
		p.joined = append(p.joined, s...)
	}
}

// text returns what was written, made fit to store.
func (p *part) text() string {
	if p.joined != nil {
		p.head, p.joined = string(p.joined), nil
	}
	return storable(p.head)
}

func storable(s string) string {
	if utf8.ValidString(s) { // much the faster of the two
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

func (a *assembly) add(c *Chunk) error {
	a.size += chunkBytes + len(c.Text) + len(c.Reasoning)
	if c.Reasoning != "" {
		p := a.part(BlockReasoning, c.Index)
		p.write(c.Reasoning)
		if a.emit != nil {
			a.emit(ReasoningDelta{a.id, a.show(p), c.Reasoning})
		}
	}
	if c.Text != "" {
		p := a.part(BlockText, c.Index)
		p.write(c.Text)
		if a.emit != nil {
			a.emit(Delta{a.id, a.show(p), c.Text})
		}
	}
	if c.Call != nil {
		a.addCall(a.part(BlockCall, c.Index), *c.Call)
	}
	if b := c.Block; b != nil {
		a.size += len(b.Opaque) + len(b.Base64) + len(b.Text)
		p := a.part(b.Type, c.Index)
		p.whole = b
		p.write(b.Text)
	}
	if c.Response != nil {
		a.response = c.Response
	}
	if a.size > maxReplyBytes || len(a.parts) > maxReplyParts {
		return errTooLarge
	}
	return nil
}

func (a *assembly) addCall(p *part, c ToolCall) {
	a.size += len(c.ID) + len(c.Name) + len(c.Args) + len(c.Opaque)
	if p.id == "" && c.ID != "" && slices.ContainsFunc(a.parts, func(q part) bool { return q.id == c.ID }) {
		c.ID = newCallID()
	}
	fresh := ToolCall{ID: setOnce(&p.id, c.ID), Name: setOnce(&p.name, c.Name), Args: c.Args}
	setOnce(&p.opaque, c.Opaque)
	p.write(c.Args)
	if a.emit != nil && (fresh.ID != "" || fresh.Name != "" || fresh.Args != "") {
		a.emit(CallDelta{a.id, a.show(p), fresh})
	}
}

// setOnce fills an empty field and returns what it put there.
func setOnce(field *string, value string) string {
	if *field != "" {
		return ""
	}
	*field = value
	return value
}

func newCallID() string { return "call_" + strings.ReplaceAll(uid.New(), "-", "") }

func (a *assembly) part(kind BlockType, key int) *part {
	for i := len(a.parts) - 1; i >= 0; i-- {
		if p := &a.parts[i]; p.key == key && p.kind == kind {
			return p
		}
	}
	a.parts = append(a.parts, part{kind: kind, key: key, index: -1})
	return &a.parts[len(a.parts)-1]
}

func (a *assembly) show(p *part) int {
	if p.index < 0 {
		p.index = a.shown
		a.shown++
	}
	return p.index
}

func (a *assembly) has(kind BlockType) bool {
	return slices.ContainsFunc(a.parts, func(p part) bool { return p.kind == kind && (p.head != "" || p.name != "") })
}

// finish returns the reply and emits it.
func (a *assembly) finish() Message {
	m := Message{ID: a.id, Role: RoleAssistant, Partial: a.err != nil}
	a.fill(&m)
	if a.response != nil {
		m.Response = new(*a.response)
		switch finish := &m.Response.Finish; {
		case m.Partial && *finish != FinishLength && *finish != FinishRefusal:
			*finish = FinishError
		case !m.Partial && len(m.ToolCalls) > 0:
			*finish = FinishToolCalls
		}
	}
	if a.emit != nil && (a.shown > 0 || !m.Partial) {
		shown := m // the stream's reader and the caller each own theirs
		shown.Blocks, shown.ToolCalls = slices.Clone(m.Blocks), slices.Clone(m.ToolCalls)
		if m.Response != nil {
			shown.Response = new(*m.Response)
		}
		a.emit(shown)
	}
	return m
}

// fill gives m its content and calls.
func (a *assembly) fill(m *Message) {
	content := len(a.parts) // calls from here on need no BlockCall
	for content > 0 && a.parts[content-1].kind == BlockCall {
		content--
	}
	for i := range a.parts {
		switch p := &a.parts[i]; {
		case p.kind == BlockCall && m.Partial && p.head == "":
			// Its arguments never began, which must not pass for having none.
		case p.kind == BlockCall:
			if p.id == "" {
				a.addCall(p, ToolCall{ID: newCallID()})
			}
			m.ToolCalls = append(m.ToolCalls, ToolCall{ID: p.id, Name: p.name, Args: compact(p.text()), Opaque: storable(p.opaque)})
			if i < content {
				m.Blocks = append(m.Blocks, Block{Type: BlockCall})
			}
		case p.kind == BlockText && p.whole == nil && content == 1:
			m.Plain = p.text()
		default:
			b := Block{Type: p.kind}
			if p.whole != nil {
				b = *p.whole
			}
			b.Text, b.Opaque = p.text(), storable(b.Opaque)
			m.Blocks = append(m.Blocks, b)
		}
	}
}

// compact spells arguments as they will be after a checkpoint.
func compact(args string) string {
	if strings.TrimSpace(args) == "" || args == "null" {
		return "{}"
	}
	if !strings.ContainsAny(args, " \t\r\n") {
		return args
	}
	if v := jsontext.Value(args); v.Kind() == '{' && v.Compact(codec.Options) == nil {
		return string(v)
	}
	return args
}
