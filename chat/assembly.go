package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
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

// An assembly builds a reply from its chunks and passes them on as events.
type assembly struct {
	id       string
	emit     func(any) // nil if nobody listens
	parts    []part
	shown    int // how many parts have appeared in events
	size     int // in bytes, to be held to maxReplyBytes
	response *Response
	err      error // that ended the reply

	firstPart [1]part // backs parts at first, since most replies have only one

	firstChunk *time.Time // where to note when the reply began, if anybody asks
}

// A part is a block or a call in the making.
type part struct {
	kind    BlockType
	key     int    // the model's Index
	index   int    // the Index in events, or -1 until it has been in one
	content pieces // a block's text, or a call's arguments
	whole   *Block // the rest of a block, if the model gave it
	sources []Citation

	// These belong to a call.
	id        string
	name      string
	opaque    string
	announced bool
}

// pieces is text that arrives in pieces. Text that comes whole is not copied.
type pieces struct {
	first  string
	joined *strings.Builder // once there is a second piece
}

func (p *pieces) WriteString(piece string) {
	if piece == "" {
		return
	}
	if p.first == "" {
		p.first = piece
		return
	}
	if p.joined == nil {
		p.joined = new(strings.Builder)
		p.joined.WriteString(p.first)
	}
	if p.joined.Cap()-p.joined.Len() < len(piece) {
		p.joined.Grow(len(piece)) // which doubles the room, where writing would add only a quarter
	}
	p.joined.WriteString(piece)
}

func (p *pieces) Len() int { return len(p.String()) }

func (p *pieces) String() string {
	if p.joined == nil {
		return p.first
	}
	return p.joined.String()
}

// text returns the part's content, made fit to store.
func (p *part) text() string { return storable(p.content.String()) }

func storable(s string) string {
	if utf8.ValidString(s) { // which is many times faster than mending
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// add takes in one chunk, and fails if the reply has grown too large.
func (a *assembly) add(c *Chunk) error {
	a.size += chunkBytes + len(c.Text) + len(c.Reasoning)
	if a.firstChunk != nil && (c.Text != "" || c.Reasoning != "" || c.Call != nil || c.Block != nil) {
		*a.firstChunk = time.Now()
		a.firstChunk = nil
	}
	if c.Reasoning != "" {
		p := a.part(BlockReasoning, c.Index)
		p.content.WriteString(c.Reasoning)
		if a.emit != nil {
			a.emit(ReasoningDelta{MessageID: a.id, Index: a.show(p), Text: c.Reasoning})
		}
	}
	if c.Text != "" {
		p := a.part(BlockText, c.Index)
		p.content.WriteString(c.Text)
		if a.emit != nil {
			a.emit(Delta{MessageID: a.id, Index: a.show(p), Text: c.Text})
		}
	}
	if c.Call != nil {
		a.addCall(a.part(BlockCall, c.Index), *c.Call)
	}
	if b := c.Block; b != nil {
		a.size += len(b.Opaque) + len(b.Base64) + len(b.Text)
		p := a.part(b.Type, c.Index)
		p.whole = b
		p.content.WriteString(b.Text)
	}
	if source := c.Citation; source != nil {
		a.size += len(source.URL) + len(source.Title) + len(source.Quote)
		p := a.part(BlockText, c.Index)
		p.sources = append(p.sources, *source)
		if a.emit != nil {
			a.emit(CitationDelta{MessageID: a.id, Index: a.show(p), Citation: *source})
		}
	}
	if c.Response != nil {
		a.response = c.Response
	}
	if a.size > maxReplyBytes || len(a.parts) > maxReplyParts {
		return errTooLarge
	}
	return nil
}

// addCall adds a fragment to the call p, and emits what is new in it.
func (a *assembly) addCall(p *part, fragment ToolCall) {
	a.size += len(fragment.ID) + len(fragment.Name) + len(fragment.Args) + len(fragment.Opaque)
	if p.id == "" && fragment.ID != "" && a.hasCall(fragment.ID) {
		// Some servers give all the calls of a reply one ID.
		fragment.ID = newCallID()
	}
	p.id = cmp.Or(p.id, fragment.ID)
	p.name = cmp.Or(p.name, fragment.Name)
	p.opaque = cmp.Or(p.opaque, fragment.Opaque)
	p.content.WriteString(fragment.Args)
	switch {
	case p.announced && fragment.Args != "":
		a.emitCall(p, ToolCall{Args: fragment.Args})
	case !p.announced && p.name != "" && (p.id != "" || p.content.Len() > 0):
		a.announce(p)
	}
}

// announce emits the first event of a call. Clients need the ID and the name
// together, so a call whose arguments have begun without an ID gets one of ours.
func (a *assembly) announce(p *part) {
	if p.id == "" {
		p.id = newCallID()
	}
	p.announced = true
	a.emitCall(p, ToolCall{ID: p.id, Name: p.name, Args: p.content.String()})
}

func (a *assembly) emitCall(p *part, piece ToolCall) {
	if a.emit != nil {
		a.emit(CallDelta{MessageID: a.id, Index: a.show(p), Call: piece})
	}
}

func (a *assembly) hasCall(id string) bool {
	return slices.ContainsFunc(a.parts, func(p part) bool { return p.id == id })
}

func newCallID() string { return "call_" + strings.ReplaceAll(uid.New(), "-", "") }

// part returns the part of this kind with the model's index key, adding it if it is new.
// The pointer is good until the next call.
func (a *assembly) part(kind BlockType, key int) *part {
	for i := len(a.parts) - 1; i >= 0; i-- {
		if p := &a.parts[i]; p.key == key && p.kind == kind {
			return p
		}
	}
	a.parts = append(a.parts, part{kind: kind, key: key, index: -1})
	return &a.parts[len(a.parts)-1]
}

// show returns the Index that p has in events.
func (a *assembly) show(p *part) int {
	if p.index < 0 {
		p.index = a.shown
		a.shown++
	}
	return p.index
}

// has reports whether something of this kind has arrived.
func (a *assembly) has(kind BlockType) bool {
	return slices.ContainsFunc(a.parts, func(p part) bool {
		return p.kind == kind && (p.content.Len() > 0 || p.name != "")
	})
}

// finish returns the reply and emits it.
func (a *assembly) finish(partial bool) Message {
	m := Message{ID: a.id, Role: RoleAssistant, Partial: partial}
	a.fill(&m)
	if a.response != nil {
		m.Response = new(*a.response)
		m.Response.Finish = finishOf(&m)
	}
	if a.emit != nil && (a.shown > 0 || !partial) {
		a.emit(cloneReply(m))
	}
	return m
}

// finishOf corrects the provider's reason for stopping by what became of the reply.
func finishOf(m *Message) Finish {
	stated := m.Response.Finish
	switch {
	case m.Partial && stated != FinishLength && stated != FinishRefusal:
		return FinishError
	case !m.Partial && len(m.ToolCalls) > 0:
		return FinishToolCalls
	}
	return stated
}

// cloneReply lets a stream's reader and the caller of Generate each own their reply.
func cloneReply(m Message) Message {
	m.Blocks = slices.Clone(m.Blocks)
	m.ToolCalls = slices.Clone(m.ToolCalls)
	if m.Response != nil {
		m.Response = new(*m.Response)
	}
	return m
}

// fill gives m its content and calls.
func (a *assembly) fill(m *Message) {
	// Calls that follow all the content need no BlockCall to mark their place.
	contentEnd := len(a.parts)
	for contentEnd > 0 && a.parts[contentEnd-1].kind == BlockCall {
		contentEnd--
	}
	for i := range a.parts {
		switch p := &a.parts[i]; {
		case p.kind == BlockCall && m.Partial && p.content.Len() == 0:
			// Its arguments never began, which must not pass for having none.
		case p.kind == BlockCall:
			m.ToolCalls = append(m.ToolCalls, a.call(p))
			if i < contentEnd {
				m.Blocks = append(m.Blocks, Block{Type: BlockCall})
			}
		case p.kind == BlockText && p.whole == nil && p.sources == nil && contentEnd == 1:
			m.Plain = p.text()
		default:
			m.Blocks = append(m.Blocks, p.block())
		}
	}
}

// call returns p as a finished call, with an ID of ours if the model gave it none.
func (a *assembly) call(p *part) ToolCall {
	if !p.announced {
		a.announce(p)
	}
	return ToolCall{ID: p.id, Name: p.name, Args: compact(p.text()), Opaque: storable(p.opaque)}
}

// block returns p as a finished block.
func (p *part) block() Block {
	b := Block{Type: p.kind}
	if p.whole != nil {
		b = *p.whole
	}
	b.Text = p.text()
	b.Opaque = storable(b.Opaque)
	if p.sources != nil {
		b.Extra = annotate(b.Extra, p.sources)
	}
	return b
}

// compact spells arguments as they will be after a checkpoint.
func compact(args string) string {
	if strings.TrimSpace(args) == "" || args == "null" {
		return "{}"
	}
	if !strings.ContainsFunc(args, func(r rune) bool { return r <= ' ' }) {
		return args
	}
	if v := jsontext.Value(args); v.Kind() == '{' && v.Compact(codec.Options) == nil {
		return string(v)
	}
	return args
}
