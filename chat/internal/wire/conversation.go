package wire

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// A Dialect says what an API accepts.
type Dialect struct {
	Provider   string                // marks the replies whose opaque data it takes back
	Schema     bool                  // it can hold this reply to Request.Schema
	Accepts    func(chat.Block) bool // images and files
	CallID     *regexp.Regexp        // nil for the usual
	UserAtEnds bool                  // the model may speak neither first nor last
}

// A Conversation is a request that needs only translating. Its history is
// repaired; names and IDs are acceptable; arguments are objects; content is in
// Blocks, of known types and never blank; opaque data is the provider's own.
type Conversation struct {
	chat.Request
	dialect Dialect
	names   map[string]string // real names by those sent, where they differ
	callIDs map[string]bool   // those sent so far
}

// Prepare rewrites req for a dialect. What it makes of a message depends only
// on those before it, so a prefix that a provider has cached stays the same.
func Prepare(req chat.Request, dialect Dialect) (*Conversation, error) {
	c := &Conversation{Request: req, dialect: dialect, names: map[string]string{}, callIDs: map[string]bool{}}
	if err := c.prepareTools(); err != nil {
		return nil, err
	}
	if err := c.prepareMessages(); err != nil {
		return nil, err
	}
	if c.Schema != nil && !dialect.Schema {
		c.instruct("Answer with nothing but JSON that fits this schema: " + string(c.Schema))
		c.Schema = nil
	}
	if len(c.Messages) == 0 && c.System == "" {
		return nil, errors.New("the request has no messages")
	}
	if dialect.UserAtEnds {
		if len(c.Messages) == 0 || c.Messages[0].Role == chat.RoleAssistant {
			c.Messages = slices.Insert(c.Messages, 0, Filler(chat.RoleUser))
		}
		if c.Messages.Last().Role == chat.RoleAssistant {
			c.Messages = append(c.Messages, Filler(chat.RoleUser))
		}
	}
	return c, nil
}

// Filler returns a turn that says nothing, for where an API demands one.
func Filler(role chat.Role) chat.Message {
	return chat.Message{Role: role, Blocks: []chat.Block{chat.Text("(continue)")}}
}

func (c *Conversation) instruct(text string) {
	if c.System != "" {
		text = c.System + "\n\n" + text
	}
	c.System = text
}

func (c *Conversation) prepareMessages() error {
	history := c.Messages.Repair() // for callers of Stream that bypass Generate
	c.Messages = make(chat.Messages, 0, len(history)+2)
	var unanswered []chat.ToolCall
	for i, m := range history {
		if m.Partial || m.Response == nil || m.Response.Provider != c.dialect.Provider {
			m.Response = nil // from here on, this marks a foreign message
		}
		blocks, err := c.content(m, m.Role == chat.RoleUser && i == len(history)-1)
		if err != nil {
			return err
		}
		m.Plain, m.Blocks = "", blocks
		switch m.Role {
		case chat.RoleTool:
			m.ToolCallID, m.Name, unanswered = unanswered[0].ID, unanswered[0].Name, unanswered[1:]
		case chat.RoleAssistant:
			m.ToolCalls = c.calls(m)
			unanswered = m.ToolCalls
		case chat.RoleUser, chat.RoleSystem:
			if len(m.ToolCalls) > 0 {
				return fmt.Errorf("message %d has tool calls, but its role is %q", i, m.Role)
			}
		default:
			return fmt.Errorf("message %d has the unknown role %q", i, m.Role)
		}
		switch {
		case m.Role != chat.RoleTool && len(m.ToolCalls) == 0 && !slices.ContainsFunc(m.Blocks, says):
		case m.Role == chat.RoleSystem && len(c.Messages) == 0:
			c.instruct(m.Text())
		default:
			c.Messages = append(c.Messages, m)
		}
	}
	return nil
}

// says reports whether a block alone makes a message worth sending.
func says(b chat.Block) bool {
	return b.Type == chat.BlockText && b.Text != "" || IsMedia(b)
}

func (c *Conversation) calls(m chat.Message) []chat.ToolCall {
	calls := slices.Clone(m.ToolCalls)
	for i := range calls {
		call := &calls[i]
		call.ID, call.Name = c.callID(call.ID, m.Response != nil), safeName(call.Name)
		args := Raw(call.Args)
		if args.Kind() != '{' || !args.IsValid(codec.Options) || args.Compact(codec.Options) != nil {
			args = Raw("{}") // its result says what was wrong
		}
		call.Args = string(args)
		if m.Response == nil {
			call.Opaque = ""
		}
	}
	return calls
}

// content returns the blocks of m that can be sent. What cannot is an error in
// the user's latest message, and elsewhere a note, so that it ends no thread.
func (c *Conversation) content(m chat.Message, latest bool) ([]chat.Block, error) {
	var blocks []chat.Block
	for _, b := range m.Content() {
		if b = resolve(b); m.Response == nil {
			b.Opaque = ""
		}
		switch {
		case b.Type == chat.BlockText:
			if strings.TrimSpace(b.Text) == "" && b.Opaque == "" {
				continue
			}
		case b.Type == chat.BlockReasoning, b.Type == chat.BlockOpaque, b.Type == chat.BlockCall:
			if m.Response == nil {
				continue
			}
		case IsMedia(b) && (m.Role == chat.RoleUser || m.Role == chat.RoleTool || m.Response != nil) && c.dialect.Accepts(b):
		case m.Role == chat.RoleAssistant:
			continue
		case latest:
			return nil, fmt.Errorf("this API does not take the message's %s", describe(b))
		default:
			b = chat.Text("[omitted: " + describe(b) + "]")
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// InOrder visits an assistant's blocks and calls in the order it made them.
func InOrder(m chat.Message, block func(chat.Block), call func(chat.ToolCall)) {
	calls := m.ToolCalls
	for _, b := range m.Blocks {
		if b.Type != chat.BlockCall {
			block(b)
		} else if len(calls) > 0 {
			call(calls[0])
			calls = calls[1:]
		}
	}
	for _, c := range calls {
		call(c)
	}
}
