package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

// retries reports whether the client answers a form by repeating its call.
func (c *call) retries() bool { return c.request.ProtocolVersion() >= "2026-07-28" }

// forms returns one for each question that the client can put to its user. Over
// HTTP, nothing is known of what a client of 2025 can do.
func (c *call) forms(questions []gyre.Question) sdk.InputRequestMap {
	can := c.request.ClientCapabilities()
	if can == nil || can.Elicitation == nil || can.Elicitation.Form == nil && can.Elicitation.URL != nil {
		return nil
	}
	forms := sdk.InputRequestMap{}
	for _, q := range questions {
		if q.Role == "" {
			forms[q.ID] = &sdk.ElicitParams{Mode: "form", Message: bridge.Prompt(q), RequestedSchema: newForm(q).schema()}
		}
	}
	return forms
}

// elicit asks a client that keeps a connection open.
func (c *call) elicit(ctx context.Context, forms sdk.InputRequestMap) (sdk.InputResponseMap, error) {
	responses := sdk.InputResponseMap{}
	for _, id := range slices.Sorted(maps.Keys(forms)) {
		response, err := c.request.Session.Elicit(ctx, forms[id].(*sdk.ElicitParams))
		if err != nil {
			return nil, err
		}
		responses[id] = response
	}
	return responses, nil
}

// respond passes on what the user did with the forms. Declining rejects a call,
// and withdraws any other question. It returns no run if they only closed them.
func (c *call) respond(ctx context.Context, responses sdk.InputResponseMap) (*server.Run, error) {
	head, err := c.conversation.State(ctx)
	if err != nil {
		return nil, err
	}
	answers := map[string]any{}
	declined := false
	for id, response := range responses {
		q, err := bridge.Waiting(head.Questions, id)
		if err != nil {
			return nil, err
		}
		result, ok := response.(*sdk.ElicitResult)
		switch {
		case !ok || result == nil:
			return nil, bridge.Invalid("the response to question %s is not that of a form", id)
		case result.Action == "accept":
			answers[id], err = newForm(q).read(result.Content)
			if err != nil {
				return nil, err
			}
		case result.Action == "decline" && approval.RequestIn(q.Value, q.Schema) != nil:
			answers[id] = approval.Answer{Decision: approval.Rejected}
		case result.Action == "decline":
			declined = true
		}
	}
	switch {
	case len(answers) > 0:
		return c.conversation.Answer(ctx, answers, server.Request{})
	case declined:
		return c.conversation.Withdraw(ctx, head.ID)
	}
	return nil, nil //nolint:nilnil // as documented
}

// A form asks a question in the flat fields that MCP allows. It has one for each
// member of an object, and else one for the whole answer. What is nested is typed as JSON.
type form struct {
	question gyre.Question
	answer   jsonschema.Schema
}

const wholeAnswer = "answer"

func newForm(q gyre.Question) *form {
	f := &form{question: q}
	_ = codec.Unmarshal(q.Schema, &f.answer) // without it, any text is taken
	return f
}

func (f *form) schema() *jsonschema.Schema {
	if len(f.answer.Properties) == 0 {
		return &jsonschema.Schema{Type: "object", Properties: properties{wholeAnswer: fieldFor(&f.answer)}, Required: []string{wholeAnswer}}
	}
	fields := properties{}
	for name, member := range f.answer.Properties {
		fields[name] = fieldFor(member)
	}
	return &jsonschema.Schema{Type: "object", Properties: fields, Required: f.answer.Required}
}

func isFlat(s *jsonschema.Schema) bool {
	return slices.Contains([]string{"string", "number", "integer", "boolean"}, s.Type)
}

func fieldFor(s *jsonschema.Schema) *jsonschema.Schema {
	if !isFlat(s) {
		return &jsonschema.Schema{Type: "string", Title: "Text or JSON", Description: s.Description}
	}
	field := &jsonschema.Schema{Type: s.Type, Description: s.Description}
	if s.Type == "string" {
		field.Enum = s.Enum
	}
	return field
}

func (f *form) read(filled map[string]any) (any, error) {
	if len(f.answer.Properties) == 0 {
		text, isText := filled[wholeAnswer].(string)
		if !isText || isFlat(&f.answer) {
			return filled[wholeAnswer], nil
		}
		return bridge.ReadAnswer(f.question, text)
	}
	answer := map[string]any{}
	for name, value := range filled {
		text, isText := value.(string)
		member := f.answer.Properties[name]
		switch {
		case !isText || member == nil || isFlat(member):
			answer[name] = value
		case json.Valid([]byte(text)) && !slices.Contains(member.Types, "string"):
			answer[name] = json.RawMessage(text)
		case text != "":
			answer[name] = text
		}
	}
	return answer, nil
}
