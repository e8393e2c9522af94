package runs

import (
	"context"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// A Waiting is a thread with questions for a role.
type Waiting struct {
	*Thread
	// Questions holds only those for the role, oldest first.
	Questions []gyre.Question
}

// Waiting returns a page of the threads that wait for a role, the one that has
// waited longest first. An empty role is the caller's own. A thread is listed
// once the run that asked has stopped.
func (c *Client) Waiting(ctx context.Context, role string, page ledger.Page) ([]Waiting, error) {
	if role == "" {
		role = c.caller.Role.Name
	}
	switch {
	case role == "" && c.caller.isOperator():
		return nil, fault.Invalid("Role", "is required, since the operator holds every role")
	case role == "" || !c.caller.holds(role):
		return nil, fault.New(fault.KindForbidden, "only a caller who may answer for a role can list what waits for it")
	}
	filter := c.visibleThreads()
	filter.AskedRole = role
	threads, err := c.service.ledger.SearchThreads(ctx, filter, ledger.ThreadOrder{By: ledger.ByRoleAsked, Ascending: true}, page)
	if err != nil {
		return nil, err
	}
	all := []Waiting{}
	for i := range threads {
		thread, err := c.service.decodeThread(&threads[i])
		if err != nil {
			return nil, err
		}
		head, err := c.State(ctx, thread.ID, "")
		if err != nil && !fault.Is(err) { // one that is gone, or whose graph is, must not hide the rest
			return nil, err
		}
		if questions := questionsFor(role, head.Questions); len(questions) > 0 {
			all = append(all, Waiting{Thread: thread, Questions: questions})
		}
	}
	return all, nil
}

func questionsFor(role string, all []gyre.Question) []gyre.Question {
	questions := slices.DeleteFunc(all, func(q gyre.Question) bool { return q.Role != role })
	slices.SortStableFunc(questions, func(a, b gyre.Question) int { return a.Asked.Compare(b.Asked) })
	return questions
}
