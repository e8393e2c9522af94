package events

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
)

// An Outcome says how a run ended. The names in the tags are the stored format.
type Outcome struct {
	Status     ledger.RunStatus `json:"status"`
	Checkpoint string           `json:"checkpoint,omitzero"` // where it left the thread
	Paused     bool             `json:"paused,omitzero"`
	Questions  []Question       `json:"interrupts,omitzero"`
	Failure    *Failure         `json:"failure,omitzero"`
	Reason     string           `json:"reason,omitzero"` // given for cancelling it
}

// A Question is one that waits for its answer.
type Question struct {
	ID       string          `json:"id"`
	Value    json.RawMessage `json:"value"`
	Schema   json.RawMessage `json:"schema,omitzero"`
	Deadline time.Time       `json:"deadline,omitzero"`
	Refused  string          `json:"refused,omitzero"`
	// Role is that of whoever may answer, and Asked is set along with it.
	Role  string    `json:"role,omitzero"`
	Asked time.Time `json:"asked,omitzero"`
	// Namespace is that of the subgraph that asks. Only an [Outcome] has it.
	Namespace []string `json:"namespace,omitzero"`
}

// QuestionsOf converts the engine's questions.
func QuestionsOf(asked []gyre.Question) []Question {
	var questions []Question
	for _, q := range asked {
		question := Question{ID: q.ID, Value: q.Value, Schema: q.Schema, Deadline: q.Deadline.UTC(), Refused: q.Refused}
		if q.Role != "" {
			question.Role = q.Role
			question.Asked = q.Asked.UTC()
		}
		questions = append(questions, question)
	}
	return questions
}

// A Failure is a run's error as callers see it.
type Failure struct {
	Kind    FailureKind `json:"error"`
	Message string      `json:"message"`
	// ForUser is what a user is told in place of the Message, if anything but an id.
	ForUser string `json:"for_user,omitzero"`
}

// A FailureKind tells apart the failures that a caller can do something about.
type FailureKind string

// The kinds of failure.
const (
	OtherFailure FailureKind = "other"
	StepLimit    FailureKind = "step_limit"   // the run took too many steps
	NoQuestion   FailureKind = "no_question"  // its answer had nobody waiting for it
	BadUpdate    FailureKind = "bad_update"   // writes conflicted, or a reducer refused one
	Withdrawn    FailureKind = "withdrawn"    // it was rolled back, or cancelled before it began
	Incompatible FailureKind = "incompatible" // the graph does not fit the thread, so the run still waits
)

// FailureOf describes an error.
func FailureOf(err error) *Failure {
	failure := &Failure{Kind: OtherFailure, Message: strings.ToValidUTF8(err.Error(), "\uFFFD")}
	switch {
	case errors.Is(err, gyre.ErrStepLimit):
		failure.Kind = StepLimit
		failure.ForUser = gyre.ErrStepLimit.Error()
	case errors.Is(err, gyre.ErrIncompatible):
		failure.Kind = Incompatible
	case errors.Is(err, gyre.ErrNoQuestion):
		failure.Kind = NoQuestion
		failure.ForUser = gyre.ErrNoQuestion.Error()
	case errors.Is(err, gyre.ErrConflict), errors.Is(err, gyre.ErrReducer):
		failure.Kind = BadUpdate
	}
	if public, ok := errors.AsType[*gyre.UserError](err); ok {
		failure.ForUser = strings.ToValidUTF8(public.Error(), "\uFFFD")
	}
	return failure
}
