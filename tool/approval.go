package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/internal/codec"
)

// Approval makes a call wait for a person if when accepts its arguments,
// wherever the tool is used. The question is for those with the role, or for
// anyone who can continue the thread if role is empty. It is the question that
// middleware.Approve asks, and takes the same answers.
//
// Args is the type of the tool's arguments or [json.RawMessage]; for a tool made
// by [Raw] it may be any type that they decode into. Another type panics. A tool
// may have several approvals, for different roles.
func Approval[Args any](role string, when func(context.Context, Args) bool) Option {
	return func(t *Tool) {
		decode := decoderFor[Args](t)
		applies := func(ctx context.Context, data string) bool {
			args, err := decode(argBytes(data))
			// A call that the condition cannot judge is left to a person.
			return err != nil || when == nil || when(ctx, args)
		}
		t.approval.rules = append(slices.Clip(t.approval.rules), approvalRule{role: role, applies: applies})
	}
}

// Always is the condition for an [Approval] of every call.
func Always(context.Context, json.RawMessage) bool { return true }

// ApprovalDeadline rejects a call that nobody has approved within d.
func ApprovalDeadline(d time.Duration) Option {
	return func(t *Tool) { t.approval.deadline = d }
}

// Preview shows whoever is asked to approve a call what it would do, such as a
// diff. The state and the arguments are those of [Tool.Call]. If the preview has
// changed when the answer arrives, the person is asked again. If describe fails,
// so does the call, and nobody is asked.
func Preview(describe func(ctx context.Context, state any, args string) (string, error)) Option {
	return func(t *Tool) { t.approval.preview = describe }
}

// RequireApproval returns a context in which the tools that have these names,
// or all if none is named, need approval. That holds for agents and for
// [Set.Run], however deep they are called.
func RequireApproval(ctx context.Context, names ...string) context.Context {
	outer := requirementOf(ctx)
	return context.WithValue(ctx, requirementKey{}, &requirement{names: names, outer: outer})
}

// MayNeedApproval reports whether [Tool.Approve] could ask about a call in ctx.
func (t *Tool) MayNeedApproval(ctx context.Context) bool {
	return len(t.approval.rules) > 0 || !t.approval.given && requirementOf(ctx).covers(t.Name())
}

// An approvalPolicy says when and how a tool's calls are approved.
type approvalPolicy struct {
	rules    []approvalRule
	deadline time.Duration
	preview  func(ctx context.Context, state any, args string) (string, error)

	// given marks the copy of a tool in a Permit for which a person was asked.
	given bool
}

type approvalRule struct {
	role    string
	applies func(ctx context.Context, args string) bool
}

// roles returns the roles whose approval a call with these arguments needs. The
// verdict is stored, so that a condition which has changed its mind by the time
// of the answer cannot let a rejected call run.
func (p *approvalPolicy) roles(ctx context.Context, args string) ([]string, error) {
	if len(p.rules) == 0 {
		return nil, nil
	}
	roles, _, err := gyre.Once(ctx, "approval of "+args, func(ctx context.Context) ([]string, gyre.Update, error) {
		var roles []string
		for _, rule := range p.rules {
			if rule.applies(ctx, args) {
				roles = append(roles, rule.role)
			}
		}
		return roles, nil, nil
	})
	return roles, err
}

// decoderFor returns a function that reads t's arguments as the tool itself will.
func decoderFor[Args any](t *Tool) func([]byte) (Args, error) {
	if own, ok := t.decode.(func([]byte) (Args, error)); ok {
		return own
	}
	_, rawTool := t.decode.(func([]byte) (json.RawMessage, error))
	wanted := reflect.TypeFor[Args]()
	if !rawTool && wanted != reflect.TypeFor[json.RawMessage]() {
		panic(fmt.Sprintf("tool %q: the condition of its approval takes %v, which is not the type of its arguments", t.Name(), wanted))
	}
	return func(data []byte) (Args, error) {
		var args Args
		err := codec.Unmarshal(data, &args)
		return args, err
	}
}

type requirementKey struct{}

// A requirement is one call of [RequireApproval].
type requirement struct {
	names []string
	outer *requirement
}

func requirementOf(ctx context.Context) *requirement {
	r, _ := ctx.Value(requirementKey{}).(*requirement)
	return r
}

func (r *requirement) covers(name string) bool {
	for ; r != nil; r = r.outer {
		if len(r.names) == 0 || slices.Contains(r.names, name) {
			return true
		}
	}
	return false
}
