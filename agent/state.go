// Package agent builds agents: graphs in which a model calls tools until it has
// an answer. [New] makes a whole one, and [Swarm] and [Supervisor] make teams.
// [Generate] and [ToolNode] are the parts for a graph of your own.
package agent

import (
	"bytes"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/embedded"
)

// State is an agent's state. Use it as it is, or embed it to add fields.
type State struct {
	Messages chat.Messages `json:"messages"`

	// Being unsaved, the count starts again when a thread is continued.
	modelCalls int `json:"-"`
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
	since := s.sinceReply()
	at := len(s.Messages) - len(since) - 1
	if at < 0 || s.Messages[at].Partial {
		return nil
	}
	calls := s.Messages[at].ToolCalls
	if len(since) == 0 {
		return calls
	}
	return slices.DeleteFunc(slices.Clone(calls), func(call chat.ToolCall) bool {
		return slices.ContainsFunc(since, func(m chat.Message) bool { return m.Role == chat.RoleUser || m.ToolCallID == call.ID })
	})
}

// endsLoop marks the message of a result with EndLoop. It is kept in the
// message so that routers see it, after a restart too.
const endsLoop = `"ends_loop":true`

// LoopEnded reports whether a tool in the latest round asked to end the loop.
func (s *State) LoopEnded() bool {
	results := s.sinceReply()
	for i := range results {
		if bytes.Contains(results[i].Extra, []byte(endsLoop)) {
			return true
		}
	}
	return false
}

// sinceReply returns the messages after the model's latest.
func (s *State) sinceReply() chat.Messages {
	start := len(s.Messages)
	for start > 0 && s.Messages[start-1].Role != chat.RoleAssistant {
		start--
	}
	return s.Messages[start:]
}

// answered reports whether the conversation ends with the model's answer.
func (s *State) answered() bool {
	n := len(s.Messages)
	return n > 0 && s.Messages[n-1].Role == chat.RoleAssistant && len(s.Messages[n-1].ToolCalls) == 0
}
