package a2a

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// messageKey names a run's metadata that holds the id of its message.
const messageKey = "a2a_message_id"

// send begins a task, or answers one that waits.
func (h *handler) send(ctx context.Context, request *sdk.SendMessageRequest, live bool) (*task, error) {
	if err := h.checkVersion(); err != nil {
		return nil, err
	}
	m := request.Message
	if m == nil || m.ID == "" || m.Role != sdk.MessageRoleUser || len(m.Parts) == 0 || slices.Contains(m.Parts, nil) {
		return nil, bridge.Invalid("message: needs a messageId, the role ROLE_USER and parts")
	}
	if request.Config != nil && request.Config.PushConfig != nil {
		return nil, sdk.NewError(sdk.ErrPushNotificationNotSupported, "this agent sends no push notifications")
	}
	order := server.Request{Live: live, Metadata: map[string]string{messageKey: m.ID}}
	if m.TaskID != "" {
		return h.answer(ctx, m, order)
	}
	var err error
	order.Input, err = h.inputOf(readParts(m.Parts))
	if err != nil {
		return nil, err
	}
	if m.ContextID != "" { // then the same message is the same task
		whole, err := json.Marshal(m)
		if err != nil {
			return nil, err
		}
		order.Key = fmt.Sprintf("a2a %q %s", h.graph.Name, whole)
	}
	run, err := h.client.Conversation(h.graph.Name, cmp.Or(m.ContextID, uid.New())).Start(ctx, order)
	if err != nil {
		return nil, err
	}
	t := h.newTask(run)
	return t, t.catchUp(ctx)
}

// parts are those of a message, by kind.
type parts struct {
	text  string
	files []chat.Block
	data  []any
}

func readParts(all sdk.ContentParts) parts {
	var p parts
	var texts []string
	for _, part := range all {
		switch content := part.Content.(type) {
		case sdk.Text:
			texts = append(texts, string(content))
		case sdk.Data:
			p.data = append(p.data, content.Value)
		case sdk.URL:
			p.files = append(p.files, bridge.Attachment(part.MediaType, part.Filename, string(content), ""))
		case sdk.Raw:
			p.files = append(p.files, bridge.Attachment(part.MediaType, part.Filename, "", base64.StdEncoding.EncodeToString(content)))
		}
	}
	p.text = strings.Join(texts, "\n")
	return p
}

// inputOf takes text and files as a chat's next message, and data as input.
func (h *handler) inputOf(p parts) (any, error) {
	speaks := p.text != "" || p.files != nil
	if h.graph.Entrypoint && len(p.data) == 1 && !speaks {
		return p.data[0], nil
	}
	if h.graph.Input.Type == "string" && p.files == nil && p.data == nil {
		return p.text, nil
	}
	if speaks && !h.graph.Chat {
		fields := slices.Sorted(maps.Keys(h.graph.Input.Properties))
		return nil, sdk.NewError(sdk.ErrUnsupportedContentType, fmt.Sprintf("this agent takes a data part, with the fields %q", fields))
	}
	input := map[string]any{}
	for _, data := range p.data {
		fields, ok := data.(map[string]any)
		if !ok {
			return nil, bridge.Invalid("a data part must be an object of the graph's input fields")
		}
		maps.Copy(input, fields)
	}
	if speaks {
		input["messages"] = chat.Messages{chat.User(p.text, p.files...)}
	}
	return input, nil
}

func (h *handler) answer(ctx context.Context, m *sdk.Message, order server.Request) (*task, error) {
	t, err := h.find(ctx, m.TaskID)
	if err != nil {
		return nil, err
	}
	if m.ContextID != "" && m.ContextID != t.first.Conversation {
		return nil, bridge.Invalid("the task is not in the context %.80q", m.ContextID)
	}
	if t.state() != sdk.TaskStateInputRequired {
		return nil, sdk.NewError(sdk.ErrUnsupportedOperation, "the task waits for no input: send the message without a taskId")
	}
	answers, err := answersOf(readParts(m.Parts), t.last.Questions)
	if err != nil {
		return nil, err
	}
	t.last, err = t.conversation.Answer(ctx, answers, order)
	return t, err
}

// answersOf takes a data part {"answers": {ID: ANSWER}}, or else the message as the answer to the first question.
func answersOf(p parts, questions []gyre.Question) (map[string]any, error) {
	first := questions[0]
	if len(p.data) == 0 {
		answer, err := bridge.ReadAnswer(first, p.text)
		return map[string]any{first.ID: answer}, err
	}
	fields, _ := p.data[0].(map[string]any)
	byID, _ := fields["answers"].(map[string]any)
	if slices.ContainsFunc(questions, func(q gyre.Question) bool { _, named := byID[q.ID]; return named }) {
		return byID, nil
	}
	return map[string]any{first.ID: p.data[0]}, nil
}
