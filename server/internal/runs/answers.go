package runs

import (
	"cmp"
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// Answer starts a run that continues a thread with the request's answers. It
// needs no Assistant: the thread's last one goes on.
func (c *Client) Answer(ctx context.Context, thread string, request Request) (*Run, error) {
	t, err := c.thread(ctx, starting, thread)
	if err != nil {
		return nil, err
	}
	request.Assistant = cmp.Or(request.Assistant, t.Assistant, t.Graph)
	if request.Assistant == "" {
		return nil, noGraph()
	}
	return c.Start(ctx, Order{Thread: thread, Request: request})
}

// aim checks the parts of a request that depend on where its thread stands.
//
// An answer is tied to its question here and not when its run starts. Otherwise
// an approval that was sent twice could also answer the question after it.
func (c *Client) aim(ctx context.Context, thread string, r *Request) error {
	if !r.resumes() && r.Checkpoint == "" {
		return nil
	}
	t, err := c.thread(ctx, starting, thread)
	if err != nil {
		return err
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	goesOn := r.resumes() || r.Input == nil && t.Active == 0
	if r.Checkpoint == head.ID && goesOn {
		// Callers name the head when they mean to go on. Going back to it
		// would discard its finished tasks and its questions.
		r.Checkpoint = ""
	}
	switch {
	case r.resumes() && r.Checkpoint != "":
		return noQuestion("only the newest checkpoint has questions to answer")
	case r.resumes():
		return r.tieAnswers(head.Questions)
	case r.Checkpoint != "":
		_, err := c.service.snapshot(ctx, t, r.Checkpoint)
		return err
	}
	return nil
}

// tieAnswers leaves in r.Answers only answers that fit a question which waits.
func (r *Request) tieAnswers(questions []gyre.Question) error {
	if len(questions) == 0 {
		return noQuestion("the thread has no pending interrupt")
	}
	if r.Answer != nil {
		if len(questions) > 1 {
			return fault.Invalid("Answers", "%d interrupts are pending: give an object of answers by interrupt id", len(questions))
		}
		r.Answers = rawjson.Merge(r.Answers, rawjson.Object{questions[0].ID: r.Answer})
	}
	for id, answer := range r.Answers {
		i := slices.IndexFunc(questions, func(q gyre.Question) bool { return q.ID == id })
		if i < 0 {
			return noQuestion("interrupt %s is not pending", id)
		}
		if rawjson.Absent(answer) || rawjson.Absent(questions[i].Schema) {
			continue
		}
		if err := questions[i].Check(answer); err != nil {
			return fault.Invalid("Answers", "the answer to interrupt %s does not fit its schema: %v", id, err)
		}
	}
	return nil
}
