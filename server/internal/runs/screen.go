package runs

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/engine"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/fault"
)

// This file holds a request to what its caller may ask for. access.go decides on
// which threads, and input.go which values may be written.

// sign notes who makes a request, and whether its limits may only tighten the
// graph's. A caller who may edit does not lift that from limits that a user chose.
func (c *Client) sign(r *Request, continued *turn) {
	keepsLimits := continued != nil && r.Config.StepLimit == 0 && r.Config.Concurrency == 0 && r.BreakBefore == nil && r.BreakAfter == nil
	r.By = c.caller
	r.Bounded = !c.caller.MayEdit() || keepsLimits && continued.Bounded
}

// action returns what a request does to its thread.
func (r *Request) action() action {
	if r.onlyAnswers() && r.WhenBusy != Interrupt && r.WhenBusy != Rollback {
		return answering
	}
	return starting
}

// screen refuses a checked order that asks for more than the caller may, and takes
// out of it what is to be ignored or must not be stored. It continues a turn, or nil.
func (c *Client) screen(ctx context.Context, o *Order, continued *turn) error {
	r := &o.Request
	program := c.service.catalog.Program(o.graph)
	if err := r.filter(program); err != nil {
		return err
	}
	if c.caller.isOperator() {
		return nil
	}
	t, err := c.orderedThread(ctx, o)
	if err != nil {
		return err
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	// Whoever only answers has no say in the turn's settings, nor has a user while a role's answer rests on them.
	onlyAnswers := c.caller.rightsOver(t.Owner)&MayWrite == 0
	if o.sameGraph && (onlyAnswers || !c.caller.MayEdit() && restsOnDecision(t, &head)) {
		r.keepTurn(&continued.Request)
	}
	if err := c.caller.checkQuestions(r, head.Questions); err != nil {
		return err
	}
	if c.caller.MayEdit() {
		return nil
	}
	return c.screenForUser(ctx, t, program, r, &head)
}

// orderedThread returns an order's thread, which is blank if the order is to make it.
func (c *Client) orderedThread(ctx context.Context, o *Order) (*ledger.Thread, error) {
	t, err := c.service.ledger.Thread(ctx, o.Thread)
	if errors.Is(err, ledger.ErrNotFound) && o.Create {
		return &ledger.Thread{ID: o.Thread, Owner: c.owner()}, nil
	}
	if err == nil {
		err = c.authorizeThread(o.Request.action(), &t)
	}
	return &t, orNotFound(err, "thread", o.Thread)
}

// keepTurn gives a request the assistant and the settings of an earlier one.
func (r *Request) keepTurn(earlier *Request) {
	r.Assistant = earlier.Assistant
	r.Settings = earlier.Settings
	r.Config = earlier.Config
	r.Bounded = r.Bounded || earlier.Bounded
}

func (c *Client) screenForUser(ctx context.Context, t *ledger.Thread, program *engine.Program, r *Request, head *Snapshot) error {
	if len(r.Goto) > 0 {
		return takesRole("Goto", "choosing the next node")
	}
	from := head
	if r.Checkpoint != "" {
		var err error
		if from, err = c.service.forkPoint(ctx, t, program, r, head); err != nil {
			return err
		}
	}
	if r.Input == nil && !r.resumes() && r.Withdraw == "" && isHeld(program, from) {
		return heldAtBreakpoint()
	}
	rules := inputRules{program: program, at: from}
	var err error
	r.Input, err = rules.apply("Input", r.Input)
	if err != nil {
		return err
	}
	// The turn that is redone in part may have asked a role before that.
	redoesPart := r.Checkpoint != "" && from.Source != checkpoint.SourceInput
	rules.onlyMessages = redoesPart || restsOnDecision(t, head)
	r.Update, err = rules.apply("Update", r.Update)
	return err
}

// checkQuestions refuses a request that would answer or drop a question for a role that the caller lacks.
func (c Caller) checkQuestions(r *Request, waiting []gyre.Question) error {
	if r.Input != nil || r.Checkpoint != "" || r.Withdraw != "" {
		return c.checkDrop(waiting)
	}
	for _, q := range waiting {
		if _, answered := r.Answers[q.ID]; answered && !c.holds(q.Role) {
			return notForCaller(q)
		}
	}
	return nil
}

// checkDrop refuses to drop questions if one is for a role that the caller lacks.
func (c Caller) checkDrop(waiting []gyre.Question) error {
	for _, q := range waiting {
		if !c.holds(q.Role) {
			const remedy = "try again after that, or post a message, which is kept until then"
			return fault.Conflict("the thread waits for an answer from the role %q: %s", q.Role, remedy)
		}
	}
	return nil
}

// checkAnswer refuses an answer to a question of a thread that is not for the caller.
func (c *Client) checkAnswer(ctx context.Context, t *ledger.Thread, id string) error {
	if t.Owner == "" { // only the operator reaches it
		return nil
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	i := slices.IndexFunc(head.Questions, func(q gyre.Question) bool { return q.ID == id })
	if i < 0 {
		return notPending(id)
	}
	if !c.caller.holds(head.Questions[i].Role) {
		return notForCaller(head.Questions[i])
	}
	return c.service.markBeforeAnswer(ctx, t, &head.Questions[i])
}

// checkEdit refuses an edit that could drop a question for a role that the caller lacks.
func (c *Client) checkEdit(ctx context.Context, t *ledger.Thread) error {
	if c.caller.isOperator() {
		return nil
	}
	head, err := c.service.snapshot(ctx, t, "")
	if err != nil {
		return err
	}
	return c.caller.checkDrop(head.Questions)
}

// checkCopy refuses a user a copy of a thread in mid-turn, since each copy could finish the same step.
func (c *Client) checkCopy(ctx context.Context, copied *ledger.Thread) error {
	if c.caller.MayEdit() {
		return nil
	}
	head, err := c.service.snapshot(ctx, copied, "")
	if err == nil && len(head.Next) > 0 {
		return takesRole("", "copying a thread whose turn is unfinished")
	}
	return err
}

// checkPatch refuses a user a longer lifetime for a thread than the server gives.
func (c *Client) checkPatch(p Patch) error {
	limit := c.service.limits.ThreadTTL
	if c.caller.MayEdit() || p.TTL == nil || limit == 0 || *p.TTL > 0 && *p.TTL <= limit {
		return nil
	}
	return takesRole("", "keeping a thread for longer than "+limit.String())
}

// forkPoint returns the checkpoint from which a user's request branches off. That
// is one at which a turn begins or a model is asked, so no other step runs twice.
func (s *Service) forkPoint(ctx context.Context, t *ledger.Thread, program *engine.Program, r *Request, head *Snapshot) (*Snapshot, error) {
	if r.Checkpoint == head.ID && r.Input != nil {
		return head, nil
	}
	at, err := s.snapshot(ctx, t, r.Checkpoint)
	if err != nil {
		return nil, err
	}
	otherStep := slices.ContainsFunc(at.Next, func(node string) bool { return !program.ReadsPosts(node) })
	if !otherStep || at.Source == checkpoint.SourceInput {
		return &at, nil
	}
	// Redoing a turn's first step, or a reply that a node of another kind wrote, redoes the turn.
	redoable := r.Input == nil && wroteReply(&at)
	for steps := 0; at.Parent != "" && (steps == 0 || redoable); steps++ {
		if at, err = s.snapshot(ctx, t, at.Parent); err != nil {
			return nil, err
		}
		if at.Source != checkpoint.SourceInput {
			continue
		}
		if r.Input == nil {
			r.Checkpoint = at.ID
		}
		return &at, nil
	}
	return nil, takesRole("Checkpoint", "going back to anything but the start of a turn or a model's reply")
}

// rescreen repeats the checks that depend on where the thread stands, which other
// runs may have changed since this one was accepted. It returns options for the run.
func (a *attempt) rescreen(ctx context.Context) ([]gyre.RunOption, error) {
	r := &a.request
	program := a.service.catalog.Program(a.run.Graph)
	mayPass := r.Input == nil && r.Checkpoint == "" && !r.onlyWakes() && !r.By.MayEdit() && program.HasBreakpoints()
	mayDrop := !r.By.isOperator() && !a.thread.RoleAsked.IsZero()
	if a.run.Attempt > 1 || !mayPass && !mayDrop {
		return nil, nil
	}
	head, err := a.service.snapshot(a.loan.into(ctx), &a.thread, "")
	if err != nil {
		return nil, err
	}
	if err := r.By.checkQuestions(r, head.Questions); err != nil {
		return nil, lateRefusal(err)
	}
	if !r.By.MayEdit() && restsOnDecision(&a.thread, &head) {
		rules := inputRules{program: program, at: &head, onlyMessages: true}
		if _, err := rules.apply("", r.Update); err != nil {
			return nil, lateRefusal(err)
		}
	}
	switch {
	case !mayPass || !isHeld(program, &head):
		return nil, nil
	case r.Delivered:
		return []gyre.RunOption{gyre.Wake()}, nil
	}
	return nil, lateRefusal(heldAtBreakpoint())
}

// lateRefusal fails a run with a fault, and leaves its thread as it is.
func lateRefusal(cause error) error {
	return &gyre.UserError{Err: &fault.Error{Kind: fault.KindOf(cause), Message: cause.Error(), Cause: gyre.ErrInput}}
}

// screenPlan returns a cron's plan as it is to be stored. Each tick is screened as an order.
func (c *Client) screenPlan(plan Plan, graph string) (Plan, error) {
	program := c.service.catalog.Program(graph)
	if err := plan.filter(program); err != nil || c.caller.MayEdit() {
		return plan, err
	}
	if len(plan.Goto) > 0 {
		return plan, takesRole("Goto", "choosing the next node")
	}
	_, err := inputRules{program: program, at: new(Snapshot)}.apply("Input", plan.Input)
	return plan, err
}

// takesRole refuses what only a role with the right to edit may do.
func takesRole(field, what string) error {
	return &fault.Error{Kind: fault.KindForbidden, Field: field, Message: what + " takes a role that may edit"}
}

func heldAtBreakpoint() error { return takesRole("", "going on from one of the graph's breakpoints") }

func notForCaller(q gyre.Question) error {
	return fault.New(fault.KindForbidden, "interrupt %s is for the role %q", q.ID, q.Role)
}
