package middleware

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/gyregraph/gyre"
	"github.com/gyregraph/gyre/agent"
	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/tool"
)

// A meter holds the model calls of one node, which may be parallel, to the limits.
// It journals each, because the node may never finish: if it runs again it gets
// them back, and if a new turn comes instead, that adds them to the state.
type meter struct {
	*Limits
	node    context.Context
	field   *Spent
	report  *UsageReport // nil if the state has none
	journal *gyre.Journal[Counts]

	mu       sync.Mutex
	spent    Spent // the state's, with all that was counted since
	underWay int   // calls that have begun and not ended
}

type meterKey struct{}

// openMeter returns a context whose model calls go through a meter with the journal of this key.
func (l *Limits) openMeter(ctx context.Context, key string, state any, turn Spent) (context.Context, *meter, error) {
	field := spentIn(state)
	if ctx.Value(meterKey{}) == field {
		return nil, nil, errors.New("the middleware Limit is listed twice: give one all the limits")
	}
	journal, earlier, err := gyre.OpenJournal[Counts](ctx, key)
	if err != nil {
		return nil, nil, err
	}
	m := &meter{Limits: l, node: ctx, field: field, journal: journal, spent: field.plus(turn)}
	m.report, _ = agent.Embedded[UsageReport](state)
	for _, used := range earlier {
		m.spent = m.spent.plus(Spent{Turn: used, Thread: used})
	}
	ctx = context.WithValue(ctx, meterKey{}, field)
	return chat.WithInterceptor(ctx, m.generate), m, m.count(Counts{})
}

// count adds to what is spent. The thread's tally also has what a fork or a rollback took out of the state.
func (m *meter) count(more Counts) (err error) {
	m.spent.Turn = m.spent.Turn.plus(more)
	m.spent.Thread, err = gyre.Tally(m.node, "spent", func(kept Counts) Counts { return kept.atLeast(m.spent.Thread).plus(more) })
	return err
}

// generate is the meter's [chat.Interceptor].
func (m *meter) generate(ctx context.Context, model chat.Model, req chat.Request, next chat.GenerateFunc) (chat.Message, error) {
	name := chat.Describe(model).Model
	if err := m.admit(name); err != nil {
		return chat.Message{Role: chat.RoleAssistant, Partial: true}, err
	}
	reply, err := next(ctx, model, req)
	if name == "" && reply.Response != nil { // a model that does not describe itself has no name until it replies
		name = reply.Response.Model
	}
	name = cmp.Or(name, "unknown")
	used := reply.Usage()
	free := err != nil && !begun(&reply) && used.Total() == 0
	if used.Total() == 0 && (m.Turn.Tokens+m.Thread.Tokens > 0 || len(m.Prices) > 0) {
		used = agent.EstimateUsage(req, reply)
	}
	if lost := m.settle(name, used, free); lost != nil {
		return reply, errors.Join(err, tool.Fatal(lost))
	}
	return reply, cmp.Or(err, m.checkPrice(name))
}

// admit counts a model call as under way, unless the limits allow no more.
func (m *meter) admit(model string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := cmp.Or(m.checkPrice(model), m.exhausted("thread", m.spent.Thread, m.Thread), m.exhausted("turn", m.spent.Turn, m.Turn))
	if err == nil {
		m.underWay++
	}
	return err
}

// checkPrice keeps a model without a price from getting around a limit on cost.
func (m *meter) checkPrice(model string) error {
	if _, priced := m.Prices[model]; priced || model == "" || m.Turn.Cost+m.Thread.Cost == 0 {
		return nil
	}
	return tool.Fatal(fmt.Errorf("%w: the limit on Cost needs a price for the model %q", ErrLimit, model))
}

func (m *meter) exhausted(scope string, spent, limit Counts) error {
	switch {
	case reached(spent.ModelCalls+m.underWay, limit.ModelCalls):
		return fmt.Errorf("%w: this %s has made its %d model calls", ErrLimit, scope, limit.ModelCalls)
	case reached(spent.Tokens, limit.Tokens):
		return fmt.Errorf("%w: this %s has used %d of its %d tokens", ErrLimit, scope, spent.Tokens, limit.Tokens)
	case reached(spent.Cost, limit.Cost):
		return fmt.Errorf("%w: this %s has cost %.4f, and may cost %g", ErrLimit, scope, spent.Cost, limit.Cost)
	}
	return nil
}

func reached[N int | float64](count, limit N) bool { return limit > 0 && count >= limit }

// settle ends a model call that was under way, and counts it unless it was free.
func (m *meter) settle(model string, used chat.Usage, free bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.underWay--
	if free {
		return nil
	}
	cost, _ := m.Prices.Cost(model, used)
	more := Counts{ModelCalls: 1, Tokens: used.Total(), Cost: cost}
	update := gyre.Add(m.field, Spent{Turn: more, Thread: more, TurnID: m.spent.TurnID, SteeredBy: m.spent.SteeredBy})
	if m.report != nil {
		update = gyre.Updates{update, m.report.add(model, used, cost)}
	}
	return errors.Join(m.count(more), m.journal.Add(more, update))
}

// admitTools counts the tool calls that may run, and names the others.
func (m *meter) admitTools(calls []chat.ToolCall) (tools Spent, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, call := range calls {
		if reached(m.spent.Turn.ToolCalls+i, m.Turn.ToolCalls) || reached(m.spent.Thread.ToolCalls+i, m.Thread.ToolCalls) {
			tools.Refused = append(tools.Refused, call.ID)
		}
	}
	tools.Turn.ToolCalls = len(calls) - len(tools.Refused)
	tools.Thread = tools.Turn
	return tools, m.count(tools.Turn)
}
