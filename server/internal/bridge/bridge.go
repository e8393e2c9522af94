// Package bridge holds what the protocols share in mapping their requests to
// graphs. Like them, it uses only the server's exported API.
package bridge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server"
)

// Invalid refuses a request for its content.
func Invalid(format string, args ...any) error {
	return &server.Refusal{Status: http.StatusUnprocessableEntity, Message: fmt.Sprintf(format, args...)}
}

// A State is a graph's state, with a chat's messages apart from the rest.
type State struct {
	Messages chat.Messages
	// Rest is the other fields or an entrypoint's output, or nil for a chat that has no others.
	Rest json.RawMessage
}

// Split takes a state or a node's writes apart.
func Split(graph *server.Graph, data json.RawMessage) (State, error) {
	if !graph.Chat {
		return State{Rest: data}, nil
	}
	var parts struct {
		Messages chat.Messages              `json:"messages"`
		Rest     map[string]json.RawMessage `json:",embed"` //nolint:staticcheck // it does not know the JSON library's option
	}
	if err := codec.Unmarshal(data, &parts); err != nil || len(parts.Rest) == 0 {
		return State{Messages: parts.Messages}, err
	}
	rest, err := codec.Marshal(parts.Rest)
	return State{Messages: parts.Messages, Rest: rest}, err
}

// Result reads the state that a run left.
func Result(ctx context.Context, graph *server.Graph, run *server.Run) (State, error) {
	var data json.RawMessage
	if err := run.Result(ctx, &data); err != nil {
		return State{}, err
	}
	return Split(graph, data)
}

// Replies returns what models have said since a person last spoke.
func (s State) Replies() chat.Messages {
	var replies chat.Messages
	for _, m := range slices.Backward(s.Messages) {
		if m.Role == chat.RoleUser {
			break
		}
		if m.Role == chat.RoleAssistant && m.Text() != "" {
			replies = append(replies, m)
		}
	}
	slices.Reverse(replies)
	return replies
}

// Prompt puts a question into words.
func Prompt(q gyre.Question) string {
	text := string(q.Value)
	_ = codec.Unmarshal(q.Value, &text) // any other value is shown as JSON
	lines := []string{text}
	if call := approval.RequestIn(q.Value, q.Schema); call != nil {
		lines = []string{fmt.Sprintf("Approve the call of %s with %s?", call.Tool, call.Args), call.Preview, call.Error}
	}
	if q.Refused != "" {
		lines = append(lines, "The last answer was refused: "+q.Refused)
	}
	if q.Role != "" {
		lines = append(lines, fmt.Sprintf("It is for someone with the role %q.", q.Role))
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// ReadAnswer returns the first reading of a person's text that a question takes.
func ReadAnswer(q gyre.Question, text string) (any, error) {
	aboutCall := approval.RequestIn(q.Value, q.Schema) != nil
	for _, reading := range approval.Readings(text, aboutCall) {
		if q.Check(reading) == nil {
			return reading, nil
		}
	}
	if aboutCall {
		return nil, Invalid(`%.80q is no answer: say yes, no and a reason, or edit and the arguments in JSON`, text)
	}
	return nil, Invalid("%.80q is no answer: it must fit the schema %s", text, q.Schema)
}

// Waiting returns the question with an id, or else a refusal.
func Waiting(questions []gyre.Question, id string) (gyre.Question, error) {
	at := slices.IndexFunc(questions, func(q gyre.Question) bool { return q.ID == id })
	if at < 0 {
		message := fmt.Sprintf("question %.80q does not wait: it is unknown, answered or past its deadline", id)
		return gyre.Question{}, &server.Refusal{Status: http.StatusConflict, Message: message}
	}
	return questions[at], nil
}

// Attachment returns a block for a file that is at a URL, or given in Base64.
func Attachment(mimeType, name, url, base64 string) chat.Block {
	block := chat.Block{Type: chat.BlockFile, MIMEType: mimeType, Filename: name, URL: url, Base64: base64}
	if strings.HasPrefix(mimeType, "image/") {
		block.Type = chat.BlockImage
	}
	return block
}

// RefuseRPC returns the JSON-RPC error for a refusal.
func RefuseRPC(refusal *server.Refusal) any {
	const parseError, invalidRequest, internalError = -32700, -32600, -32603
	switch {
	case refusal.Status >= http.StatusInternalServerError:
		return RPCError(internalError, refusal.Message)
	case refusal.Status == http.StatusBadRequest:
		return RPCError(parseError, refusal.Message)
	}
	return RPCError(invalidRequest, refusal.Message)
}

// RPCError is the body for a request that was refused before its id was read.
func RPCError(code int, message string) any {
	return map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": code, "message": message}}
}

// Only refuses a request with another method.
func Only(method string, w http.ResponseWriter, r *http.Request) error {
	if r.Method == method {
		return nil
	}
	w.Header().Set("Allow", method)
	return &server.Refusal{Status: http.StatusMethodNotAllowed, Message: "this address takes only " + method}
}
