package agui

import (
	"context"
	"reflect"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// The protocol has no request to edit a message or to ask for another reply. A front end
// drops what followed, and runs again. The conversation then branches at that turn.

// edited returns the id of the person's message that the front end has replaced, or "",
// and what takes its place. It has either changed its last message, or written a
// new one where the conversation has another.
func (t *turn) edited(said chat.Messages) (replaced string, with chat.Messages) {
	for _, sent := range slices.Backward(t.sent) {
		if !t.known[sent.ID] {
			continue
		}
		at := slices.IndexFunc(t.stored.Messages, func(m chat.Message) bool { return m.ID == sent.ID })
		if len(said) > 0 {
			return firstSaid(t.stored.Messages[at+1:]), said
		}
		stored := &t.stored.Messages[at]
		isLast := sent.ID == t.sent.Last().ID
		if isLast && stored.Role == chat.RoleUser && sent.Role == chat.RoleUser && !sameContent(stored, &sent) {
			return sent.ID, chat.Messages{sent}
		}
		break
	}
	return "", nil
}

func firstSaid(messages chat.Messages) (id string) {
	for _, m := range messages {
		if m.Role == chat.RoleUser {
			return m.ID
		}
	}
	return ""
}

// sameContent compares two messages as a front end has them.
func sameContent(a, b *chat.Message) bool { return reflect.DeepEqual(contentOf(a), contentOf(b)) }

// branch aims a request at the turn that a message began, with other messages in
// that one's place. It changes nothing if the conversation has no such turn.
func (t *turn) branch(ctx context.Context, request *server.Request, replaced string, with chat.Messages) error {
	at, before, err := t.turnOf(ctx, replaced)
	if at == "" {
		return err
	}
	input := t.plainFields()
	input["messages"] = append(before, with...)
	request.From = at
	request.Input = input
	return nil
}

// turnOf returns the checkpoint at which the turn began whose input has a message,
// or "" if there is none, and the messages that came before it in that input.
func (t *turn) turnOf(ctx context.Context, message string) (at string, before chat.Messages, err error) {
	ancestor := t.head.ID
	for position, err := range t.conversation.History(ctx) {
		if err != nil {
			return "", nil, err
		}
		if position.ID != ancestor { // it is on another branch
			continue
		}
		ancestor = position.Parent
		input := t.inputAt(&position)
		if i := slices.IndexFunc(input, func(m chat.Message) bool { return m.ID == message }); i >= 0 {
			return position.ID, input[:i], nil
		}
	}
	return "", nil, nil
}

// inputAt returns the messages with which a turn begins at a checkpoint, if one does.
func (t *turn) inputAt(position *gyre.Position) chat.Messages {
	if position.Source != checkpoint.SourceInput || len(position.Tasks) == 0 {
		return nil
	}
	writes, _ := position.Tasks[0].Writes.MarshalJSON() // what can't be read has no messages
	input, _ := bridge.Split(t.graph, writes)
	return input.Messages
}
