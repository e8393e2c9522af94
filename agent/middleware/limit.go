package middleware

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// ErrLimit means that an agent has spent what [Limit] allows.
var ErrLimit error = &gyre.UserError{Err: errors.New("limit reached")}

// Limits configures [Limit]. A count of zero is no limit.
type Limits struct {
	Turn   Counts // from a person's message to the answer, across pauses and restarts
	Thread Counts
	Prices chat.Prices // under a limit on Cost, a call of a model without a price fails
}

// Limit counts an agent's work and bounds it. Once the model calls, the tokens
// or the money are spent, [chat.Generate] fails with [ErrLimit] instead of
// calling a model, so calls under way may overshoot the last two. A tool call
// over the limit does not run, and the model is told to answer without it.
//
// Every model call made on the agent's behalf counts: its own, those of other
// middleware, and those of its tools, agents included. One that fails before its
// reply begins is free. Tokens are the provider's count, or else an estimate.
// The state must embed [Spending], and may embed [UsageReport].
func Limit(limits Limits) agent.Middleware {
	limits.Prices = maps.Clone(limits.Prices)
	return agent.Middleware{Model: limits.wrapModel, Round: limits.wrapRound, Tool: limitToolCall, Outermost: true, Check: limits.check}
}

func (l *Limits) check(state any, tools tool.Set) error {
	var none Counts
	if l.Turn.atLeast(none) != l.Turn || l.Thread.atLeast(none) != l.Thread {
		return errors.New("a limit is negative")
	}
	for model, p := range l.Prices {
		if !(min(p.Input, p.Output, p.CacheRead, p.CacheWrite) >= 0) {
			return errors.New("the price of " + model + " is negative")
		}
	}
	if l.Turn.Cost+l.Thread.Cost > 0 && len(l.Prices) == 0 {
		return errors.New("a limit on Cost needs Prices")
	}
	return embeds[Spending](state, tools)
}

func (l *Limits) wrapModel(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	turn := turnOf(call)
	ctx, m, err := l.openMeter(ctx, "spent", call.State, turn)
	if err != nil {
		return agent.Reply{}, err
	}
	reply, err := next(ctx, call)
	if err != nil {
		return reply, err
	}
	// Deciding here gives parallel calls their places in the model's order.
	tools, err := m.admitTools(reply.Message.ToolCalls)
	reply.Update = gyre.Updates{reply.Update, m.journal.Updates(), gyre.Add(m.field, turn.plus(tools))}
	return reply, err
}

// turnOf returns what a call changes in the IDs of the turn. A person's message
// begins a turn if a run starts with it, and otherwise steers the one that runs.
func turnOf(call agent.ModelCall) Spent {
	for _, m := range slices.Backward(call.Request.Messages) {
		switch {
		case isSummary(&m), m.Role == chat.RoleAssistant && !call.First:
			return Spent{}
		case m.Role == chat.RoleUser && call.First && m.ID != spentIn(call.State).SteeredBy:
			return Spent{TurnID: m.ID}
		case m.Role == chat.RoleUser:
			return Spent{SteeredBy: m.ID}
		}
	}
	return Spent{}
}

func (l *Limits) wrapRound(ctx context.Context, round agent.Round, next agent.RoundFunc) (gyre.Update, error) {
	ctx, m, err := l.openMeter(ctx, "round", round.State, Spent{})
	if err != nil {
		return nil, err
	}
	results, err := next(ctx)
	return gyre.Updates{results, m.journal.Updates()}, err
}

func limitToolCall(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	if slices.Contains(spentIn(call.State).Refused, call.ID) {
		return tool.Failure("the limit on tool calls is reached, so this one did not run. Answer with what you have"), nil
	}
	// In format 1 the round's journal has only counts, and each call's own has their updates.
	format1, _, err := gyre.OpenJournal[Counts](ctx, "spent")
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	result, err := next(ctx, call)
	if earlier := format1.Updates(); earlier != nil {
		result.Update = gyre.Updates{result.Update, earlier}
	}
	return result, err
}
