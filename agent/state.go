package agent

import (
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/embedded"
)

// State is an agent's state. Use it as it is, or embed it to add fields.
type State struct {
	Messages chat.Messages `json:"messages"`

	// These are not saved, so they start again when a thread is continued.
	modelCalls int  `json:"-"`
	room       int  `json:"-"` // the tokens of messages that the model takes; zero until it has refused some
	hasCut     bool `json:"-"` // the model has been sent a result that was cut
}

func (s *State) agentState() *State { return s }

// StatePointer is satisfied by a pointer to [State] or to a struct that embeds
// it. Go infers it, so callers name only the state: agent.New[MyState].
type StatePointer[S any] interface {
	*S
	agentState() *State
}

// Embedded returns the T in the State of a [ModelCall] or a [ToolCall]. T is
// the graph's state type, or a struct embedded in it.
func Embedded[T any](state any) (*T, error) { return embedded.Find[T](state) }

// Ask returns the input for a run without a thread: a state whose conversation
// is one message of a person's.
func Ask[S any, P StatePointer[S]](text string, attachments ...chat.Block) S {
	var s S
	P(&s).agentState().Messages = chat.Messages{chat.User(text, attachments...)}
	return s
}

// Say returns the input for a thread's next turn, which adds a person's message
// to the conversation.
func Say[S any, P StatePointer[S]](text string, attachments ...chat.Block) func(*S) gyre.Update {
	return func(s *S) gyre.Update {
		return gyre.Append(&P(s).agentState().Messages, chat.User(text, attachments...))
	}
}

// PendingCalls returns the calls of the latest reply that have no result yet.
// There are none if that reply is partial or someone has spoken since.
func (s *State) PendingCalls() []chat.ToolCall {
	if s.spokenTo() {
		return nil
	}
	return s.openCalls()
}

// NotRun returns the update which tells the model that the pending calls did not
// run. In a graph of your own, give it to [gyre.OnSkip] on the tools' node, and to
// [gyre.Provisional] in a node that pauses to review the calls.
func (s *State) NotRun() gyre.Update {
	var messages chat.Messages
	if reply := s.latestReply(); reply != nil {
		messages = s.notRun(reply.ID, s.openCalls())
	}
	return gyre.Append(&s.Messages, messages...)
}

// LoopEnded reports whether a tool in the latest round asked to end the loop,
// and nobody has said anything since that the model should read.
func (s *State) LoopEnded() bool {
	since := s.sinceReply()
	for i := range since {
		if marksOf(&since[i]).EndsLoop {
			return !s.spokenTo()
		}
	}
	return false
}

// latestReply returns the model's latest message, or nil.
func (s *State) latestReply() *chat.Message {
	at := len(s.Messages) - len(s.sinceReply()) - 1
	if at < 0 {
		return nil
	}
	return &s.Messages[at]
}

// sinceReply returns the messages after the model's latest.
func (s *State) sinceReply() chat.Messages {
	start := len(s.Messages)
	for start > 0 && s.Messages[start-1].Role != chat.RoleAssistant {
		start--
	}
	return s.Messages[start:]
}

// spokenTo reports whether a person has spoken since the model's latest reply.
func (s *State) spokenTo() bool {
	return slices.ContainsFunc(s.sinceReply(), func(m chat.Message) bool { return m.Role == chat.RoleUser })
}

// openCalls returns the calls of the latest reply that have no result, whoever
// has spoken since. A placeholder is no result.
func (s *State) openCalls() []chat.ToolCall {
	reply := s.latestReply()
	if reply == nil || reply.Partial {
		return nil
	}
	since := s.sinceReply()
	if len(since) == 0 {
		return reply.ToolCalls
	}
	answered := map[string]bool{}
	for i := range since {
		if m := &since[i]; m.Role == chat.RoleTool && !isPlaceholder(m) {
			answered[m.ToolCallID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(reply.ToolCalls), func(call chat.ToolCall) bool { return answered[call.ID] })
}

// answered reports whether the conversation ends with the model's answer.
func (s *State) answered() bool {
	reply := s.latestReply()
	return reply != nil && len(reply.ToolCalls) == 0 && len(s.sinceReply()) == 0
}
