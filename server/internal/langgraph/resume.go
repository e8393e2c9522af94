package langgraph

import (
	"encoding/json"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// An aguiResume is what AG-UI's adapter sends to cancel one question, or to deal with several.
type aguiResume struct {
	Cancelled bool   `json:"__agui_cancelled__"`
	ID        string `json:"interrupt_id"`
	Entries   map[string]struct {
		Status  string          `json:"status"`
		Payload json.RawMessage `json:"payload"`
	} `json:"__agui_resume_map__"`
}

// adaptResume translates the answers of LangChain's pages and of AG-UI's adapter.
func (c *call) adaptResume(thread string, r *runs.Request) error {
	var agui aguiResume
	_ = codec.Unmarshal(r.Answer, &agui) // most answers are of another shape
	plain := r.Input == nil && !agui.Cancelled && agui.Entries == nil && wire.Decisions(r.Answer) == nil
	for _, answer := range r.Answers {
		plain = plain && wire.Decisions(answer) == nil
	}
	if plain {
		return nil
	}
	head, err := c.client.State(c.ctx, thread, "")
	if err != nil {
		return err
	}
	if r.Input != nil {
		if err := dropResentState(r, &head); err != nil {
			return err
		}
	}
	if len(head.Questions) == 0 {
		return nil // the run service refuses it
	}
	if agui.Cancelled || agui.Entries != nil {
		if err := agui.applyTo(r, &head); err != nil {
			return err
		}
	}
	return readDecisions(r, head.Questions)
}

// applyTo withdraws the turn if all that the adapter names is cancelled. Beside
// an answer, a cancelled approval is a rejection, and another question goes on waiting.
func (a *aguiResume) applyTo(r *runs.Request, head *runs.Snapshot) error {
	r.Answer = nil
	r.Answers = rawjson.Object{}
	cancelled := map[string]bool{a.ID: a.Cancelled}
	for id, entry := range a.Entries {
		if entry.Status == "cancelled" {
			cancelled[id] = true
		} else {
			r.Answers[id] = entry.Payload
		}
	}
	if len(r.Answers) > 0 {
		for _, q := range head.Questions {
			if cancelled[q.ID] && approval.RequestIn(q.Value, q.Schema) != nil {
				r.Answers[q.ID] = json.RawMessage(`{"decision":"reject"}`)
			}
		}
		return nil
	}
	isCancelled := func(q gyre.Question) bool { return cancelled[q.ID] || cancelled[""] }
	if !slices.ContainsFunc(head.Questions, isCancelled) {
		return fault.Conflict("the interrupt that was cancelled is not pending")
	}
	r.Answers = nil
	if rawjson.Absent(r.Update) {
		r.Withdraw = head.ID
		return nil
	}
	// What was said instead begins a turn, which drops the questions too.
	r.Input = r.Update
	r.Update = nil
	return nil
}

// readDecisions turns decisions into answers, if they are for approvals. Any other question gets them as they are.
func readDecisions(r *runs.Request, questions []gyre.Question) (err error) {
	unaddressed := wire.Decisions(r.Answer)
	answers := rawjson.Object{}
	for _, q := range questions {
		call := approval.RequestIn(q.Value, q.Schema)
		switch own := wire.Decisions(r.Answers[q.ID]); {
		case call == nil:
		case len(own) == 1:
			answers[q.ID], err = own[0].Answer(call)
		case len(unaddressed) > 0:
			answers[q.ID], err = unaddressed[0].Answer(call)
			unaddressed = unaddressed[1:]
			r.Answer = nil
		}
		if err != nil {
			return err
		}
	}
	if r.Answer == nil && len(unaddressed) > 0 {
		return fault.Invalid("Answers", "has more decisions than there are calls that wait")
	}
	if len(answers) > 0 {
		r.Answers = rawjson.Merge(r.Answers, answers)
	}
	return nil
}

// adaptResolve withdraws the questions for a command that only goes to the end,
// which is Agent Chat UI's "Mark as Resolved".
func (c *call) adaptResolve(thread string, r *runs.Request) error {
	if !slices.Equal(r.Goto, []string{gyre.End}) || r.Answer != nil || len(r.Answers) > 0 || !rawjson.Absent(r.Update) {
		return nil
	}
	head, err := c.client.State(c.ctx, thread, "")
	if err == nil && len(head.Questions) > 0 {
		r.Goto = nil
		r.Withdraw = head.ID
	}
	return err
}
