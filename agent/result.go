package agent

import (
	"encoding/json"

	"github.com/google/uuid"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// marks are what an agent notes on a tool's message, as members of its Extra.
// There routers see them, after a restart too, and no model does.
type marks struct {
	// EndsLoop is the result's EndLoop.
	EndsLoop bool `json:"ends_loop,omitzero"`

	// Artifact is the whole text of a result that was cut. It is LangChain's
	// member for what a model is not sent, so other programs put any value there.
	Artifact any `json:"artifact,omitzero"`

	// Args is the result's EditedArgs.
	Args json.RawMessage `json:"args,omitzero"`

	// Unfinished marks a placeholder, and says how far its call got.
	Unfinished progress `json:"unfinished,omitzero"`
}

type progress string

const (
	notRun      progress = "not_run"
	interrupted progress = "interrupted"
)

func marksOf(m *chat.Message) marks {
	if m.Role != chat.RoleTool || len(m.Extra) == 0 {
		return marks{}
	}
	var found marks
	if err := codec.Unmarshal(m.Extra, &found); err != nil {
		return marks{} // someone else's members, which happen to have these names
	}
	return found
}

func (k marks) putOn(m *chat.Message) {
	if k.EndsLoop || k.Artifact != nil || k.Args != nil || k.Unfinished != "" {
		m.Extra, _ = codec.Marshal(k) // its text is valid, as Result.Cut leaves it
	}
}

// placeholder returns the message that answers a call which was left
// unfinished. It is only ever a provisional update, so it enters the conversation
// when a new turn or an edit drops the call. If the call runs after all, its
// result takes the placeholder's ID, and so its place.
func placeholder(replyID string, call chat.ToolCall, got progress) chat.Message {
	reason := "this call did not run: the conversation moved on while it was waiting."
	if got == interrupted {
		reason = "this call has no result: it was interrupted, and may or may not have taken effect."
	}
	m := call.Failure(reason)
	m.ID = placeholderID(replyID, call)
	marks{Unfinished: got}.putOn(&m)
	return m
}

func placeholderID(replyID string, call chat.ToolCall) string {
	return uuid.NewSHA1(uuid.Nil, []byte(replyID+"\x00"+call.ID)).String()
}

func isPlaceholder(m *chat.Message) bool { return m.IsError && marksOf(m).Unfinished != "" }

// placeholderFor returns the placeholder that the conversation has for a call of
// the latest reply, or nil.
func (s *State) placeholderFor(callID string) *chat.Message {
	since := s.sinceReply()
	for i := range since {
		if since[i].ToolCallID == callID && isPlaceholder(&since[i]) {
			return &since[i]
		}
	}
	return nil
}
