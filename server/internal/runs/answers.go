package runs

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// canDeliver reports whether an order's answers may go to the inbox, where they
// count at once. Otherwise its run applies them, together with all else that it asks for.
func (o *Order) canDeliver() bool {
	r := &o.Request
	return r.onlyAnswers() && o.sameGraph && o.Delay == 0 && r.WhenBusy != Rollback
}

// acceptAnswers delivers an order's answers, and stores the run that reports
// what comes of them. If another run is under way, the asking task goes on in
// that one at once.
func (c *Client) acceptAnswers(ctx context.Context, o *Order) (*Run, error) {
	s := c.service
	if err := s.quota.CheckRuns(c.owner(), 1); err != nil {
		return nil, err
	}
	// An answer makes its thread due. Without the claim, a run that knows nothing
	// of the order's settings could wake it before the order's own is stored.
	t, held, err := c.claimIfIdle(ctx, o.Thread)
	if err != nil {
		return nil, err
	}
	o.Request.Delivered = true
	o.Request.Trailing = held == nil && o.Request.WhenBusy != Interrupt
	a, err := c.deliver(ctx, t, o)
	if held != nil {
		_ = held.end(ctx) // the run is stored, and a claim ends by itself
	}
	if err != nil {
		return nil, err
	}
	return a.announce(ctx), nil
}

// claimIfIdle reads a thread, and claims it unless it has an active run.
func (c *Client) claimIfIdle(ctx context.Context, id string) (t *ledger.Thread, held *loan, err error) {
	soon, stop := context.WithTimeout(ctx, releasePatience/10)
	defer stop()
	err = whileBusy(soon, func() (err error) {
		if t, err = c.thread(ctx, answering, id); err != nil || t.Active > 0 {
			return err
		}
		held, err = c.service.claim(ctx, id)
		return err
	})
	if errors.Is(err, checkpoint.ErrBusy) { // a program is running it without the server
		return t, nil, nil
	}
	return t, held, err
}

func (c *Client) deliver(ctx context.Context, t *ledger.Thread, o *Order) (*admission, error) {
	if o.Request.WhenBusy == Reject && isOccupied(t, &o.Request) {
		return nil, rejected()
	}
	if o.Request.Trailing {
		ahead, err := c.service.placeAhead(ctx, t)
		if err != nil {
			return nil, err
		}
		o.Request.Behind = ahead
	}
	for _, id := range slices.Sorted(maps.Keys(o.Request.Answers)) {
		if err := c.sendAnswer(ctx, t, id, o.Request.Answers[id]); err != nil {
			return nil, err
		}
	}
	return c.admit(context.WithoutCancel(ctx), o)
}

// aim checks the parts of a request that depend on where its thread stands.
//
// An answer is tied to its question here and not when its run starts. Otherwise
// an approval that was sent twice could also answer the question after it.
func (c *Client) aim(ctx context.Context, thread string, r *Request) error {
	if !r.resumes() && r.Checkpoint == "" {
		return nil
	}
	t, err := c.thread(ctx, r.action(), thread)
	if err != nil {
		return err
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	goesOn := r.resumes() || t.Active == 0
	if r.Checkpoint == head.ID && goesOn {
		// Callers name the head when they mean to go on, with input or without. Going back to it
		// would discard its finished tasks and its questions.
		r.Checkpoint = ""
	}
	switch {
	case r.resumes() && r.Checkpoint != "":
		return noQuestion("only the newest checkpoint has questions to answer")
	case r.resumes():
		if err := r.tieAnswers(head.Questions); err != nil {
			return err
		}
		return r.filterAnswers(c.service.catalog.Program(t.Graph), head.Questions)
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
