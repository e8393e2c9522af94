package middleware

import (
	"context"
	"errors"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/agent/internal/round"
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

func (c Counts) plus(d Counts) Counts {
	return Counts{c.ModelCalls + d.ModelCalls, c.ToolCalls + d.ToolCalls, c.Tokens + d.Tokens}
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
	TurnID  string   `json:"turn_id,omitempty"` // the ID of the message that began the turn
	Refused []string `json:"refused,omitempty"` // the IDs of the turn's latest tool calls that were over a limit
}

// Reduce adds more, after starting the turn's counts again if it has another TurnID.
func (s Spent) Reduce(more Spent) (Spent, error) { return s.plus(more), nil }

func (s Spent) plus(more Spent) Spent {
	if more.TurnID != "" && more.TurnID != s.TurnID {
		s = Spent{Thread: s.Thread, TurnID: more.TurnID}
	}
	if len(more.Refused) > 0 {
		s.Refused = more.Refused
	}
	s.Turn, s.Thread = s.Turn.plus(more.Turn), s.Thread.plus(more.Thread)
	return s
}

// Limit bounds an agent's work. Once the model calls or the tokens are spent,
// [chat.Generate] fails with [ErrLimit] instead of calling a model, so calls
// under way may overshoot the tokens. A tool call over the limit does not run,
// and the model is told to answer without it.
//
// Every model call made on the agent's behalf counts: its own, those of other
// middleware, and those of its tools, agents included. One that fails before its
// reply begins is free. Tokens are the provider's count, or else an estimate.
// The state must embed [Spending].
func Limit(limits Limits) agent.Middleware {
	return agent.Middleware{
		Model:     limits.wrapModel,
		Tool:      limits.wrapTool,
		Outermost: true,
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
	before := s.Spent
	if call.First {
		before = before.plus(Spent{TurnID: turnID(call.Request.Messages)})
	}
	b := newBudget(l, before)
	t, ctx, err := openTab(ctx, b, &s.Spent)
	if err != nil {
		return agent.Reply{}, err
	}
	b.charge(t.counts)
	reply, err := next(ctx, call)
	counts := t.close()
	if err != nil {
		return reply, err
	}

	// Deciding here gives parallel calls their places in the model's order.
	calls := reply.Message.ToolCalls
	counts.ToolCalls = b.toolCallsLeft(len(calls))
	spent := t.entry(counts)
	for _, c := range calls[counts.ToolCalls:] {
		spent.Refused = append(spent.Refused, c.ID)
	}
	reply.Update = gyre.Updates{reply.Update, gyre.Add(&s.Spent, spent)}
	return reply, nil
}

// turnID returns the ID of a person's latest message, unless a summary has taken it.
func turnID(messages chat.Messages) string {
	for i := len(messages) - 1; i >= 0 && !isSummary(&messages[i]); i-- {
		if messages[i].Role == chat.RoleUser {
			return messages[i].ID
		}
	}
	return ""
}

func (l Limits) wrapTool(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	s, err := agent.Embedded[Spending](call.State)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	if slices.Contains(s.Spent.Refused, call.ID) {
		return tool.Failure("the limit on tool calls is reached, so this one did not run. Answer with what you have"), nil
	}
	b, err := round.Shared(ctx, func(node context.Context) (*budget, error) { return roundBudget(node, l, s.Spent) })
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	t, ctx, err := openTab(ctx, b, &s.Spent)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	result, err := next(ctx, call)
	if counts := t.close(); counts != (Counts{}) {
		result.Update = gyre.Updates{result.Update, gyre.Add(&s.Spent, t.entry(counts))}
	}
	return result, err
}
