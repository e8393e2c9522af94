package middleware

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/tool"
)

// An ApprovalRequest is the value of the question that [Approve] and [tool.Approval] ask.
type ApprovalRequest struct {
	Tool    string          `json:"tool"`
	CallID  string          `json:"call_id"`
	Args    json.RawMessage `json:"args"`
	Preview string          `json:"preview,omitempty"` // what the call would do, if the tool has a [tool.Preview]
	Error   string          `json:"error,omitempty"`   // why the tool refused an edit, if the question is asked again
}

// This fails to compile if the documented request and the one that is asked differ.
var _ = approval.Request(ApprovalRequest{})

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
	Approved Decision = approval.Approved
	Edited   Decision = approval.Edited
	Rejected Decision = approval.Rejected
)

// JSONSchema describes an approval to whoever is asked for one.
func (Approval) JSONSchema() *jsonschema.Schema { return approval.Answer{}.JSONSchema() }

// Approve pauses before each call of the named tools, or of any tool if none is
// named, with an [ApprovalRequest] that takes an [Approval]. Other calls of the
// round go ahead. Nobody is asked about arguments that the tool would refuse,
// and an edit that it would refuse leads to the question being asked again.
//
// It also holds in the agents that this one's tools call. The agent must run on
// a thread. For a condition, a role or a deadline, see [tool.Approval].
func Approve(tools ...string) agent.Middleware {
	guarded := selection(slices.Clone(tools))
	return agent.Middleware{
		Check: guarded.check,
		Tool: func(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			ctx = tool.RequireApproval(ctx, guarded...)
			if !guarded.has(call.Name) {
				return next(ctx, call)
			}
			permit, err := call.Tool.Approve(ctx, call.State, call.ToolCall)
			if err != nil {
				return tool.Result{}, err
			}
			return permit.Run(func(t *tool.Tool, args string) (tool.Result, error) {
				call.Tool = t
				call.Args = args
				return next(ctx, call)
			})
		},
	}
}
