package tool

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/approval"
	"github.com/gyregraph/gyre/internal/codec"
)

// A Permit is the outcome of asking for a call's approvals. Only code that runs
// tools in its own way, as an agent does, needs one: [Tool.Call] asks by itself.
type Permit struct {
	tool     *Tool // a copy that asks no more
	args     string
	edited   bool
	rejected bool
	reason   string // the person's, for the model to read
}

// Approve asks for every approval that a call needs in ctx, which pauses the
// run as [gyre.Interrupt] does. Nobody is asked about arguments that the tool
// would refuse, and an edit that it would refuse leads to the question again.
func (t *Tool) Approve(ctx context.Context, state any, call chat.ToolCall) (Permit, error) {
	permit := Permit{tool: t, args: call.Args}
	if !t.MayNeedApproval(ctx) {
		return permit, nil
	}
	if err := t.CheckArgs(call.Args); err != nil {
		return Permit{}, err
	}
	var approvers []string // the roles that have agreed to permit.args
	for {
		role, needed, err := t.nextApprover(ctx, permit.args, approvers)
		if err != nil {
			return Permit{}, Fatal(err)
		}
		if !needed {
			break
		}
		call.Args = permit.args
		answer, err := t.ask(ctx, state, call, role)
		if err != nil {
			return Permit{}, err
		}
		switch answer.Decision {
		case approval.Approved:
			approvers = append(approvers, role)
		case approval.Edited:
			// The others agreed to other arguments, and these may need someone new.
			approvers = []string{role}
			permit.args = string(answer.Args)
			permit.edited = true
			permit.reason = answer.Reason
		default:
			return Permit{rejected: true, reason: answer.Reason}, nil
		}
	}
	permit.tool = t.With()
	permit.tool.approval.rules = nil
	permit.tool.approval.given = len(approvers) > 0
	return permit, nil
}

// nextApprover returns a role that has yet to agree to the arguments, if any has.
// The empty role is anyone, so an answer of any role does for it.
func (t *Tool) nextApprover(ctx context.Context, args string, approvers []string) (role string, needed bool, err error) {
	roles, err := t.approval.roles(ctx, args)
	if err != nil {
		return "", false, err
	}
	for _, role := range roles {
		if role != "" && !slices.Contains(approvers, role) {
			return role, true, nil
		}
	}
	needsAnyone := len(roles) > 0 || requirementOf(ctx).covers(t.Name())
	return "", needsAnyone && len(approvers) == 0, nil
}

// ask puts a call to a person, with its preview if the tool has one.
func (t *Tool) ask(ctx context.Context, state any, call chat.ToolCall, role string) (approval.Answer, error) {
	request := approval.Request{Tool: t.Name(), CallID: call.ID, Args: argBytes(call.Args)}
	if t.approval.preview == nil {
		return t.askUntilValid(ctx, request, role)
	}
	// A preview that got its answer is kept. The call may run again after a
	// crash, and by then its own effects would have changed the question.
	journal, answered, err := gyre.OpenJournal[string](ctx, "preview for "+role+" of "+call.Args)
	if err != nil {
		return approval.Answer{}, Fatal(err)
	}
	if len(answered) > 0 {
		request.Preview = answered[0]
		return t.askUntilValid(ctx, request, role)
	}
	preview, err := t.approval.preview(ctx, state, string(request.Args))
	if err != nil {
		return approval.Answer{}, err
	}
	request.Preview = strings.ToValidUTF8(preview, "\uFFFD")
	answer, err := t.askUntilValid(ctx, request, role)
	if err != nil {
		return approval.Answer{}, err
	}
	return answer, Fatal(journal.Add(request.Preview, nil))
}

// askUntilValid asks again for as long as the answer is an edit that the tool refuses.
func (t *Tool) askUntilValid(ctx context.Context, request approval.Request, role string) (approval.Answer, error) {
	for {
		answer, err := t.interrupt(ctx, request, role)
		if err != nil || answer.Decision != approval.Edited {
			return answer, Fatal(err)
		}
		if err := t.CheckArgs(string(answer.Args)); err != nil {
			request.Error = err.Error()
			continue
		}
		answer.Args, err = codec.Marshal(answer.Args) // without the spacing
		return answer, Fatal(err)
	}
}

func (t *Tool) interrupt(ctx context.Context, request approval.Request, role string) (approval.Answer, error) {
	if role != "" {
		ctx = gyre.ForRole(ctx, role)
	}
	if t.approval.deadline <= 0 {
		return gyre.Interrupt[approval.Answer](ctx, request)
	}
	expired := approval.Answer{Decision: approval.Rejected, Reason: "Nobody approved it in time."}
	return gyre.InterruptWithin(ctx, t.approval.deadline, request, expired)
}

// Run calls run with a tool that asks no more and the approved arguments, and
// tells the model of any edit. A rejected call gets a failure that says so instead.
func (p Permit) Run(run func(t *Tool, args string) (Result, error)) (Result, error) {
	if p.rejected {
		return Failure(strings.TrimSpace("a person rejected this call, so it did not run. " + p.reason)), nil
	}
	result, err := run(p.tool, p.args)
	if !p.edited {
		return result, err
	}
	result.EditedArgs = []byte(p.args)
	// The model's own message keeps its arguments, which may be signed.
	note := strings.TrimSpace(fmt.Sprintf("A person changed the arguments to %s. %s", p.args, p.reason))
	if err != nil {
		return result, fmt.Errorf("%w\n%s", err, note)
	}
	result.Text = note + "\n" + result.Text
	return result, nil
}

// callApproved makes a call once it has its approvals.
func (t *Tool) callApproved(ctx context.Context, state any, call chat.ToolCall) (Result, error) {
	permit, err := t.Approve(ctx, state, call)
	if err != nil {
		return Result{}, err
	}
	return permit.Run(func(t *Tool, args string) (Result, error) { return t.Call(ctx, state, args) })
}
