package middleware

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/internal/tally"
	"github.com/gyregraph/gyre/tool"
)

// ErrLimit means that an agent has spent what [Limit] allows.
var ErrLimit error = &gyre.UserError{Err: errors.New("limit reached")}

// Limits configures [Limit]. A count of zero is no limit.
type Limits struct {
	Turn   Counts // from a person's message to the answer, across pauses and restarts
	Thread Counts

	// Prices turn tokens into a Cost. Under a limit on that, a call of a model
	// without a price fails.
	Prices chat.Prices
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
	return agent.Middleware{
		Model:     limits.wrapModel,
		Round:     limits.wrapRound,
		Tool:      limitToolCall,
		Outermost: true,
		Check:     limits.check,
	}
}

func (l Limits) check(state any, tools tool.Set) error {
	for _, c := range []Counts{l.Turn, l.Thread} {
		if min(c.ModelCalls, c.ToolCalls, c.Tokens) < 0 || !(c.Cost >= 0) {
			return errors.New("a limit is negative")
		}
	}
	for model, p := range l.Prices {
		if !(min(p.Input, p.Output, p.CacheRead, p.CacheWrite) >= 0) {
			return fmt.Errorf("the price of %q is negative", model)
		}
	}
	if l.boundsCost() && len(l.Prices) == 0 {
		return errors.New("a limit on Cost needs Prices")
	}
	return embeds[Spending](state, tools)
}

func (l Limits) boundsCost() bool { return l.Turn.Cost > 0 || l.Thread.Cost > 0 }

func (l Limits) wrapModel(ctx context.Context, call agent.ModelCall, next agent.ModelFunc) (agent.Reply, error) {
	s, err := agent.Embedded[Spending](call.State)
	if err != nil {
		return agent.Reply{}, err
	}
	ctx, m, err := l.openMeter(ctx, call.State, turnOf(call, s.Spent))
	if err != nil {
		return agent.Reply{}, err
	}
	reply, err := next(ctx, call)
	spent, charges := m.close()
	if err != nil {
		return reply, err
	}

	// Deciding here gives parallel calls their places in the model's order.
	calls := reply.Message.ToolCalls
	allowed := Counts{ToolCalls: l.toolCallsLeft(spent, len(calls))}
	m.tally.Raise(tally.Counts(spent.Thread.plus(allowed)))
	tools := Spent{Turn: allowed, Thread: allowed}
	for _, c := range calls[allowed.ToolCalls:] {
		tools.Refused = append(tools.Refused, c.ID)
	}
	reply.Update = gyre.Updates{reply.Update, charges, gyre.Add(&s.Spent, tools)}
	return reply, nil
}

// turnOf returns the IDs of the turn that a call belongs to. A person's message
// begins a turn if a run starts with it, and otherwise steers the one that runs.
func turnOf(call agent.ModelCall, spent Spent) Spent {
	turn := Spent{TurnID: spent.TurnID}
	for _, m := range slices.Backward(call.Request.Messages) {
		switch {
		case isSummary(&m), m.Role == chat.RoleAssistant && !call.First:
			return turn
		case m.Role != chat.RoleUser:
			continue
		case call.First && m.ID != spent.SteeredBy:
			turn.TurnID = m.ID
		default:
			turn.SteeredBy = m.ID
		}
		return turn
	}
	return turn
}

func (l Limits) wrapRound(ctx context.Context, round agent.Round, next agent.RoundFunc) (gyre.Update, error) {
	ctx, m, err := l.openMeter(ctx, round.State, Spent{})
	if err != nil {
		return nil, err
	}
	earlier, err := format1Spent(ctx, format1Round)
	if err != nil {
		return nil, err
	}
	m.spent = m.spent.plus(earlier)
	results, err := next(ctx)
	_, charges := m.close()
	if err != nil {
		return nil, err
	}
	return gyre.Updates{results, charges}, nil
}

func limitToolCall(ctx context.Context, call agent.ToolCall, next agent.ToolFunc) (tool.Result, error) {
	s, err := agent.Embedded[Spending](call.State)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	if slices.Contains(s.Spent.Refused, call.ID) {
		return tool.Failure("the limit on tool calls is reached, so this one did not run. Answer with what you have"), nil
	}
	earlier, err := format1Spent(ctx, format1Call)
	if err != nil {
		return tool.Result{}, tool.Fatal(err)
	}
	result, err := next(ctx, call)
	if earlier.Thread.ModelCalls > 0 {
		result.Update = gyre.Updates{result.Update, gyre.Add(&s.Spent, earlier)}
	}
	return result, err
}

// toolCallsLeft returns how many of n tool calls may run.
func (l Limits) toolCallsLeft(spent Spent, n int) int {
	if l.Turn.ToolCalls > 0 {
		n = min(n, l.Turn.ToolCalls-spent.Turn.ToolCalls)
	}
	if l.Thread.ToolCalls > 0 {
		n = min(n, l.Thread.ToolCalls-spent.Thread.ToolCalls)
	}
	return max(n, 0)
}

// exhausted returns an [ErrLimit] if what a turn or a thread has spent allows no more model calls.
func exhausted(scope string, spent, limit Counts) error {
	switch {
	case limit.ModelCalls > 0 && spent.ModelCalls >= limit.ModelCalls:
		return fmt.Errorf("%w: this %s has made its %d model calls", ErrLimit, scope, limit.ModelCalls)
	case limit.Tokens > 0 && spent.Tokens >= limit.Tokens:
		return fmt.Errorf("%w: this %s has used %d of its %d tokens", ErrLimit, scope, spent.Tokens, limit.Tokens)
	case limit.Cost > 0 && spent.Cost >= limit.Cost:
		return fmt.Errorf("%w: this %s has cost %.4f, and may cost %g", ErrLimit, scope, spent.Cost, limit.Cost)
	}
	return nil
}
