package chat

import (
	"slices"

	"github.com/gyregraph/gyre/internal/state"
)

// Messages is a conversation. As a field of a graph's state it has a reducer:
// an appended message replaces the one with the same ID, or else goes at the
// end, and [Remove] and [RemoveAll] delete.
type Messages []Message

// KeyedList tells the engine to merge messages by ID.
func (Messages) KeyedList() state.Keyed {
	return state.KeyedBy(state.Keys[Message]{
		Key:     func(m *Message) *string { return &m.ID },
		Removes: func(m *Message) bool { return m.Role == RoleRemove },
	})
}

// Remove returns a marker that, when appended, deletes the message with this ID.
func Remove(id string) Message { return Message{Role: RoleRemove, ID: id} }

// RemoveAll returns a marker that, when appended, deletes everything before it.
func RemoveAll() Message { return Remove(state.All) }

// Last returns the newest message, or a zero one if there are none.
func (ms Messages) Last() Message {
	if len(ms) == 0 {
		return Message{}
	}
	return ms[len(ms)-1]
}

// KeepLast returns the system messages that open the conversation and its last
// n others. It keeps more if that would part a tool result from its call.
func (ms Messages) KeepLast(n int) Messages {
	system := 0
	for system < len(ms) && ms[system].Role == RoleSystem {
		system++
	}
	start := system + ms[system:].Boundary(len(ms)-system-max(n, 0))
	switch system {
	case start:
		return ms
	case 0:
		return ms[start:]
	}
	return slices.Concat(ms[:system], ms[start:])
}

// Boundary returns the last index, not above i, at which the conversation can
// be cut without parting a tool result from its call.
func (ms Messages) Boundary(i int) int {
	cut := min(max(i, 0), len(ms))
	if ms[cut:].valid() {
		return cut
	}
	unmatched := map[string]bool{} // results from the cut on whose call is further back
	for at := len(ms) - 1; at >= 0 && (at >= cut || len(unmatched) > 0); at-- {
		if m := &ms[at]; m.Role == RoleTool && at >= cut {
			unmatched[m.ToolCallID] = true
		}
		for _, call := range ms[at].ToolCalls {
			if !unmatched[call.ID] {
				continue
			}
			for ; cut > at; cut-- {
				if m := &ms[cut-1]; m.Role == RoleTool {
					unmatched[m.ToolCallID] = true
				}
			}
		}
		for _, call := range ms[at].ToolCalls {
			delete(unmatched, call.ID)
		}
	}
	return cut
}
