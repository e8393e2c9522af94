package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// ErrLimit means that an agent has spent what [Limit] allows.
var ErrLimit = errors.New("limit reached")

// Counts measure an agent's work.
type Counts struct {
	ModelCalls int `json:"model_calls"`
	ToolCalls  int `json:"tool_calls"`
	Tokens     int `json:"tokens"`
}

// Limits configures [Limit]. A count of zero is no limit.
type Limits struct {
	Turn   Counts // from a person's message to the answer, across pauses and restarts
	Thread Counts
}

// Spending must be embedded in the state of an agent that uses [Limit].
type Spending struct {
	Spent Spent `json:"spent" gyre:"private"`
}

// Spent is what an agent has used.
type Spent struct {
	Turn    Counts   `json:"turn"`
	Thread  Counts   `json:"thread"`
	Refused []string `json:"refused,omitempty"` // the IDs of the latest reply's calls that are over a limit
}

// Limit bounds an agent's work. Once the model calls or the tokens are spent,
// the run fails with [ErrLimit] instead of calling the model, so the last call
// may overshoot the tokens. A tool call over the limit does not run, and the
// model is told to answer without it.
//
// Tokens are those that the provider reports for the agent's own replies, or
// else an estimate. The state must embed [Spending].
func Limit(limits Limits) agent.Middleware {
	return agent.Middleware{
		Model: limits.wrapModel,
		Tool:  refuseExcess,
		Check: func(state any, tools tool.Set) error {
			r, t := limits.Turn, limits.Thread
			if min(r.ModelCalls, r.ToolCalls, r.Tokens, t.ModelCalls, t.ToolCalls, t.Tokens) < 0 {
				return errors.New("a limit is negative")
			}
			return embeds[Spending](state, tools)
		},
	}
}

func (l Limits) wrapModel(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	s, err := agent.Embedded[Spending](call.State)
	if err != nil {
		return agent.Reply{}, err
	}
	spent := Spent{Turn: s.Spent.Turn, Thread: s.Spent.Thread}
	if call.First && call.Request.Messages.Last().Role == chat.RoleUser {
		spent.Turn = Counts{}
	}
	if err := cmp.Or(l.Thread.exhausted(spent.Thread, "thread"), l.Turn.exhausted(spent.Turn, "turn")); err != nil {
		return agent.Reply{}, err
	}
	reply, err := next(ctx, call)
	if err != nil {
		return reply, err
	}

	tokens := reply.Message.Usage().Total()
	if tokens == 0 && l.Turn.Tokens+l.Thread.Tokens > 0 {
		tokens = textTokens(call.Request.System) + estimateAll(call.Request.Messages) + estimate(&reply.Message)
	}
	spent.add(Counts{ModelCalls: 1, Tokens: tokens})
	// Deciding here gives parallel calls their places in the model's order.
	for _, c := range reply.Message.ToolCalls {
		if reached(spent.Turn.ToolCalls, l.Turn.ToolCalls) || reached(spent.Thread.ToolCalls, l.Thread.ToolCalls) {
			spent.Refused = append(spent.Refused, c.ID)
		} else {
			spent.add(Counts{ToolCalls: 1})
		}
	}
	reply.Update = gyre.Updates{reply.Update, gyre.Set(&s.Spent, spent)}
	return reply, nil
}

func refuseExcess(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	s, err := agent.Embedded[Spending](call.State)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	if slices.Contains(s.Spent.Refused, call.ID) {
		return tool.Failure("the limit on tool calls is reached, so this one did not run. Answer with what you have"), nil
	}
	return next(ctx, call)
}

func (c Counts) exhausted(spent Counts, scope string) error {
	switch {
	case reached(spent.ModelCalls, c.ModelCalls):
		return fmt.Errorf("%w: this %s has made its %d model calls", ErrLimit, scope, c.ModelCalls)
	case reached(spent.Tokens, c.Tokens):
		return fmt.Errorf("%w: this %s has used %d of its %d tokens", ErrLimit, scope, spent.Tokens, c.Tokens)
	}
	return nil
}

func reached(spent, limit int) bool { return limit > 0 && spent >= limit }

func (s *Spent) add(more Counts) {
	for _, c := range [...]*Counts{&s.Turn, &s.Thread} {
		c.ModelCalls += more.ModelCalls
		c.ToolCalls += more.ToolCalls
		c.Tokens += more.Tokens
	}
}
