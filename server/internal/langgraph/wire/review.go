package wire

import (
	"encoding/json"
	"strings"

	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/events"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// This file gives an approval the shapes of LangChain's review of tool calls.
//
// Its pages send decisions without saying which interrupt they are for. So the
// decisions go to the approvals in order, and only the first that waits offers any.

type actionRequest struct {
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description,omitzero"`
}

type reviewConfig struct {
	Name    string   `json:"action_name"`
	Allowed []string `json:"allowed_decisions"`
}

// firstApproval returns the id of the first question that asks for one, or "".
func firstApproval(questions []events.Question) string {
	for _, q := range questions {
		if approval.RequestIn(q.Value, q.Schema) != nil {
			return q.ID
		}
	}
	return ""
}

// withReview returns a question's value, with more members if it asks for an approval.
func withReview(q *events.Question, first bool) json.RawMessage {
	call := approval.RequestIn(q.Value, q.Schema)
	if call == nil {
		return q.Value
	}
	action := actionRequest{Name: call.Tool, Args: call.Args, Description: strings.TrimSpace(call.Error + "\n" + call.Preview)}
	config := reviewConfig{Name: call.Tool, Allowed: []string{}}
	if first {
		config.Allowed = []string{approval.Approved, approval.Edited, approval.Rejected}
	}
	value, err := codec.Marshal(struct {
		*approval.Request
		Actions []actionRequest `json:"action_requests"`
		Configs []reviewConfig  `json:"review_configs"`
	}{call, []actionRequest{action}, []reviewConfig{config}})
	if err != nil {
		return q.Value
	}
	return value
}

// A Decision is what a reviewer made of one call.
type Decision struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Edited  struct {
		Name string         `json:"name"`
		Args rawjson.Object `json:"args"`
	} `json:"edited_action"`
}

// Decisions returns those in an answer, or none if it has another shape.
func Decisions(answer json.RawMessage) []Decision {
	var review struct {
		Decisions []Decision `json:"decisions"`
	}
	if codec.Unmarshal(answer, &review) != nil {
		return nil
	}
	return review.Decisions
}

// Answer translates the decision about a call.
func (d *Decision) Answer(call *approval.Request) (json.RawMessage, error) {
	if d.Type != approval.Edited {
		return codec.Marshal(approval.Answer{Decision: d.Type, Reason: d.Message})
	}
	if d.Edited.Name != call.Tool || d.Edited.Args == nil {
		return nil, fault.Invalid("Answers", "an edit needs args, and the name of the tool that waits, %q", call.Tool)
	}
	// A page's fields hold text, also for arguments that were of another type.
	args := rawjson.Merge(d.Edited.Args)
	for name, was := range rawjson.Members(call.Args) {
		if text := d.Edited.Args.Text(name); was[0] != '"' && json.Valid([]byte(text)) {
			args[name] = json.RawMessage(text)
		}
	}
	edited, err := codec.Marshal(args)
	if err != nil {
		return nil, fault.Invalid("Answers", "%v", err)
	}
	return codec.Marshal(approval.Answer{Decision: d.Type, Args: edited, Reason: d.Message})
}
