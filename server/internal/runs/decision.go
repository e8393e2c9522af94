package runs

import (
	"context"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/threadlog"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// Once a turn has asked a role, or has stopped at one of the graph's breakpoints,
// someone else's decision rests on its state. Until that turn ends, users can add only
// messages to it, and the other fields that they posted earlier stay in the inbox.
// The thread's RoleAsked marks such a turn.

// restsOnDecision reports whether a thread's turn is such a one. A run that has just asked has yet to mark it.
func restsOnDecision(t *ledger.Thread, head *Snapshot) bool {
	return !t.RoleAsked.IsZero() ||
		slices.ContainsFunc(head.Questions, func(q gyre.Question) bool { return q.Role != "" }) ||
		slices.ContainsFunc(head.Answered, func(q gyre.AnsweredQuestion) bool { return q.Role != "" })
}

// decisions is what the ledger keeps of those that a thread waits for.
type decisions struct {
	roles ledger.Roles
	since time.Time // when the oldest was asked for, or zero
	// turnBegan, if it is known, is a time before which any mark is an earlier turn's.
	turnBegan time.Time
}

func decisionsAt(head *Snapshot) *decisions {
	d := new(decisions)
	if len(head.Next) == 0 {
		d.turnBegan = time.Now()
	}
	for _, q := range head.Questions {
		if q.Role == "" {
			continue
		}
		d.roles = d.roles.With(q.Role)
		if d.since.IsZero() || q.Asked.Before(d.since) {
			d.since = q.Asked
		}
	}
	return d
}

// apply notes the decisions on a locked thread. Nil ones are unknown, and change nothing.
func (d *decisions) apply(t *ledger.Thread) {
	if d == nil {
		return
	}
	t.AskedRoles = d.roles
	if !d.since.IsZero() || t.RoleAsked.Before(d.turnBegan) {
		t.RoleAsked = d.since
	}
}

// noteDecisions adds what only the attempt knows to the decisions at the head that it leaves.
func (a *attempt) noteDecisions(d *decisions, head *Snapshot) {
	if d == nil || len(head.Next) == 0 {
		return
	}
	// A rollback puts the earlier turn back.
	if a.request.Input != nil && a.loan.wrote.Load() && a.run.Cancel != ledger.Rollback {
		d.turnBegan = a.run.Created
	}
	program := a.service.catalog.Program(a.run.Graph)
	if d.since.IsZero() && isHeld(program, head) {
		d.since = head.Time
	}
}

// withholdPosts keeps users' posts of fields from a run that continues a marked turn.
func (a *attempt) withholdPosts() {
	marked := a.thread.RoleAsked
	beginsAnother := a.request.Input != nil && marked.Before(a.run.Created)
	if marked.IsZero() || beginsAnother {
		return
	}
	program := a.service.catalog.Program(a.run.Graph)
	a.loan.withholds = func(stored checkpoint.Item) bool {
		item, err := threadlog.DecodeItem(stored)
		return err == nil && isUsersField(program, &item) // the engine reports a damaged one
	}
}

// isUsersField reports whether an item is a user's post of anything but messages.
func isUsersField(program *engine.Program, item *threadlog.Item) bool {
	return item.By != "" && slices.ContainsFunc(item.Writes, func(w threadlog.Write) bool {
		field := program.Schema().Named(w.Field)
		return field == nil || !holdsMessages(field)
	})
}

// markBeforeAnswer marks the turn of a run that is still under way when its question
// for a role is answered. That run may have read a post already, and would apply it next.
func (s *Service) markBeforeAnswer(ctx context.Context, t *ledger.Thread, q *gyre.Question) error {
	if q.Role == "" || t.Active == 0 {
		return nil
	}
	items, err := threadlog.Items(ctx, s.saver, t.ID)
	if err != nil {
		return err
	}
	for i := range items {
		if isUsersField(s.catalog.Program(t.Graph), &items[i]) {
			return fault.Conflict("a post would change the state that the question is about: answer once the thread's run has stopped")
		}
	}
	return s.ledger.Change(ctx, t.ID, nil, func(stored *ledger.Thread, _ ledger.Tx) error {
		stored.RoleAsked = latest(stored.RoleAsked, q.Asked)
		return nil
	})
}

// isHeld reports whether going on from a checkpoint may pass one of the graph's breakpoints.
func isHeld(program *engine.Program, at *Snapshot) bool {
	return slices.ContainsFunc(at.Tasks, func(task gyre.TaskState) bool {
		inner := Subgraph(task)
		subgraph := program.SubgraphAt(task.Node)
		if inner != nil && subgraph != nil {
			return isHeld(subgraph, inner)
		}
		underWay := !task.Done && (task.Err != "" || len(task.Questions) > 0)
		return !underWay && slices.Contains(at.Next, task.Node) && program.MayHold(task.Node)
	})
}
