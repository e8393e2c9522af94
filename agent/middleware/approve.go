package middleware

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/tool"
)

// An ApprovalRequest is the value of the question that [Approve] asks.
type ApprovalRequest struct {
	Tool   string          `json:"tool"`
	CallID string          `json:"call_id"`
	Args   json.RawMessage `json:"args"`
	Error  string          `json:"error,omitempty"` // why the tool refused an edit, if the question is asked again
}

// An Approval answers an [ApprovalRequest].
type Approval struct {
	Decision Decision        `json:"decision"`
	Args     json.RawMessage `json:"args,omitempty"`   // with Edited: all the arguments to use instead
	Reason   string          `json:"reason,omitempty"` // with Edited or Rejected: for the model to read
}

// A Decision is what a person made of a call.
type Decision string

// The decisions.
const (
	Approved Decision = "approve"
	Edited   Decision = "edit"
	Rejected Decision = "reject"
)

// JSONSchema describes an approval to whoever is asked for one.
func (Approval) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type: "object",
		Properties: map[string]*jsonschema.Schema{
			"decision": {Type: "string", Enum: []any{string(Approved), string(Edited), string(Rejected)}},
			"args":     {Type: "object", Description: "With edit: all the arguments to use instead."},
			"reason":   {Type: "string", Description: "With edit or reject: for the model to read."},
		},
		PropertyOrder:        []string{"decision", "args", "reason"},
		Required:             []string{"decision"},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		If:                   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{"decision": {Const: new(any(string(Edited)))}}, Required: []string{"decision"}},
		Then:                 &jsonschema.Schema{Required: []string{"args"}},
	}
}

// Approve pauses before each call of the named tools, or of any tool if none is
// named, with an [ApprovalRequest] that takes an [Approval]. Other calls of the
// round go ahead. Nobody is asked about arguments that the tool would refuse,
// and an edit that it would refuse leads to the question being asked again.
//
// The agent must run on a thread.
func Approve(tools ...string) agent.Middleware {
	guarded := selection(slices.Clone(tools))
	return agent.Middleware{
		Check: guarded.check,
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			if !guarded.has(call.Name) {
				return next(ctx, call)
			}
			if err := call.Tool.CheckArgs(call.Args); err != nil {
				return tool.Result{}, err
			}
			approval, err := askApproval(ctx, call)
			if err != nil {
				return tool.Result{}, tool.Fatal(err)
			}
			return approval.apply(ctx, call, next)
		},
	}
}

func askApproval(ctx context.Context, call agent.ToolCall) (Approval, error) {
	request := ApprovalRequest{Tool: call.Name, CallID: call.ID, Args: json.RawMessage(cmp.Or(call.Args, "{}"))}
	for {
		approval, err := gyre.Interrupt[Approval](ctx, request)
		if err != nil || approval.Decision != Edited {
			return approval, err
		}
		if err := call.Tool.CheckArgs(string(approval.Args)); err != nil {
			request.Error = err.Error()
			continue
		}
		approval.Args, err = codec.Marshal(approval.Args) // without the spacing
		return approval, err
	}
}

func (a Approval) apply(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	switch a.Decision {
	case Approved:
		return next(ctx, call)
	case Edited:
		call.Args = string(a.Args)
		// The model's own message keeps its arguments, which may be signed.
		note := strings.TrimSpace(fmt.Sprintf("A person changed the arguments to %s. %s", call.Args, a.Reason))
		result, err := next(ctx, call)
		if err != nil {
			return result, fmt.Errorf("%w\n%s", err, note)
		}
		result.Text = note + "\n" + result.Text
		return result, nil
	default:
		return tool.Failure(strings.TrimSpace("a person rejected this call, so it did not run. " + a.Reason)), nil
	}
}
