package otelgyre

import (
	"cmp"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/codec"
)

// A message is in the conventions' JSON form.
type message struct {
	Role   string `json:"role"`
	Parts  []part `json:"parts"`
	Finish string `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	MIMEType  string `json:"mime_type,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments any    `json:"arguments,omitzero"` // JSON, or text that a model took for it
	Response  any    `json:"response,omitzero"`
}

var (
	roles    = map[chat.Role]string{chat.RoleUser: "user", chat.RoleAssistant: "assistant"}
	finishes = map[chat.Finish]string{chat.FinishToolCalls: "tool_call", chat.FinishRefusal: "content_filter"}
)

func requestContent(req chat.Request) []attribute.KeyValue {
	messages := make([]message, len(req.Messages))
	for i, m := range req.Messages {
		messages[i] = convert(m)
	}
	attrs := []attribute.KeyValue{asJSON(semconv.GenAIInputMessagesKey, messages)}
	if req.System != "" {
		attrs = append(attrs, asJSON(semconv.GenAISystemInstructionsKey, convert(chat.System(req.System)).Parts))
	}
	return attrs
}

func replyContent(reply chat.Message, err error) attribute.KeyValue {
	finish := chat.FinishStop
	switch {
	case reply.Response != nil && reply.Response.Finish != "":
		finish = reply.Response.Finish
	case err != nil:
		finish = chat.FinishError
	case len(reply.ToolCalls) > 0:
		finish = chat.FinishToolCalls
	}
	return asJSON(semconv.GenAIOutputMessagesKey, []message{{"assistant", convert(reply).Parts, cmp.Or(finishes[finish], string(finish))}})
}

// convert leaves out signatures, and the data and addresses of attachments.
func convert(m chat.Message) message {
	out := message{Role: cmp.Or(roles[m.Role], string(m.Role)), Parts: []part{}}
	if m.Role == chat.RoleTool {
		out.Parts = append(out.Parts, part{Type: "tool_call_response", ID: m.ToolCallID, Response: validText(m.Text())})
		return out
	}
	for _, b := range m.Content() {
		switch {
		case b.Type == chat.BlockImage, b.Type == chat.BlockFile:
			out.Parts = append(out.Parts, part{Type: "attachment", MIMEType: b.MIMEType})
		case b.Text != "":
			out.Parts = append(out.Parts, part{Type: string(b.Type), Content: validText(b.Text)})
		}
	}
	for _, call := range m.ToolCalls {
		args := validText(call.Args)
		p := part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: args}
		if json.Valid([]byte(args)) {
			p.Arguments = json.RawMessage(args)
		}
		out.Parts = append(out.Parts, p)
	}
	return out
}

func asJSON(key attribute.Key, value any) attribute.KeyValue {
	data, err := codec.Marshal(value)
	if err != nil {
		return key.String("not recorded: " + err.Error())
	}
	return key.String(string(data))
}

// validText mends text, since one invalid string fails the export of a whole batch.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
