package runs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/wire"
)

// ErrNoQuestion comes with the [wire.Fault] for an answer that nobody waits for.
var ErrNoQuestion = errors.New("no such question")

// aim checks the parts of a request that depend on where its thread stands.
//
// An answer is tied to its question here and not when its run starts. Otherwise
// an approval that was sent twice could also answer the question after it.
func (s *Service) aim(ctx context.Context, o *Order) error {
	r := &o.Request
	resumes := r.Command != nil && r.Command.Resumes()
	if !resumes && r.Checkpoint == "" {
		return nil
	}
	thread, err := s.Thread(ctx, o.Owner, o.Thread)
	if err != nil {
		return err
	}
	head, err := s.Snapshot(ctx, &thread, "")
	if err != nil {
		return err
	}
	switch {
	case r.Checkpoint == "":
	case r.Checkpoint == head.ID && (resumes || r.Input == nil && thread.Active == 0):
		// Clients name the head when they mean to go on. Going back to it
		// would discard its finished tasks and its questions.
		r.Checkpoint = ""
	case resumes:
		return errors.Join(wire.Conflict("command.resume: only the newest checkpoint has questions to answer"), ErrNoQuestion)
	default:
		_, err = s.Snapshot(ctx, &thread, r.Checkpoint)
		return err
	}
	if resumes {
		r.Answers, err = match(r.Command.Resume, head.Questions)
	}
	return err
}

// match reads resume as answers by question id, or else as the one answer.
func match(resume json.RawMessage, questions []gyre.Question) (wire.Object, error) {
	if len(questions) == 0 {
		return nil, errors.Join(wire.Conflict("command.resume: the thread has no pending interrupt"), ErrNoQuestion)
	}
	var answers wire.Object
	keyed := codec.Unmarshal(resume, &answers) == nil && len(answers) > 0
	for id := range answers {
		keyed = keyed && wire.IsInterruptID(id)
	}
	if !keyed && len(questions) > 1 {
		return nil, wire.Invalid("command.resume", "%d interrupts are pending: give an object of answers by interrupt id", len(questions))
	} else if !keyed {
		answers = wire.Object{questions[0].ID: resume}
	}
	for id, answer := range answers {
		i := slices.IndexFunc(questions, func(q gyre.Question) bool { return q.ID == id })
		if i < 0 {
			return nil, errors.Join(wire.Conflict("command.resume: interrupt %s is not pending", id), ErrNoQuestion)
		}
		if wire.Absent(answer) || wire.Absent(questions[i].Schema) {
			continue
		}
		if err := questions[i].Check(answer); err != nil {
			return nil, wire.Invalid("command.resume", "the answer to interrupt %s does not fit its schema: %v", id, err)
		}
	}
	return answers, nil
}
