package agui

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// A turn compares what a front end sent with its conversation, to find what it wants.
type turn struct {
	graph        *server.Graph
	conversation *server.Conversation
	in           *input
	sent         chat.Messages

	head   gyre.Snapshot[json.RawMessage]
	stored bridge.State
	known  map[string]bool // the ids of the stored messages

	// added holds the messages that the run adds after the stored ones, if it only does that.
	added chat.Messages
}

func newTurn(ctx context.Context, client *server.Client, graph *server.Graph, in *input) (t *turn, err error) {
	t = &turn{graph: graph, conversation: client.Conversation(graph.Name, in.ThreadID), in: in, known: map[string]bool{}}
	for _, m := range in.Messages {
		if m.Role == "reasoning" || m.Role == "activity" {
			continue
		}
		if chatRoles[m.Role] == "" || m.ID == "" {
			return nil, bridge.Invalid("messages: each needs an id and a known role, and one has %.40q and %.40q", m.ID, m.Role)
		}
		converted, err := m.toChat()
		if err != nil {
			return nil, err
		}
		t.sent = append(t.sent, converted)
	}
	t.head, err = t.conversation.State(ctx)
	if err != nil {
		return nil, err
	}
	t.stored, err = bridge.Split(graph, t.head.State)
	if err != nil {
		return nil, err
	}
	for _, m := range t.stored.Messages {
		t.known[m.ID] = true
	}
	return t, nil
}

// start returns no run for a front end that only has to be shown how things stand.
func (t *turn) start(ctx context.Context, key string) (*server.Run, error) {
	answers, withdraws, err := t.answers()
	if err != nil {
		return nil, err
	}
	changes, err := t.changes()
	if err != nil {
		return nil, err
	}
	said := t.said()
	if len(said) > 0 {
		changes["messages"] = said
	}
	request := server.Request{Key: key, Live: true, Settings: map[string]any{setting: t.in.Front}}
	if len(changes) > 0 {
		request.Input = changes
	}
	switch {
	case len(answers) > 0:
		return t.conversation.Answer(ctx, answers, request)
	case withdraws && len(said) == 0:
		return t.conversation.Withdraw(ctx, t.head.ID)
	case t.head.ID == "" && t.graph.Chat:
		return t.open(ctx, request, changes)
	}
	if replaced, with := t.edited(said); replaced != "" {
		if err := t.branch(ctx, &request, replaced, with); err != nil {
			return nil, err
		}
	}
	if request.Input == nil {
		return t.goOn(ctx, request)
	}
	if request.From == "" {
		t.added = said
	}
	return t.conversation.Start(ctx, request)
}

// goOn starts the run that a front end means when it has nothing new, if there is one.
func (t *turn) goOn(ctx context.Context, request server.Request) (*server.Run, error) {
	waits := len(t.head.Questions)+len(t.head.Signals) > 0 || !t.head.Due.IsZero()
	last := t.sent.Last()
	onlyLoads := t.graph.Chat && len(t.sent) == 0
	switch {
	case waits || onlyLoads || len(t.in.Resume) > 0:
		return nil, nil //nolint:nilnil // as documented
	case t.graph.Entrypoint:
		request.Input = t.in.State
	case len(t.head.Next) > 0: // it failed or was stopped, and goes on
	case !t.graph.Chat:
		request.Input = struct{}{}
	case last.Role != chat.RoleUser:
		return nil, nil //nolint:nilnil // as documented
	default: // the replies to that message were dropped
		at, _, err := t.turnOf(ctx, last.ID)
		if at == "" {
			return nil, err
		}
		request.From = at
	}
	return t.conversation.Start(ctx, request)
}

// open begins a chat with the history that the front end has, if the caller may write others' messages.
func (t *turn) open(ctx context.Context, request server.Request, changes map[string]any) (*server.Run, error) {
	if len(changes) == 0 { // a page that has just loaded gives a model nothing to reply to
		return nil, nil //nolint:nilnil // as for start
	}
	request.Input = changes
	changes["messages"] = append(chat.Messages{}, t.sent...)
	run, err := t.conversation.Start(ctx, request)
	if refusal, ok := errors.AsType[*server.Refusal](err); ok && refusal.Status == http.StatusForbidden {
		changes["messages"] = t.said()
		return t.conversation.Start(ctx, request)
	}
	return run, err
}

// said returns what the person has written since the last message that the conversation has.
// Earlier ones that it lacks were trimmed or summarized.
func (t *turn) said() chat.Messages {
	said := chat.Messages{}
	for _, m := range slices.Backward(t.sent) {
		if t.known[m.ID] || !t.graph.Chat {
			break
		}
		if m.Role == chat.RoleUser {
			said = append(said, m)
		}
	}
	slices.Reverse(said)
	return said
}

// answers reads the resumptions, and the results of the front end's tools. A
// question that is cancelled withdraws the turn, unless others are answered.
func (t *turn) answers() (answers map[string]any, withdraws bool, err error) {
	answers = t.results()
	var cancelled []gyre.Question
	for _, r := range t.in.Resume {
		q, err := bridge.Waiting(t.head.Questions, r.InterruptID)
		switch {
		case r.Status == "cancelled" && err != nil: // it is gone already
		case r.Status == "cancelled":
			cancelled = append(cancelled, q)
		case r.Status != "resolved":
			return nil, false, bridge.Invalid("resume: the status %.40q is neither resolved nor cancelled", r.Status)
		case err != nil:
			return nil, false, err
		default:
			answers[q.ID] = r.Payload
		}
	}
	if len(answers) == 0 {
		return nil, len(cancelled) > 0, nil
	}
	for _, q := range cancelled {
		if approval.RequestIn(q.Value, q.Schema) != nil {
			answers[q.ID] = approval.Answer{Decision: approval.Rejected}
		}
	}
	return answers, false, nil
}

// results answers the questions of the front end's tools with their messages. Any other tool message is ignored.
func (t *turn) results() map[string]any {
	answers := map[string]any{}
	for question, call := range pairCalls(t.head.Questions, t.calls()) {
		for _, m := range t.sent {
			if m.Role == chat.RoleTool && m.ToolCallID == call {
				answers[question] = frontResult{Message: m}
			}
		}
	}
	return answers
}

// calls lists the calls that either side knows of. Only the front end has those of a subgraph that waits.
func (t *turn) calls() []chat.ToolCall {
	var calls []chat.ToolCall
	for _, m := range t.stored.Messages {
		calls = append(calls, m.ToolCalls...)
	}
	for _, m := range t.sent {
		if !t.known[m.ID] {
			calls = append(calls, m.ToolCalls...)
		}
	}
	return calls
}
