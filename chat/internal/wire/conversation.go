package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// A Conversation is a request that has been fitted to a profile, and needs only
// translating. Its history is repaired and in an order that the server takes.
// Names and IDs are acceptable, and arguments are objects. Content is either
// Plain or in Blocks, which are of known types, and is blank only in a result or
// beside calls. Opaque data is the server's own, and only a reply that the
// server made has a Response.
//
// What becomes of a message depends only on those before it, so a prefix that
// a provider has cached stays the same. The exception is a limit on images.
type Conversation struct {
	chat.Request
	Profile *Profile

	// Instructions are the parts of System, from the most widely shared to the least.
	Instructions []string

	client  *Client
	terms   *terms
	names   map[string]string // the real names of tools by those sent
	callIDs map[string]bool   // those sent so far
	relay   relay

	attached    []chat.Block // media that wait for the end of a run of results
	excess      int          // how many of the images still to come are to be left out
	leftOut     []uint64     // the media that were left out as a concession
	latestReply int          // the index in the history of the model's last message
}

// fit rewrites req, whose history is repaired, in one pass. It changes nothing that req refers to.
func (c *Client) fit(req chat.Request, t *terms) (*Conversation, error) {
	history := req.Messages
	v := &Conversation{Request: req, Profile: &t.Profile, client: c, terms: t}
	v.Messages = make(chat.Messages, 0, len(history)+2)
	v.callIDs = make(map[string]bool, len(history)/2)
	v.instruct(req.System)
	v.survey(history)
	if err := v.fitTools(); err != nil {
		return nil, err
	}

	var unanswered []chat.ToolCall
	for i, m := range history {
		if err := v.fitContent(&m, i, i == len(history)-1); err != nil {
			return nil, err
		}
		switch m.Role {
		case chat.RoleTool:
			m.ToolCallID = unanswered[0].ID
			m.Name = unanswered[0].Name
			unanswered = unanswered[1:]
			v.addResult(m, len(unanswered) == 0)
		case chat.RoleAssistant:
			m.ToolCalls = v.fitCalls(&m)
			unanswered = m.ToolCalls
			v.addReply(m)
		case chat.RoleUser, chat.RoleSystem:
			if len(m.ToolCalls) > 0 {
				return nil, fmt.Errorf("message %d has tool calls, but its role is %q", i, m.Role)
			}
			v.addInput(m)
		default:
			return nil, fmt.Errorf("message %d has the unknown role %q", i, m.Role)
		}
	}
	if len(v.Messages) == 0 && len(v.Instructions) == 0 {
		return nil, errors.New("the request has no messages")
	}
	if t.Alternate && len(v.Messages) == 0 || t.UserLast && (len(v.Messages) == 0 || v.lastRole() == chat.RoleAssistant) {
		v.add(Filler(chat.RoleUser))
	}
	if err := v.fitChoice(); err != nil {
		return nil, err
	}
	v.fitSettings()
	v.System = strings.Join(v.Instructions, "\n\n")
	return v, nil
}

// Filler returns a turn that says nothing, for where an API demands one.
func Filler(role chat.Role) chat.Message { return chat.Message{Role: role, Plain: "(continue)"} }

func (v *Conversation) instruct(text string) {
	if !isBlank(text) {
		v.Instructions = append(v.Instructions, text)
	}
}

func (v *Conversation) fitSettings() {
	if !v.terms.Temperature {
		v.Temperature = nil
	}
	holds := v.terms.SchemaMode && (len(v.Tools) == 0 || v.terms.SchemaModeWithTools)
	if v.Schema != nil && !holds {
		v.AskForSchema()
	}
}

// AskForSchema moves the schema of the reply into the instructions.
func (v *Conversation) AskForSchema() {
	v.instruct("Answer with nothing but JSON that fits this schema: " + string(v.Schema))
	v.System = strings.Join(v.Instructions, "\n\n")
	v.Schema = nil
}

func (v *Conversation) lastRole() chat.Role {
	if len(v.Messages) == 0 {
		return ""
	}
	return v.Messages[len(v.Messages)-1].Role
}

// addInput adds a user's or a system message.
func (v *Conversation) addInput(m chat.Message) {
	switch {
	case !says(&m):
	case m.Role == chat.RoleSystem && len(v.Messages) == 0:
		v.instruct(m.Text())
	case m.Role == chat.RoleSystem && !v.terms.LateSystem:
		m.Role = chat.RoleUser
		v.add(m)
	default:
		v.add(m)
	}
}

func (v *Conversation) addReply(m chat.Message) {
	if v.terms.CallsAsText && len(m.ToolCalls) > 0 {
		text := m.Text()
		for _, call := range m.ToolCalls {
			text += fmt.Sprintf("\n[I called %s with %s]", call.Name, call.Args)
		}
		m = chat.Assistant(strings.TrimSpace(text))
	}
	if len(m.ToolCalls) > 0 || says(&m) {
		v.add(m)
	}
}

// addResult adds a tool's result, which is the last of its run or not.
func (v *Conversation) addResult(m chat.Message, last bool) {
	if v.terms.CallsAsText {
		heading := chat.Text("[The result of " + m.Name + "]")
		v.add(chat.Message{Role: chat.RoleUser, Blocks: slices.Insert(m.Content(), 0, heading)})
		return
	}
	if !v.terms.MediaInResults && slices.ContainsFunc(m.Blocks, IsMedia) {
		for _, b := range m.Blocks {
			if IsMedia(b) {
				v.attached = append(v.attached, chat.Text("From the result of call "+m.ToolCallID+":"), b)
			}
		}
		m.Blocks = slices.DeleteFunc(m.Blocks, IsMedia)
	}
	v.add(m)
	if last && v.attached != nil {
		v.add(chat.Message{Role: chat.RoleUser, Blocks: v.attached})
		v.attached = nil
	}
}

// add puts a message at the end, in the order of turns that the server takes.
func (v *Conversation) add(m chat.Message) {
	previous := v.lastRole()
	switch {
	case m.Role == chat.RoleUser && previous == chat.RoleTool && v.terms.ReplyAfterResults:
		v.Messages = append(v.Messages, Filler(chat.RoleAssistant))
	case !v.terms.Alternate:
	case m.Role == chat.RoleUser && previous == chat.RoleUser:
		last := &v.Messages[len(v.Messages)-1]
		last.Blocks = append(last.Content(), m.Content()...)
		last.Plain = ""
		return
	case m.Role == chat.RoleAssistant && (previous == "" || previous == chat.RoleAssistant):
		// Were two replies joined, the signatures of the second would be out of place.
		v.Messages = append(v.Messages, Filler(chat.RoleUser))
	}
	v.Messages = append(v.Messages, m)
}

// says reports whether a message's content makes it worth sending.
func says(m *chat.Message) bool {
	return m.Plain != "" || slices.ContainsFunc(m.Blocks, func(b chat.Block) bool {
		return b.Type == chat.BlockText && !isBlank(b.Text) || IsMedia(b)
	})
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// owns reports whether the server made a reply, and will take its opaque data back.
func (v *Conversation) owns(m *chat.Message) bool {
	if m.Role != chat.RoleAssistant || m.Partial || m.Response == nil || v.terms.unsigned {
		return false
	}
	return m.Response.Provider == v.client.stamp.Provider && m.Response.Origin == v.client.stamp.Origin
}

// fitContent leaves in m, the message at this index, what can be sent. What
// can't is an error in the user's latest message, who can do something about it,
// and elsewhere a note, so that it ends no thread.
func (v *Conversation) fitContent(m *chat.Message, index int, last bool) error {
	own := v.owns(m)
	if !own {
		m.Response = nil
	}
	if len(m.Blocks) == 0 {
		if isBlank(m.Plain) {
			m.Plain = ""
		}
		return nil
	}
	if m.Plain == "" && own && !slices.ContainsFunc(m.Blocks, mayNeedFitting) {
		return nil
	}
	latest := last && m.Role == chat.RoleUser
	content := m.Content()
	m.Plain = ""
	m.Blocks = make([]chat.Block, 0, len(content))
	for _, b := range content {
		b = resolve(b)
		if !own {
			b.Opaque = ""
		}
		switch b.Type {
		case chat.BlockText:
			if isBlank(b.Text) && b.Opaque == "" {
				continue
			}
		case chat.BlockReasoning, chat.BlockOpaque, chat.BlockCall:
			if !own {
				continue
			}
		default:
			// Only Gemini makes media, and takes them back.
			mayHold := m.Role == chat.RoleUser || m.Role == chat.RoleTool || own && v.client.config.API == Gemini
			fitted, fits := v.fitMedia(b, index, latest)
			switch {
			case mayHold && fits:
				b = fitted
			case m.Role == chat.RoleAssistant:
				continue
			case latest && !v.client.takes(b):
				return notTaken(b)
			default:
				b = chat.Text("[omitted: " + describe(b) + "]")
			}
		}
		m.Blocks = append(m.Blocks, b)
	}
	return nil
}

// mayNeedFitting reports whether a block of the server's own reply may not go back as it is.
func mayNeedFitting(b chat.Block) bool {
	switch b.Type {
	case chat.BlockText:
		return isBlank(b.Text)
	case chat.BlockReasoning, chat.BlockOpaque, chat.BlockCall:
		return false
	}
	return true
}

func (v *Conversation) fitCalls(m *chat.Message) []chat.ToolCall {
	own := m.Response != nil
	calls := slices.Clone(m.ToolCalls)
	for i := range calls {
		call := &calls[i]
		call.ID = v.callID(call.ID, own)
		call.Name = safeName(call.Name)
		args := Raw(call.Args)
		if args.Kind() != '{' || args.Compact(codec.Options) != nil {
			args = Raw("{}") // its result says what was wrong
		}
		if string(args) != call.Args {
			call.Args = string(args)
		}
		if !own {
			call.Opaque = ""
		}
		v.relay.wrap(call)
	}
	return calls
}

// InOrder visits a message's blocks and calls in the order in which they were made.
func InOrder(m *chat.Message, block func(chat.Block), call func(chat.ToolCall)) {
	if m.Plain != "" {
		block(chat.Text(m.Plain))
	}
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

// Paragraphs returns a message's text with a line break between its blocks.
func Paragraphs(m *chat.Message) string {
	if len(m.Blocks) == 0 {
		return m.Plain
	}
	var texts []string
	for _, b := range m.Blocks {
		if b.Type == chat.BlockText {
			texts = append(texts, b.Text)
		}
	}
	return strings.Join(texts, "\n")
}
