// Package approval holds the question that is asked before a tool runs, and its
// answer. Package tool asks it, and package middleware documents both for users.
package approval

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Request is the value of the question.
type Request struct {
	Tool    string          `json:"tool"`
	CallID  string          `json:"call_id"`
	Args    json.RawMessage `json:"args"`
	Preview string          `json:"preview,omitempty"`
	Error   string          `json:"error,omitempty"`
}

// The decisions.
const (
	Approved = "approve"
	Edited   = "edit"
	Rejected = "reject"
)

// An Answer is what a person made of a [Request].
type Answer struct {
	Decision string          `json:"decision"`
	Args     json.RawMessage `json:"args,omitempty"`
	Reason   string          `json:"reason,omitempty"`
}

// JSONSchema describes an answer. It must not change, since a question that is
// waiting would be asked anew.
func (Answer) JSONSchema() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type: "object",
		Properties: map[string]*jsonschema.Schema{
			"decision": {Type: "string", Enum: []any{Approved, Edited, Rejected}},
			"args":     {Type: "object", Description: "With edit: all the arguments to use instead."},
			"reason":   {Type: "string", Description: "With edit or reject: for the model to read."},
		},
		PropertyOrder:        []string{"decision", "args", "reason"},
		Required:             []string{"decision"},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
		If: &jsonschema.Schema{
			Properties: map[string]*jsonschema.Schema{"decision": {Const: new(any(Edited))}},
			Required:   []string{"decision"},
		},
		Then: &jsonschema.Schema{Required: []string{"args"}},
	}
}
